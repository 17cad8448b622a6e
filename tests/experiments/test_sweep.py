import re

import pandas as pd
import pytest
from support import tracking
from support.commands import call, refusal, run

from keima.base.files import path_digest
from keima.models import load_model

RATES = "--vary=sl_policy.learning_rate=1.0e-9,0.008"
SMALL = ("--recipe=smoke", "--set=resources.cores=1", "--until=sl-policy", "--seeds=1")


@pytest.mark.slow
@pytest.mark.ci
def test_a_sweep_shares_stages_survives_a_failing_arm_and_crowns_the_winner(own_store, tmp_path):
    folder = tmp_path / "a sweep, too"
    result = run(
        "keima", "sweep", folder, *SMALL, f"{RATES},1.0e+30", "--pairing-games=20", status=2
    )
    assert "Traceback" not in result.stderr
    assert "These runs failed, for the causes above: learning_rate-1e-30-seed-0." in result.stderr
    assert re.search(
        r"learning_rate=0.008 is [\d,]+ Elo stronger than learning_rate=1e-09", result.stdout
    )
    weak, strong = pd.read_csv(folder / "results.csv").to_dict("records")
    assert 0 == weak["elo"] < strong["elo_low"] < strong["elo"] < strong["elo_high"]
    assert weak["sl_top1"] < 0.1 < strong["sl_top1"]
    assert strong["seconds"] > 0
    assert [len(tracking.runs(stage=each)) for each in ("ingest", "rollout-policy")] == [1, 1]

    assert not tracking.client().search_registered_models()
    before = len(tracking.runs())
    games = {file: path_digest(file) for file in folder.glob("matches/*/games")}
    again = run("keima", "sweep", folder, "--forget", RATES, "--champion=keima-sl-policy")
    assert again.stdout.startswith(result.stdout)
    assert "done in" not in again.stderr
    assert len(tracking.runs()) == before
    assert games == {file: path_digest(file) for file in games}
    assert "Elo stronger than learning_rate-1e-09-seed-0" in again.stdout.splitlines()[-1]
    winner = folder / "runs/learning_rate-0.008-seed-0/out/sl-policy/model.safetensors"
    champion = load_model("models:/keima-sl-policy@champion").folder / "model.safetensors"
    assert champion.read_bytes() == winner.read_bytes()

    (sweep,) = (each for each in tracking.runs() if "keima.sweep" in each.data.tags)
    assert sweep.info.status == "FINISHED"
    assert sweep.data.metrics["learning_rate-0-008.elo_low"] == pytest.approx(strong["elo_low"])
    children = [
        r for r in tracking.runs() if r.data.tags.get("mlflow.parentRunId") == sweep.info.run_id
    ]
    assert [r.data.metrics["arm_elo"] for r in children] == pytest.approx([0, strong["elo"]])

    names = [each.info.run_name for each in children]
    compared = call("compare", *names, "--pairing-games=2", cwd=tmp_path).stdout
    assert re.search(r"sl_policy.learning_rate +1e-09 +0.008", compared)

    assert "learning_rate = 0.008" in call("models", "show", "keima-sl-policy").stdout
    loser = folder / "runs/learning_rate-1e-09-seed-0/out/sl-policy"
    players = [f"policy,from=models:/keima-sl-policy/{version}" for version in (2, 1)]
    call("models", "promote", "keima-sl-policy", loser)
    call("models", "rollback", "keima-sl-policy")
    options = ("--games=20", "--workers=1", "--champion=keima-sl-policy")
    assert "@champion stays. Version 2 is" in call("match", *players, *options, cwd=tmp_path).stdout
    tracking.client().set_registered_model_alias("keima-sl-policy", "champion", "2")
    assert "@champion is now version 1" in call("match", *players, *options, cwd=tmp_path).stdout
    assert (
        str(tracking.client().get_model_version_by_alias("keima-sl-policy", "champion").version)
        == "1"
    )
    absent = call("match", players[0], "random", *options, cwd=tmp_path, status=2)
    assert "The champion is not among the players" in absent.stderr


@pytest.mark.slow
def test_more_seeds_and_arms_keep_the_runs_and_games_so_far(own_store, tmp_path):
    folder = tmp_path / "sweep"
    run("keima", "sweep", folder, *SMALL, RATES, "--pairing-games=2")
    (game,) = folder.glob("matches/*/games/00000.json")
    written = game.stat().st_mtime_ns
    run("keima", "sweep", folder, "--seeds=2", "--vary=sl_policy.network.width=16")
    assert (len(tracking.runs(stage="sl-policy")), game.stat().st_mtime_ns) == (4, written)
    table = pd.read_csv(folder / "results.csv")
    assert list(table["seeds"]) == [2, 2]
    assert (table["sl_top1_low"] < table["sl_top1"]).all()


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--vary=sl_policy.widht=1,2", "There is no setting 'sl_policy.widht'"),
        ("--vary=sl_policy.loss=null,nowhere:loss", "Cannot import the plug-in nowhere:loss"),
        ("--until=training", "There is no stage 'training'"),
        ("--player=gnugo,level=1", "plays with no run's models"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_written(tmp_path, option, complaint):
    assert complaint in refusal("sweep", tmp_path / "sweep", "--recipe=smoke", option)
    assert not (tmp_path / "sweep").exists()


def test_a_workspace_is_no_sweep(smoke):
    assert "already holds other files" in refusal("sweep", smoke)


def test_compare_takes_a_dvc_experiment_and_lists_what_differs(smoke, longer_match, tmp_path):
    (name,) = run("dvc", "exp", "list", "--name-only", cwd=longer_match).stdout.split()
    options = ("--player=policy", "--pairing-games=2", "--out", tmp_path / "out")
    printed = call("compare", smoke, name, *options, cwd=longer_match).stdout
    assert re.search(r"tournament.openings +1 +2", printed)
    assert "cannot be told apart" in printed
    assert "not that of training" in printed
    assert len(set(pd.read_csv(tmp_path / "out/results.csv")["arm"])) == 2
    tagged = [each for each in tracking.runs() if each.data.tags.get("dvc.experiment") == name]
    assert {each.data.tags.get("keima.stage") for each in tagged} == {None, "tournament", "report"}
    assert "There is no run 'lost'" in call("compare", smoke, "lost", cwd=tmp_path, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "recipe", "column", "published"),
    [
        ("networks", "smoke", "paper_test", [0.554, 0.546]),
        ("variants", "smoke", "paper", [0, -474]),
        ("threads", "smoke", "paper", [0, 190]),
        ("architectures", "zero-smoke", "paper", [0, -600]),
    ],
)
def test_the_papers_experiments(tmp_path, name, recipe, column, published):
    folder = tmp_path / "paper"
    board = ["--set=zero.size=9", "--set=komi=7.5"] * (recipe == "zero-smoke")
    options = (f"--recipe={recipe}", "--seeds=1", "--seconds=0.005", "--pairing-games=2", *board)
    run("keima", "experiment", name, folder, *options, seconds=1200)
    table = pd.read_csv(folder / name / "results.csv")
    assert list(table[column][:2]) == pytest.approx(published)
    figure = "search" if name == "networks" else "elo"
    assert (table[f"{figure}_low"] < table[f"{figure}_high"])[1:].all()
