import json
import re
import socket
import sys

import pandas as pd
import pytest
from support.commands import call, refusal, run
from support.games import tar_bytes

from keima.base.files import read_json
from keima.data.starter import starter_archive
from keima.frontends.cli.main import app
from keima.models.resolve import shipped_models


def refusal_in_process(*arguments, cwd="."):
    result = call(*arguments, cwd=cwd, status=2)
    (line,) = result.stderr.splitlines()
    assert result.stdout == ""
    return line


def test_help_and_ingest_load_no_heavy_library(tmp_path):
    for arguments in (["--help"], ["ingest", starter_archive(), "--out", tmp_path / "out"]):
        log = run("python", "-X", "importtime", "-m", "keima", *arguments).stderr
        loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
        assert "typer" in loaded
        assert not loaded & {"torch", "mlflow", "dvc", "matplotlib"}
    games = pd.read_parquet(tmp_path / "out/games")
    assert len(games) == read_json(tmp_path / "out/metrics.json")["games_kept"] == 2117


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only there does torch use GNU's OpenMP")
@pytest.mark.parametrize(
    ("own", "spins"), [({}, "1000"), ({"OMP_WAIT_POLICY": "passive"}, "0")], ids=["ours", "theirs"]
)
def test_torchs_idle_threads_spin_briefly(own, spins, tmp_path, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    env = {"OMP_DISPLAY_ENV": "verbose", **own}
    run("keima", "init", "--recipe=zero-smoke", "--set=resources.cores=1", cwd=tmp_path)
    stage = run("keima", "stage", "zero-1-2", cwd=tmp_path, env=env)
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", stage.stderr)) == {spins}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("ingest nowhere --out new", "nowhere"),
        ("ingest broken.tar.gz --out new", "broken.tar.gz"),
        ("ingest empty.tar.gz --out new", "no stone"),
        ("ingest empty.tar.gz --out .", "already holds other files"),
        ("ingest empty.tar.gz --out new --size 40", "--size"),
        ("run new --games nowhere", "nowhere"),
        ("run new --set sl_policy.stepz=1", "Did you mean sl_policy.steps"),
        ("run new --set ingest.filters.komi=6.5", "a list, in square brackets"),
        ("run new --set ingest.filters.least_rank=6dan", "written as 2k, 6d or 9p"),
        ("run new --games a.zip b.zip", "repeat it"),
        ("stage ingest", "is no workspace"),
        ("evaluate nowhere empty.tar.gz", "nowhere"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, command, complaint):
    (tmp_path / "broken.tar.gz").write_bytes(b"not an archive")
    (tmp_path / "empty.tar.gz").write_bytes(tar_bytes({"a.sgf": "(;SZ[9])"}))
    refuse = refusal if command.startswith(("run", "stage")) else refusal_in_process  # for SIGTERM
    assert complaint in refuse(*command.split(), cwd=tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["broken.tar.gz", "empty.tar.gz"]


def test_a_model_for_another_board_is_refused(tmp_path):
    (tmp_path / "game.sgf").write_text("(;SZ[13];B[dd];W[jj])")
    line = refusal_in_process(
        "evaluate", shipped_models(9) / "rollout-policy", tmp_path / "game.sgf"
    )
    assert "model for 9x9, but the games are 13x13" in line


def evaluate(smoke, model, *options):
    command = ("evaluate", smoke / "out" / model, *options, "--split", "test", "--json")
    return json.loads(call(*command).stdout)


@pytest.mark.parametrize(
    ("model", "games", "figure"),
    [
        ("sl-policy", "ingest", "top1"),
        ("rollout-policy", "ingest", "tree_top1"),
        ("value", "value-games", "mse"),
    ],
)
def test_evaluate_agrees_with_the_stage(smoke, model, games, figure):
    figures = evaluate(smoke, model, smoke / "out" / games, "--positions", "1000")
    expected = read_json(smoke / "out" / model / "metrics.json")["test"][figure]
    assert figures[figure] == pytest.approx(expected, abs=0.003)


@pytest.mark.slow
def test_eight_symmetries_predict_better_than_one(smoke):
    one, eight = (
        evaluate(smoke, "sl-policy", smoke / "out/ingest", "--symmetries", n) for n in "18"
    )
    assert eight["top5"] > one["top5"]


@pytest.mark.parametrize("given", [False, True], ids=["defaults", "own games and model"])
def test_bench_plays_rollouts_to_the_end(tmp_path, given):
    (tmp_path / "a.sgf").write_text("(;SZ[19];B[dd];W[pp];B[dp])")
    own = ("--rollout", shipped_models(9) / "rollout-policy", "--games", tmp_path / "a.sgf")
    figures = json.loads(call("bench", *own * given, "--seconds", "0.05", "--json").stdout)
    assert 361 < figures["mean_rollout_length_19"] < 2 * 361
    assert {"planes_per_second", "rollouts_per_second_19"} <= set(figures)


def test_the_ui_refuses_a_port_that_is_in_use():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "is in use" in refusal_in_process("ui", "--port", server.getsockname()[1])


def test_help_shows_no_value_beside_a_flag():
    for command in app.registered_commands:
        assert "bool" not in call(command.callback.__name__, "--help").stdout
    assert "--dry-run " in call("clean", "--help").stdout
