"""Starting a run from Python, and reading its results."""

import json
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import commands, tracking

import keima
from keima import KeimaError
from keima.api import read_run, run
from keima.base.files import path_digest
from keima.pipeline.workspace.scaffold import read_recipe

API = (Path(__file__).parents[2] / "docs/api.md").read_text()


@pytest.fixture
def process_unchanged(monkeypatch, own_store):
    """Check that the test leaves the environment, signal handlers and working folder alone."""
    monkeypatch.setenv("PYTHONPATH", "relative", prepend=os.pathsep)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setenv("FORCE_COLOR", "1")  # as a Jupyter kernel does

    def state():
        variables = {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"}
        return variables, list(map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))), Path.cwd()

    before = state()
    yield
    assert state() == before


def test_the_version_is_looked_up_only_when_asked_for():
    assert keima.__version__ == metadata.version("keima")
    assert not hasattr(keima, "version")
    script = "import sys; old = {*sys.modules}; import keima; print(*{*sys.modules} - old)"
    assert "importlib.metadata" not in commands.run(sys.executable, "-c", script).stdout.split()


def test_the_first_example_of_the_docs_runs(workspace, process_unchanged, capsys):
    example = re.search(r"```python\n(.*?)```", API, re.DOTALL)[1]
    exec(example.replace("runs/smoke", str(workspace)), {})
    assert re.search(r"test\.top1 +0\.\d+.*SearchSummary\(move=", capsys.readouterr().out, re.S)


def test_a_failed_stage_raises_its_own_error(tmp_path, process_unchanged, capfd):
    (game := tmp_path / "one.sgf").write_text("(;SZ[9]KM[7.5]RE[B+R];B[ee];W[ee])")
    overrides = {
        "sl_policy.steps": np.int64(7),
        "sl_policy.learning_rate": 1e-05,
        "ingest.test_archives": ["no"],
        "value": {"steps": 9},
    }
    with pytest.raises(KeimaError) as raised:
        run(tmp_path / "new", "smoke", games=str(game), overrides=overrides)
    printed = capfd.readouterr().err
    assert "\ningest\n" in printed
    assert "\x1b[" not in printed
    said = commands.run("keima", "stage", "ingest", cwd=tmp_path / "new", status=2).stderr
    assert str(raised.value) == f"A stage failed. {said.rpartition('keima: ')[2].strip()}"
    recipe = read_recipe(tmp_path / "new")
    assert (recipe.name, recipe.sl_policy.steps, recipe.value.steps) == ("smoke", 7, 9)
    assert (recipe.sl_policy.learning_rate, *recipe.ingest.test_archives) == (1e-05, "no")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"recipe": "fast"}, "no recipe 'fast'"),
        ({"overrides": {"sl_policy.step": 1}}, "no setting"),
        ({"overrides": ["seed=1"]}, "is a dictionary"),
        ({"overrides": {"seed": object()}}, "No setting takes"),
        ({"games": ["missing.zip"]}, "missing.zip"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, arguments, cause):
    with pytest.raises(KeimaError, match=cause):
        run(tmp_path / "new", **arguments)
    assert not (tmp_path / "new").exists()


def test_another_thread_cannot_start_a_run(tmp_path):
    with ThreadPoolExecutor() as pool, pytest.raises(KeimaError, match="main thread"):
        pool.submit(run, tmp_path, "smoke").result()


def test_the_frames_hold_what_the_stages_wrote(smoke):
    results = read_run(smoke)
    written = json.loads((smoke / "out/sl-policy/metrics.json").read_text())
    assert results.metrics.at[("sl-policy", "test.top1"), "value"] == written["test"]["top1"]
    assert results.metrics.at[("ingest", "games_read"), "value"] == 2117
    assert list(results.curves) == ["sl-policy", "rollout-policy", "rl-policy", "value"]
    names, *_, last = (smoke / "out/sl-policy/curves.csv").read_text().splitlines()
    row = dict(zip(names.split(","), last.split(","), strict=True))
    assert results.curves["sl-policy"].at[60, "loss"] == pytest.approx(float(row["loss"]))


def test_a_zero_run_has_a_row_for_each_generation(zero_smoke):
    assert read_run(zero_smoke).curves["report"].index[-3:].tolist() == [1, 2, 3]


def test_a_run_in_mlflow_reads_as_its_workspace_does(smoke):
    first = tracking.runs(output=path_digest(smoke / "out/value"))[0]
    local, fetched = read_run(smoke), read_run(first.data.tags["mlflow.parentRunId"])
    pd.testing.assert_frame_equal(fetched.metrics, local.metrics)
    pd.testing.assert_frame_equal(fetched.curves["value"], local.curves["value"])


def test_a_dvc_experiment_reads_by_its_name(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    for key in ("name", "email"):
        commands.run("git", "config", f"user.{key}", "test")
    commands.run("dvc", "exp", "save", "--name", "first", "--include-untracked", "dvc.lock")
    monkeypatch.setenv("FORCE_COLOR", "1")
    pd.testing.assert_frame_equal(read_run("first").metrics, read_run(".").metrics)


def test_what_is_no_run_is_refused(tmp_path, own_store):
    with pytest.raises(KeimaError, match="is no workspace"):
        read_run(tmp_path)
    with pytest.raises(KeimaError, match="There is no run"):
        read_run("runs/missing")
