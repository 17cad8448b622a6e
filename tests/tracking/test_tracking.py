import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote, urlparse

import pandas as pd
import pytest
import yaml
from support import tracking
from support.browser import browser
from support.commands import free_port, run, started, wait_for

from keima.base.files import path_digest, read_json
from keima.networks.networks import PolicyNetwork
from keima.pipeline.tracking.client import deliver
from keima.pipeline.tracking.outbox import Address, LogEntry
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare
from keima.stages.recipe import flatten

_TEXT = "return document.body.innerText"
_STEPS_OF_LINES = """
    return [...document.querySelectorAll('.js-plotly-plot')].map(p => (p.data ?? []).map(d => d.x))
"""


def parent_of(workspace):
    report = tracking.runs(stage="report", output=path_digest(workspace / "out/report"))[0]
    return tracking.client().get_run(report.data.tags["mlflow.parentRunId"])


def test_the_parent_has_the_settings_the_figures_and_a_child_for_each_stage(smoke):
    parent = parent_of(smoke)
    assert parent.info.status == "FINISHED"
    assert parent.data.params["sl_policy.network.width"] == "16"
    headline = {name: value for name, value in parent.data.metrics.items() if "/" not in name}
    assert headline == flatten(read_json(smoke / "out/report/metrics.json"))
    assert parent.data.tags["keima.data"] == path_digest(smoke / "data")
    commit = run("git", "rev-parse", "HEAD", cwd=smoke).stdout.strip()
    assert parent.data.tags["mlflow.source.git.commit"] == commit
    children = [
        child.data.tags["keima.stage"]
        for child in tracking.runs()
        if child.data.tags.get("mlflow.parentRunId") == parent.info.run_id
    ]
    assert sorted(children) == sorted(f.name for f in smoke.glob("out/*") if f.name != "code")


def test_a_trainer_logs_its_curve_and_registers_its_model(smoke):
    child = tracking.client().get_run(parent_of(smoke).data.tags["keima.run.sl-policy"])
    curves = pd.read_csv(smoke / "out/sl-policy/curves.csv")
    steps, values = zip(*tracking.curve(child, "validation_top1"), strict=True)
    assert list(steps) == list(curves["step"]) == [0, 30, 60]
    assert values == pytest.approx(list(curves["validation_top1"]))
    query = f"run_id = '{child.info.run_id}' and name = 'smoke-sl-policy'"
    (version,) = tracking.client().search_model_versions(query)
    registered = PolicyNetwork.load(Path(urlparse(version.source).path))
    assert registered.description == PolicyNetwork.load(smoke / "out/sl-policy").description


def test_the_parent_has_the_curves_of_stages_that_it_skipped(smoke, longer_match):
    curves = pd.read_csv(smoke / "out/sl-policy/curves.csv")
    steps, values = zip(
        *tracking.curve(parent_of(longer_match), "sl-policy/validation_top1"), strict=True
    )
    assert list(steps) == list(curves["step"])
    assert values == pytest.approx(list(curves["validation_top1"]))


def test_a_name_says_the_workspace_and_what_was_changed(smoke, longer_match):
    names = [parent_of(root).info.run_name[:-6] for root in (smoke, longer_match)]
    assert names == ["smoke-", "longer-openings=2-"]


def test_a_run_stores_its_lock_file_and_the_names_of_its_archives(smoke, tmp_path):
    parent, (archive,) = parent_of(smoke), (smoke / "data").iterdir()
    stored = Path(tracking.client().download_artifacts(parent.info.run_id, "workspace", tmp_path))
    assert read_json(stored / "inputs.json") == {"data": {archive.name: path_digest(archive)}}
    assert parent.data.tags["keima.archives"] == archive.name
    ours, theirs = (yaml.safe_load((f / "dvc.lock").read_text())["stages"] for f in (smoke, stored))
    assert theirs["tournament"] == ours["tournament"]


def test_a_key_that_mlflow_refuses_loses_nothing(own_store, tmp_path):
    to = Address(tag="keima.work", key="child", name="child")
    params = {"loss_settings.f(x)": "1", "../up": "2", "steps": "3"}
    deliver(LogEntry(to=to, params=params, metrics={"elo.a#b": 4}), tmp_path / "no files")
    (logged,) = tracking.runs()
    assert logged.data.params == {"loss_settings.f_x_": "1", "_/up": "2", "steps": "3"}
    assert logged.data.metrics == {"elo.a_b": 4}


def test_every_rating_has_its_interval_beside_it(smoke):
    metrics = parent_of(smoke).data.metrics
    ratings = [name for name in metrics if re.fullmatch(r"elo\.[a-z]+|.*win_rate", name)]
    assert len(ratings) == 11
    assert all(metrics[f"{n}_low"] <= metrics[n] <= metrics[f"{n}_high"] for n in ratings)


def test_a_run_records_its_games_and_its_machine(smoke):
    parent = parent_of(smoke)
    child = tracking.client().get_run(parent.data.tags["keima.run.value"])
    for tracked, folders in ((parent, ["data"]), (child, ["out/ingest", "out/value-games"])):
        found = {each.dataset.name: each.dataset.digest for each in tracked.inputs.dataset_inputs}
        assert found == {folder: path_digest(smoke / folder) for folder in folders}
    assert child.data.metrics["system/system_memory_usage_megabytes"] > 100


def test_a_run_that_skipped_stages_has_their_figures_and_links_to_them(smoke, longer_match):
    first, second = (parent_of(root).data for root in (smoke, longer_match))
    assert dict(second.params.items() - first.params.items()) == {"tournament.openings": "2"}
    assert second.metrics["sl_top1"] == first.metrics["sl_top1"]
    assert second.tags["keima.run.value"] == first.tags["keima.run.value"]
    assert second.tags["keima.run.tournament"] != first.tags["keima.run.tournament"]


@pytest.mark.slow
@pytest.mark.ci
def test_two_runs_show_side_by_side_in_a_browser(smoke, longer_match, program, tmp_path):
    """MLflow treats 127.0.0.2 as another machine, and refuses its pages unless it is told."""
    parents, port = [parent_of(root) for root in (smoke, longer_match)], free_port()
    runs = quote(json.dumps([parent.info.run_id for parent in parents]))
    experiments = quote(json.dumps([parents[0].info.experiment_id]))
    command, log = ("keima", "ui", "--host=127.0.0.2", "--port", port), tmp_path / "log"
    with (
        log.open("w") as output,
        started(*command, cwd=tmp_path, stdout=output, stderr=output),
        browser(program) as page,
    ):
        wait_for(lambda: "Uvicorn running" in log.read_text())
        link = log.read_text().split()[1]
        both = f"attributes.run_id IN {tuple(parent.info.run_id for parent in parents)}"
        page.get(f"{link}&compareRunsMode=CHART&searchFilter={quote(both)}")
        wait_for(lambda: all(each.info.run_name in page.execute_script(_TEXT) for each in parents))
        assert "Model registry" in page.execute_script(_TEXT)
        # One chart has the RL win rate of both runs, each as a raw and a smoothed line.
        wait_for(lambda: [[0, 2, 4]] * 4 in page.execute_script(_STEPS_OF_LINES))

        site = link.partition("#")[0]
        page.get(f"{site}#/compare-runs?runs={runs}&experiments={experiments}")
        wait_for(lambda: "elo.rvp" in page.execute_script(_TEXT).partition("\nMetrics\n")[2])
        text = page.execute_script(_TEXT)
    assert "Traceback" not in log.read_text()
    assert "tournament.openings\t1\t2\n" in text
    # The table of metrics reads as a column of names, and then the figures row by row.
    cells = re.search(r"\nMetrics\nShow diff only\n(.*?)\nArtifacts", text, re.DOTALL)[1].split()
    names, figures = cells[: len(cells) // 3], map(float, cells[len(cells) // 3 :])
    assert "elo.rvp" in names
    expected = [parent.data.metrics[name] for name in names for parent in parents]
    assert list(figures) == pytest.approx(expected, rel=0.002, abs=0.001)


def test_four_writers_that_start_at_once_share_one_new_store(tmp_path, monkeypatch):
    monkeypatch.setenv("KEIMA_HOME", str(tmp_path / "home"))
    parent = Address(tag="keima.pipeline", key="parent", name="parent")
    children = [Address(tag="keima.work", key=str(n), name="child") for n in range(4)]
    entries = [LogEntry(to=child, parent=parent) for child in children]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(deliver, entries, [tmp_path / "no files"] * 4))
    assert sorted(run.info.run_name for run in tracking.runs()) == ["child"] * 4 + ["parent"]


@pytest.mark.parametrize("status", ["RUNNING", "FAILED", "KILLED"])
def test_a_repeated_stage_leaves_its_finished_pipeline_finished(own_store, tmp_path, status):
    parent = Address(tag="keima.pipeline", key="parent", name="parent")
    child = Address(tag="keima.work", key="child", name="child")
    for each in ("RUNNING", "FINISHED", status):
        for to in (parent, child):
            deliver(LogEntry(to=to, status=each), tmp_path / "no files")
    found = {run.info.run_name: run.info.status for run in tracking.runs()}
    assert found == {"parent": "FINISHED", "child": status}


def test_a_run_that_stopped_early_can_still_fail_later(workspace, own_store):
    assert "test.top1" in run("keima", "run", workspace, "--until=sl-policy").stdout
    (parent,) = tracking.runs()
    assert (parent.info.status, parent.data.tags["keima.until"]) == ("FINISHED", "sl-policy")
    to = Address(tag="keima.pipeline", key=parent.data.tags["keima.pipeline"], name="")
    deliver(LogEntry(to=to, status="FAILED"), workspace / "no files")
    assert tracking.runs()[0].info.status == "FAILED"


@pytest.mark.slow
def test_four_stages_that_start_at_once_share_one_new_store(workspace, own_store, tmp_path):
    (own_store / "mlflow.db").unlink()
    roots = [shutil.copytree(workspace, tmp_path / str(n), symlinks=True) for n in range(4)]
    with ExitStack() as stack:
        stages = [stack.enter_context(started("keima", "stage", "ingest", cwd=r)) for r in roots]
        assert [stage.wait() for stage in stages] == [0] * 4
    assert sorted(e.name for e in tracking.client().search_experiments()) == ["Default", "keima"]
    children = tracking.runs(stage="ingest")
    assert len(children) == 4
    assert len({child.data.tags["mlflow.parentRunId"] for child in children}) == 1
    assert len(list(own_store.glob("artifacts/*/artifacts/metrics.json"))) == 4


def test_a_run_names_a_commit_only_if_that_has_its_settings(workspace, own_store):
    for overrides, is_named in (([], True), (["ingest.test_share=0.1"], False)):
        run_stage(workspace, prepare(workspace, overrides=overrides), "ingest")
        parent = tracking.client().get_run(
            tracking.runs(stage="ingest")[-1].data.tags["mlflow.parentRunId"]
        )
        assert ("mlflow.source.git.commit" in parent.data.tags) == is_named
        assert parent.data.tags["keima.version"] == version("keima")
        stored = Path(tracking.client().download_artifacts(parent.info.run_id, "workspace"))
        for name in ("params.yaml", "data.dvc"):
            assert (stored / name).read_bytes() == (workspace / name).read_bytes()
