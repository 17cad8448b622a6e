import json
import subprocess
import threading
from pathlib import Path

import pytest
from support.commands import refusal, run, stale_stages, started, wait_for

from keima import KeimaError
from keima.pipeline.diagnostics.status import status
from keima.pipeline.workspace.scaffold import prepare


def unfinished(root):
    return {s.stage: (s.state, *s.reasons) for s in status(root) if s.state != "done"}


def test_a_finished_run_is_done_and_a_new_one_waits(smoke, zero_smoke, tmp_path):
    assert unfinished(smoke) == unfinished(zero_smoke) == {}
    prepare(tmp_path, "smoke")
    lines = run("keima", "status", cwd=tmp_path).stdout.splitlines()
    assert [line.split() for line in lines[:2]] == [
        ["ingest", "waiting"],
        ["sl-policy", "waiting", "for", "ingest"],
    ]
    assert "is no workspace" in refusal("status", tmp_path / "nowhere")


def test_a_stale_stage_names_its_cause_as_dvc_finds_it(workspace):
    prepare(workspace, overrides=["value.steps=21", "resources.cores=7"])
    (workspace / "out/rollout-policy/model.json").write_text("{}")
    found = unfinished(workspace)
    assert found["value"] == ("stale", "value.steps was 20 and is 21")
    assert found["rollout-policy"] == ("stale", "out/rollout-policy has changed")
    assert found["tournament"] == ("stale", "it reads rollout-policy, which is not done")
    assert found.keys() == stale_stages(workspace)

    (workspace / "data/more.sgf").write_text("(;SZ[9];B[ee])")
    assert unfinished(workspace)["ingest"] == ("stale", "its input data has changed")


def test_changed_code_is_named_by_its_file(workspace, monkeypatch):
    def read_edited(file, **options):
        return read(file, **options) + "EDIT = 1" * (file.name == "batched.py")

    read = Path.read_text
    monkeypatch.setattr(Path, "read_text", read_edited)
    assert unfinished(workspace) == {
        "tournament": ("stale", "the code has changed: keima/search/batched.py"),
        "report": ("stale", "the code has changed", "it reads tournament, which is not done"),
    }


def test_a_running_stage_gives_its_pace_while_the_run_holds_the_workspace(workspace, own_store):
    prepare(workspace, overrides=["sl_policy.steps=1000000"])

    def running():
        return [s for s in status(workspace) if s.progress and s.progress[0].pace]

    with started("keima", "run", workspace, stderr=subprocess.DEVNULL) as process:
        wait_for(running)
        stages = json.loads(run("keima", "status", workspace, "--json").stdout)["stages"]
        assert " of 1,000,000, " in run("keima", "status", workspace).stdout
        assert process.poll() is None
    assert [stage["state"] for stage in stages[:4]] == ["done", "running", "done", "stale"]
    (training,) = stages[1]["progress"]
    left = (1_000_000 - training["done"]) / training["pace"]
    assert (training["label"], training["seconds_left"]) == ("training", pytest.approx(left))
    wait_for(lambda: unfinished(workspace)["sl-policy"][0] == "stale")


def test_it_waits_for_a_lock_file_that_dvc_is_writing(workspace):
    whole = (lock := workspace / "dvc.lock").read_bytes()
    lock.write_bytes(b"")
    with pytest.raises(KeimaError, match="is truncated"):
        status(workspace)
    threading.Timer(0.5, lock.write_bytes, [whole]).start()
    assert unfinished(workspace) == {}
