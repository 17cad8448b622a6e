import pickle
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from support import tracking
from support.commands import refusal, results, run, stages_run, stale_stages, started, wait_for
from support.games import make_positions, random_record
from support.gtp import gtp
from support.networks import ONE_CORE, weights
from support.nodes import run_on_two_nodes

from keima import KeimaError
from keima.base.files import path_digest, read_json, remove
from keima.data.store import StoredGame, StoreWriter
from keima.go import WHITE
from keima.go.record import Record
from keima.networks.zero import ZeroNetwork
from keima.pipeline.workspace.cleaning import clean_workspace
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare
from keima.players.parsing import parse_player
from keima.stages.job import Job
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table
from keima.stages.zero import generations, start
from keima.training.fit import fit
from keima.training.zero import ZeroModule


def run_blocks(root, *overrides):
    """In this process. Return the output of the last."""
    recipe = prepare(root, "zero-smoke", overrides=["resources.cores=1", *overrides])
    for stage in stage_table(recipe)[:-2]:
        run_stage(root, recipe, stage.name)
    return root / stage.output


@pytest.fixture
def _own_experiment(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "zero blocks")


@pytest.mark.slow
@pytest.mark.ci
def test_dvc_makes_the_same_bytes_as_one_process(zero_smoke, own_store, tmp_path):
    run("keima", "run", tmp_path / "run", "--recipe=zero-smoke", "--set=resources.cores=1")
    assert results(tmp_path / "run") == results(zero_smoke)
    assert stale_stages(tmp_path / "run") == set()


def test_dvc_knows_the_graph_and_mlflow_has_each_generation(zero_smoke):
    assert stale_stages(zero_smoke) == set()
    assert "sl_policy" not in (zero_smoke / "params.yaml").read_text()
    assert not (zero_smoke / "data").exists()
    (parent,) = (
        r
        for r in tracking.runs()
        if r.info.run_name.startswith("zero-smoke") and "generations" in r.data.metrics
    )
    curves = pd.read_csv(zero_smoke / "out/report/curves.csv")
    for name in ("black_win_share", "game_length", "early_passes", "false_resignations"):
        assert tracking.curve(parent, name) == list(enumerate(curves[name], 1))
    elo = read_json(zero_smoke / "out/tournament/metrics.json")["elo"]
    assert tracking.curve(parent, "elo")[0] == (1, elo["gen-1"])
    assert {"gen-1", "gen-3", "random", "uct"} <= set(elo)
    assert tracking.client().search_model_versions("name = 'smoke-zero'")
    assert "Elo by generation" in (zero_smoke / "out/report/index.html").read_text()


def test_zero_is_a_player(zero_smoke, monkeypatch):
    monkeypatch.chdir(zero_smoke)
    assert parse_player("zero").model.folder == zero_smoke / "out/zero-3-3"
    assert parse_player("zero,from=out/zero-1-2/models/0001").size == 5
    assert parse_player("zero,from=shipped/zero-9x9").size == 9
    assert parse_player("zero,from=out").model.name == "out/zero-3-3"
    with pytest.raises(KeimaError, match="holds no zero network"):
        parse_player("zero,from=shipped/9x9")
    with gtp("zero,sims=40,threads=1", cwd=zero_smoke) as engine:
        assert engine.ask("boardsize 9") == "? unacceptable size"
        answer = engine.ask("lz-genmove_analyze b 0")
        assert "info move" in answer
        move = answer.split()[-1]
        assert answer.splitlines()[-1] == f"play {move}"
        assert move == re.findall(r"^(?:= ?)?info move (\S+)", answer, re.MULTILINE)[-1]
        assert engine.stones() == ({} if move == "pass" else {move: "X"})
        assert engine("clear_board", "komi 0.5", "play b C3", "play w pass", "genmove b") == "pass"
        assert "trained on even games at komi 0.5" in engine.quit()


@pytest.mark.usefixtures("_own_experiment")
def test_a_killed_run_ends_as_an_unbroken_one(tmp_path):
    settings = ("generations=4", "generations_per_stage=4")
    unbroken, root = run_blocks(tmp_path / "unbroken", *settings), tmp_path / "killed"
    prepare(root, "zero-smoke", overrides=["resources.cores=1", *settings])
    with started("keima", "stage", "zero-1-4", cwd=root):
        wait_for(lambda: list(root.glob("work/zero-1-*/generation-0003/self-play/games-*")))
    (work,) = root.glob("work/zero-1-*")
    assert not (work / "generation-0004/summary.json").exists()
    (work / "generation-0003/.checkpoint.pt.host-1.partial").write_text("half a file")

    def stamps():
        return {file: file.stat().st_mtime_ns for file in work.glob("generation-000[12]/**/*")}

    before = stamps()
    assert path_digest(run_blocks(root)) == path_digest(unbroken)
    assert stamps() == before


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.usefixtures("_own_experiment")
def test_more_generations_continue_a_finished_run_and_stages_change_no_result(zero_smoke, tmp_path):
    root = shutil.copytree(zero_smoke, tmp_path / "longer", symlinks=True)
    clean_workspace(root, prepare(root), everything=False, dry_run=False)
    (games,) = root.glob("work/zero-3-*/generation-0003/games/part-00000.parquet")
    played_at = games.stat().st_mtime_ns
    prepare(root, overrides=["generations=4"])
    assert stages_run(run("dvc", "repro", "zero-3-4", cwd=root).stdout) == ["code", "zero-3-4"]
    assert parse_player(f"zero,from={root}").model.folder == root / "out/zero-3-4"
    assert games.stat().st_mtime_ns == played_at

    at_once = run_blocks(tmp_path / "at once", "generations=4", "generations_per_stage=9")
    for name in ("model.safetensors", "curves.csv", "games/0004", "models/0004"):
        assert path_digest(root / "out/zero-3-4" / name) == path_digest(at_once / name), name


@pytest.mark.usefixtures("_own_experiment")
def test_after_a_rejection_the_last_accepted_network_plays_on(tmp_path, monkeypatch):
    points, players = iter([4, 2, 3]), []
    monkeypatch.setattr(generations, "cross_table", lambda *_: {(0, 1): next(points)})
    play = generations._self_play

    def spy(job, games, model, numbers):
        players.append(path_digest(model / "model.safetensors"))
        return play(job, games, model, numbers)

    monkeypatch.setattr(generations, "_self_play", spy)
    out = run_blocks(tmp_path, "generations_per_stage=1", "zero.self_play.games=8")
    curves = pd.read_csv(out / "curves.csv")
    assert (curves["best"].tolist(), curves["played_by"].tolist()) == ([1, 1, 3], [0, 1, 1])
    models = sorted(tmp_path.glob("out/zero-*/models/*/model.safetensors"))
    assert players == [path_digest(models[number]) for number in (0, 1, 1)]
    assert len(set(map(path_digest, models))) == 4


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.usefixtures("_own_experiment")
def test_two_nodes_share_the_games_and_learn_what_one_process_learns(tmp_path):
    exact = "zero.training={optimizer: sgd, learning_rate: 0.01}"
    out = run_blocks(
        tmp_path, exact, "resources.precision=fp32", "generations=2", "zero.gate.win_rate=1"
    )
    alone, games = weights(ZeroNetwork.load(out / "models/0002")), path_digest(out / "games")
    assert abs(alone - weights(ZeroNetwork.load(out / "models/0000"))).max() > 1e-2
    remove(tmp_path / "work")
    remove(out)
    run_on_two_nodes("--module", "keima", "stage", "zero-1-2", "--workspace", tmp_path)
    assert path_digest(out / "games") == games
    assert abs(weights(ZeroNetwork.load(out / "models/0002")) - alone).max() < 1e-4


@pytest.mark.usefixtures("_own_experiment")
def test_a_start_from_the_archives_is_generation_0(tmp_path):
    changes = ("zero.start=archives", "zero.size=9", "generations=1", "zero.gate.games=0")
    changes += ("zero.self_play.games=2", "zero_start={steps: 150, learning_rate: 0.01}")
    out, first = run_blocks(tmp_path, *changes), tmp_path / "out/zero-start"
    assert read_json(first / "metrics.json")["test"]["top1"] > 0.1
    assert path_digest(out / "models/0000/model.safetensors") == path_digest(
        first / "model.safetensors"
    )


@pytest.mark.parametrize(
    "name", ["zero-paper", pytest.param("alphazero-paper", marks=pytest.mark.slow)]
)
def test_the_papers_network_takes_a_step_at_full_size(tmp_path, name):
    zero = load_recipe(name, ["zero.training={steps: 1, batch_size: 2}"]).zero
    network = ZeroNetwork.new(zero.network, zero.size, 7.5, seed=0)
    before, games = weights(network), make_positions(tmp_path, [random_record(19, 0, 20)])
    fit(ZeroModule(network, games, zero.symmetries, zero.training, ONE_CORE, 0), tmp_path)
    assert len(before) > 22e6
    assert (weights(network) != before).float().mean() > 0.9


def test_mistakes_are_named(tmp_path):
    with pytest.raises(KeimaError, match="zero graph does not read sl_policy"):
        load_recipe("zero-quick", ["sl_policy.steps=5"])
    with pytest.raises(KeimaError, match="alphago graph does not read generations"):
        load_recipe("quick", ["generations=5"])
    with pytest.raises(KeimaError, match="need opening_moves"):
        load_recipe("alphazero-paper", ["zero.gate.games=2"])
    with pytest.raises(KeimaError, match="learns from no games"):
        prepare(tmp_path, "zero-smoke", [tmp_path])
    prepare(tmp_path, "zero-smoke")
    params = tmp_path / "params.yaml"
    params.write_text(params.read_text().replace("\ngenerations: 3", "\ngenerations: 9"))
    assert "Run `keima init`" in refusal("stage", "tournament", cwd=tmp_path)


@pytest.mark.slow
def test_it_solves_5x5(tmp_path):
    run("keima", "run", tmp_path, "--recipe", "zero-5x5", seconds=3600)
    with gtp("zero,sims=200,threads=1,resign=-1", cwd=tmp_path) as engine:
        moves = [engine("komi 24.5", "genmove b")]
        while moves[-2:] != ["pass", "pass"]:
            moves.append(engine(f"genmove {'bw'[len(moves) % 2]}"))
        assert moves[0] == "C3"
        assert set(engine.stones().values()) == {"X"}


@pytest.mark.usefixtures("_own_experiment")
def test_only_the_windows_caches_are_kept_and_games_are_stored_once(tmp_path, monkeypatch):
    cached = []

    def spy(module, folder, **options):
        cached.append(sorted(path.name for path in folder.parent.glob("cache/*")))
        return fit(module, folder, **options)

    monkeypatch.setattr(generations, "fit", spy)
    out = run_blocks(tmp_path, "generations=4", "generations_per_stage=4", "zero.gate.games=0")
    assert cached == [["1"], ["1", "2"], ["2", "3"], ["3", "4"]]
    (work,) = tmp_path.glob("work/zero-1-*")
    assert {path.name for path in work.iterdir() if path.is_dir()} == {
        f"generation-{number:04}" for number in range(5)
    }
    played = work / "generation-0002/self-play/games-0-8.parquet"
    assert played.samefile(out / "games/0002/part-00000.parquet")


def test_only_even_games_at_the_recipes_komi_teach_the_first_value(tmp_path):
    games = [Record(5, 0.5, (1,), result="B+R"), Record(5, 7.5, (2,), result="B+R")]
    games.append(Record(5, 0.5, (3,), black_setup=(6, 18), first=WHITE, result="B+R"))
    writer = StoreWriter(tmp_path / "games", 5)
    for record in games:
        for split in ("train", "test"):
            writer.add(StoredGame(record, "", split))
    writer.close()
    job = Job(load_recipe("zero-smoke"), {"ingest": tmp_path}, {}, tmp_path, tmp_path)
    sample = pickle.loads(pickle.dumps(start.prepare(job)[0])).take(np.arange(3))
    assert sample.moves.tolist() == [1, 2, 3]
    assert sample.outcomes == pytest.approx([1, np.nan, np.nan], nan_ok=True)


@pytest.mark.usefixtures("_own_experiment")
def test_a_change_of_generations_per_stage_plays_nothing_again(zero_smoke, tmp_path, monkeypatch):
    root = shutil.copytree(zero_smoke, tmp_path / "copy", symlinks=True)
    monkeypatch.setattr(generations, "_self_play", lambda *_: pytest.fail("it played again"))
    for count in (1, 5):
        last = run_blocks(root, f"generations_per_stage={count}")
        for name in ("model.safetensors", "curves.csv", "checkpoint.pt", "games/0003"):
            assert path_digest(last / name) == path_digest(zero_smoke / "out/zero-3-3" / name)
    with pytest.raises(pytest.fail.Exception, match="it played again"):
        run_blocks(root, "zero.search.simulations=5", "generations_per_stage=1")


def test_a_block_alone_plays_with_its_own_search(zero_smoke, tmp_path):
    shutil.copytree(zero_smoke / "out", tmp_path / "out")
    alone, at_home = (parse_player(f"zero,from={root},sims=8") for root in (tmp_path, zero_smoke))
    assert (alone.model.folder.name, alone.settings) == ("zero-3-3", at_home.settings)
    assert (alone.settings.considered, alone.settings.leaves_per_batch) == (8, 4)  # not defaults
