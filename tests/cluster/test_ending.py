"""How the exit task reads a run's logs, and what it concludes."""

import json
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

from support import tracking
from support.volume import plan_run

from keima import KeimaError
from keima.base.progress import note
from keima.models.registry import tags
from keima.pipeline.cluster import ending
from keima.pipeline.cluster.run_log import TaskLog, marked_task
from keima.pipeline.cluster.submission import Submission
from keima.pipeline.tracking.client import deliver
from keima.pipeline.tracking.kfp_runs import close_run
from keima.pipeline.tracking.runs import PipelineRun
from keima.stages.recipe import load_recipe
from keima.stages.table import find_stage

KFP_BEFORE = ['time="2026-01-01T00:00:00Z" level=info msg="capturing logs"', "  inputs: {}"]
KFP_AFTER = ["I0101 00:00:00.000000 launcher_v2.go:1] publish success.", "}"]


def logged(capsys, kind, error=None, reason="Completed", is_killed=False):
    """The log of a task that prints one line, and then raises `error` or is killed."""
    with suppress(SystemExit), marked_task(kind):
        note("  training: 10%")
        raise error or SystemExit(0)
    own = capsys.readouterr().err.splitlines()
    status = {"containerStatuses": [{"state": {"terminated": {"reason": reason}}}]}
    task = TaskLog({"status": status}, kind, kind)
    task.add(KFP_BEFORE + own[:2] if is_killed else KFP_BEFORE + own + KFP_AFTER)
    return task


def ending_of(*tasks, workflow=None):
    submission = SimpleNamespace(result=lambda: "")
    found = ending._find_ending(submission, workflow or {}, SimpleNamespace(tasks=tasks))
    return found.status, found.summary, found.may_resume


def test_only_keimas_lines_are_kept_even_if_the_start_of_the_log_is_gone(capsys):
    assert logged(capsys, "value").lines == ["  training: 10%"]
    late = TaskLog({}, "value", "value")
    assert late.add(["  training: 90%", "Keima's task ends with status 0", *KFP_AFTER]) == [
        "  training: 90%"
    ]


def test_only_a_lost_pod_or_a_crash_is_resumed(capsys):
    done, lost = logged(capsys, "ingest"), logged(capsys, "value", is_killed=True)
    bad = logged(capsys, "sl-policy", KeimaError("The loss is not finite."))
    assert ending_of(done, lost, bad) == (
        "FAILED",
        "failed in sl-policy. The loss is not finite.",
        False,
    )
    large = logged(capsys, "value-games", reason="OOMKilled", is_killed=True)
    assert ending_of(done, large)[1:] == (
        "failed in value-games. Its pod ran out of memory. Raise cluster.value_games.memory_gb.",
        False,
    )
    crashed = logged(capsys, "value", ZeroDivisionError("oops"))
    assert crashed.lines[-1] == "ZeroDivisionError: oops"
    assert [ending_of(*tasks)[2] for tasks in ([done, lost], [done, crashed], [done])] == [True] * 3
    cancelled = {"spec": {"activeDeadlineSeconds": 0}}
    assert ending_of(done, lost, workflow=cancelled) == (
        "KILLED",
        "was cancelled during value.",
        False,
    )


def test_runs_that_were_left_running_get_the_cause(own_store, tmp_path, monkeypatch):
    monkeypatch.setenv("KEIMA_VOLUME", str(tmp_path))
    context = plan_run(recipe := load_recipe("smoke"))
    parent = PipelineRun(recipe, context.workspace, context.data, context.code)
    with parent.stage(find_stage(recipe, "ingest"), [], tmp_path, {}):
        parent.flush(deliver)
    assert [each.info.status for each in tracking.runs()] == ["RUNNING"] * 2
    close_run(["another", Submission.current().id], "FAILED", "No memory.", "log", ["sha256:1"])
    closed = [(each.info.status, each.data.tags[tags.OUTCOME]) for each in tracking.runs()]
    assert closed == [("FAILED", "No memory.")] * 2


def test_the_webhook_gets_the_line_and_its_address_stays_secret(tmp_path, monkeypatch, capsys):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(500)
            self.end_headers()

    received, secret = [], uuid.uuid4().hex
    monkeypatch.setenv("KEIMA_SECRETS", str(tmp_path))
    (tmp_path / "keima-webhook").mkdir()
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        (tmp_path / "keima-webhook/url").write_text(
            f"http://127.0.0.1:{server.server_port}/{secret}\n"
        )
        threading.Thread(target=server.handle_request).start()
        ending._post("quick-123456 finished.")
    assert received == [{"text": "quick-123456 finished."}]
    assert "did not take the result" in (printed := capsys.readouterr().err)
    assert secret not in printed
