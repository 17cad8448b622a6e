import errno
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml
from support import tracking
from support.commands import free_port, is_listening, refusal, run, started, wait_for

from keima import KeimaError
from keima.base.errors import one_line_errors
from keima.base.files import path_digest
from keima.frontends.cli import pipeline
from keima.models.resolve import SHIPPED_POLICY_VALUE
from keima.pipeline.tracking.client import deliver
from keima.pipeline.tracking.outbox import Address, LogEntry, Outbox
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.cleaning import clean_workspace
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare, prepared, read_recipe
from keima.stages import ingest

TO = Address(tag="keima.work", key="key", name="stage")


@pytest.fixture(autouse=True)
def _own_experiment(smoke, monkeypatch):
    """Or these stages would reopen the parent of the `smoke` run."""
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "faults")


@pytest.fixture
def new(workspace):
    """A workspace in which no stage has run."""
    shutil.rmtree(workspace / "out")
    (workspace / "dvc.lock").unlink()
    return workspace


def test_figures_wait_for_a_store_that_is_down(workspace, empty_store, tmp_path, monkeypatch):
    (tmp_path / "store").write_text("A file stands where the store's folder should be.")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/store/mlflow.db")
    before = path_digest(workspace / "out/rollout-policy")
    run_stage(workspace, read_recipe(workspace), "rollout-policy")
    assert path_digest(workspace / "out/rollout-policy") == before
    with pytest.raises(KeimaError, match="Cannot open the MLflow store"):
        Outbox(workspace).empty(deliver)

    clean_workspace(workspace, read_recipe(workspace), everything=True, dry_run=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/right.db")
    shutil.copy(empty_store, tmp_path / "right.db")
    with pytest.raises(KeimaError, match="wait for another MLflow store"):
        pipeline.sync(workspace)
    pipeline.sync(workspace, everything=True)
    (tracked,) = tracking.runs(stage="rollout-policy")
    assert [step for step, _ in tracking.curve(tracked, "loss")] == [20, 40]
    assert (tracked.info.status, tracked.data.tags["keima.output"]) == ("FINISHED", before)
    assert len(tracking.client().search_model_versions()) == 1


@pytest.mark.slow
def test_a_server_that_goes_down_in_training_gets_the_whole_curve(workspace, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    store = f"--backend-store-uri=sqlite:///{tmp_path}/server.db"
    server = ("mlflow", "server", "--port", port, "--workers", 1, store)
    options = {"cwd": tmp_path, "env": {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}}
    prepare(workspace, overrides=["sl_policy={steps: 600, evaluate_every: 20}"])
    with started(*server, **options) as first:
        wait_for(lambda: is_listening(port))
        command = ("keima", "stage", "sl-policy")
        with started(*command, cwd=workspace, stderr=subprocess.PIPE, text=True) as stage:
            wait_for(lambda: any(tracking.curve(each, "loss") for each in tracking.runs()))
            os.killpg(first.pid, signal.SIGKILL)
            assert "warning: Cannot open the MLflow store" in stage.stderr.read()
            assert stage.wait() == 0
    with started(*server, **options):
        wait_for(lambda: is_listening(port))
        run("keima", "sync", workspace)
        (tracked,) = tracking.runs(stage="sl-policy")
        assert [step for step, _ in tracking.curve(tracked, "loss")] == list(range(20, 601, 20))


def test_a_server_that_never_answers_holds_up_no_post(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.getsockname()[1]}")
        outbox = Outbox(tmp_path)
        with outbox.background_flush(deliver):
            outbox.post(LogEntry(to=TO))
            with server.accept()[0]:  # the background flush now waits for an answer
                outbox.post(LogEntry(to=TO))
                server.close()
    assert len(outbox.entries()) == 2


def test_an_entry_that_comes_twice_counts_once(tmp_path):
    for time in (1, 2):
        entry = LogEntry(to=TO, milliseconds=time, step=5, metrics={"loss": 1}, model={"a": "b"})
        deliver(entry, SHIPPED_POLICY_VALUE)
    (tracked,) = tracking.runs(work="key")
    assert tracking.curve(tracked, "loss") == [(5, 1)]
    assert len(tracking.client().search_model_versions("name = 'keima-stage'")) == 1


def test_files_that_are_refused_hold_up_no_later_figures(tmp_path):
    outbox, to = Outbox(tmp_path), Address(tag="keima.work", key="refused", name="no/model")
    outbox.post(LogEntry(to=to, model={"a": "b"}, status="FINISHED"))
    outbox.post(LogEntry(to=to, metrics={"later": 1}))
    with pytest.raises(KeimaError, match="did not take the files"):
        outbox.empty(deliver)
    (tracked,) = tracking.runs(work="refused")
    assert (tracked.info.status, tracked.data.metrics) == ("FINISHED", {"later": 1})
    assert len(outbox.entries()) == 1


def test_an_entry_that_is_stuck_stops_only_the_run_that_needs_it(tmp_path, capsys):
    outbox, stuck = Outbox(tmp_path), Address(tag="keima.work", key="stuck", name="no/model")
    outbox.post(LogEntry(to=TO))
    (outbox.entries()[0] / "message.json").write_text("{")
    outbox.post(LogEntry(to=stuck, model={"a": "b"}))
    outbox.post(LogEntry(to=TO))
    outbox.empty(deliver, needed=TO)
    assert "is damaged" in " ".join(capsys.readouterr().err.split())
    assert len(outbox.entries()) == 1
    with pytest.raises(KeimaError, match="did not take the files"):
        outbox.empty(deliver, needed=stuck)


@pytest.mark.slow
def test_a_write_that_fails_publishes_nothing_and_the_rerun_is_whole(workspace, smoke):
    (workspace / "out/sl-policy").rename(workspace / "before")
    limited = "ulimit -f 80; exec keima stage sl-policy"  # less than a checkpoint
    result = run("bash", "-c", limited, cwd=workspace, status=2)
    assert "File too large" in result.stderr.splitlines()[-1]
    assert not (workspace / "out/sl-policy").exists()
    run_stage(workspace, read_recipe(workspace), "sl-policy")
    assert path_digest(workspace / "out/sl-policy") == path_digest(workspace / "before")


def test_a_full_disk_is_named(capsys):
    with pytest.raises(SystemExit), one_line_errors():
        raise OSError(errno.ENOSPC, "No space left on device")
    assert "The disk is full" in capsys.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGTERM, pytest.param(9, marks=pytest.mark.slow)])
def test_a_signal_to_the_command_alone_stops_its_stage(new, number):
    with started(
        "keima", "run", new, env={"SHELL": ""}, stderr=subprocess.PIPE, text=True
    ) as process:
        assert "ingest\n" in process.stderr
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        assert process.wait() != 0
        assert number == signal.SIGKILL or not any(each.is_running() for each in family)
        assert "done in" not in process.stderr.read()
    assert not (new / "out/ingest").exists()


def test_a_second_command_is_kept_out(new):
    with prepared(new, None, (), ()):
        assert "Another command is running" in refusal("init", new, "--set", "seed=9")
    assert read_recipe(new).seed == 0


def test_settings_that_change_under_a_stage_stop_it(new, monkeypatch):
    def run_and_edit(job):
        prepare(new, overrides=["ingest.test_share=0.3"])
        return {}

    monkeypatch.setattr(ingest, "run", run_and_edit)
    with pytest.raises(KeimaError, match="changed as it ran"):
        run_stage(new, read_recipe(new), "ingest")
    assert not (new / "out/ingest").exists()


@pytest.mark.parametrize("name", ["data.dvc", "dvc.lock"])
def test_a_dvc_file_that_is_truncated_anywhere_is_noticed_or_still_valid(smoke, tmp_path, name):
    whole, file = (smoke / name).read_bytes(), tmp_path / name
    for length in range(min(len(whole), 700)):
        file.write_bytes(whole[:length])
        if content := dvc.read_file(file):
            stages = content.get("stages", {"": content}).values()
            assert all(out["path"] and dvc.is_pin(out["md5"]) for s in stages for out in s["outs"])
    assert dvc.read_file(smoke / name)


def test_dvc_files_that_were_cut_short_are_made_again(workspace):
    whole = (workspace / "data.dvc").read_bytes()
    (workspace / ".dvc/tmp").mkdir()
    (workspace / ".dvc/tmp/rwlock").write_text('{"write": {"out/')
    for name in ("data.dvc", "dvc.lock"):
        (workspace / name).write_bytes((workspace / name).read_bytes()[:30])
    prepare(workspace)
    assert (workspace / "data.dvc").read_bytes() == whole
    assert (workspace / "work/dvc.lock.damaged").exists()


def test_the_run_cache_restores_a_truncated_lock_file_with_no_stage_run(workspace, smoke):
    shutil.copytree(smoke / ".dvc/cache/runs", workspace / ".dvc/cache/runs")
    whole = yaml.safe_load((workspace / "dvc.lock").read_bytes())
    os.truncate(workspace / "dvc.lock", 1000)
    prepare(workspace)
    assert dvc.reproduce(workspace) == 0
    assert list(workspace.glob("work/*-*")) == []
    assert yaml.safe_load((workspace / "dvc.lock").read_bytes()) == whole


def test_a_plain_dvc_command_keeps_keima_out_only_while_it_lives(workspace):
    (workspace / "dvc.yaml").write_text("stages: {wait: {cmd: touch started; sleep 60}}")
    with started("dvc", "repro", cwd=workspace, stdout=subprocess.DEVNULL):
        wait_for((workspace / "started").exists)
        with pytest.raises(KeimaError, match="Another command"):
            prepare(workspace)
    assert (workspace / ".dvc/tmp/rwlock").exists()
    prepare(workspace)
    assert not (workspace / ".dvc/tmp/rwlock").exists()


def test_clean_keeps_what_can_be_resumed_or_taken_further(workspace, capsys):
    def work():
        paths = workspace.glob("work/*-*/*")
        return sorted(p.name for p in paths if not re.fullmatch(r"lock|run|out|time-.*", p.name))

    for changes in (["rollout_policy.least_count=4"], []):
        run_stage(workspace, read_recipe(workspace, changes), "rollout-policy")
    (workspace / "work/data-0123456789abcdef").mkdir()
    (workspace / "work/data-0123456789abcdef/mine.sgf").touch()
    outputs = path_digest(workspace / "out")
    (workspace / "out/ingest/.DS_Store").touch()
    pipeline.clean(workspace, dry_run=True)
    assert "Would free" in capsys.readouterr().out
    assert work() == ["checkpoint.pt", "checkpoint.pt", "ingest", "ingest", "mine.sgf"]
    (workspace / "out/ingest/stale").touch()  # `keima run` would put this input right again
    assert clean_workspace(workspace, read_recipe(workspace), everything=False, dry_run=False) == {}
    (workspace / "out/ingest/stale").unlink()
    clean_workspace(workspace, read_recipe(workspace), everything=False, dry_run=False)
    assert work() == ["checkpoint.pt", "mine.sgf"]
    clean_workspace(workspace, read_recipe(workspace), everything=True, dry_run=False)
    assert work() == ["mine.sgf"]
    assert path_digest(workspace / "out") == outputs


@pytest.mark.slow
def test_twenty_kills_change_nothing():
    script = Path(__file__).parents[2] / "scripts/random_kills.py"
    assert "equal those of an unbroken run" in run(sys.executable, script, seconds=1800).stdout
