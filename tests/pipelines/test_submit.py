"""`submit` talks to a stand-in for a multi-user KFP, which records its requests."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import pytest
from support.commands import free_port
from support.kfp_spec import pipelines

TOKEN = "hunter2"
PIN = "0" * 32 + ".dir"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        route = f"{self.command} {urlparse(self.path).path.removeprefix('/apis/v2beta1/')}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_json = "json" in self.headers.get("Content-Type", "")
        self.server.bodies[route] = json.loads(body) if is_json else body.decode()
        run = {"run_id": "r1", "display_name": "a-run"}
        answers = {
            "GET healthz": lambda: {"multi_user": True, "tag_name": self.server.version},
            "POST experiments": lambda: {"experiment_id": "e1"},
            "POST pipelines": lambda: {"pipeline_id": "p1"},
            "POST pipelines/upload_version": lambda: {"pipeline_version_id": "v1"},
            "POST runs": lambda: run,
            "GET runs/r1": lambda: run | {"state": self.server.states.pop(0)},
        }
        if route == "GET runs/r1" and self.server.states[0] == "DROP":
            self.server.states.pop(0)
            return
        allowed = route == "GET healthz" or self.headers["Authorization"] == f"Bearer {TOKEN}"
        self.send_response(200 if allowed else 403)
        self.end_headers()
        self.wfile.write(json.dumps(answers.get(route, dict)() if allowed else {}).encode())

    do_GET = do_POST = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        server.version = "2.18.0"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def submit(host, *options, token=TOKEN, env=None, **keywords):
    env = {"KFP_TOKEN": token} | (env or {})
    return pipelines("submit", "--host", host, *options, env=env, **keywords)


def test_a_run_is_sent_with_its_parameters_and_followed(server):
    server.states = ["RUNNING", "DROP", "SUCCEEDED"]
    data = ("--recipe=paper", "--data", PIN, "--remote=s3://games/dvc", "--gpu-image=mine:1")
    result = submit(server.url, *data, "--namespace=team", "--experiment=big", "--wait")
    page = f"{server.url}/?ns=team#/runs/details/r1"
    assert result.stdout.splitlines() == [page, "http://localhost:5050", "SUCCEEDED"]
    experiment, run = server.bodies["POST experiments"], server.bodies["POST runs"]
    assert (experiment["display_name"], experiment["namespace"]) == ("big", "team")
    assert (run["experiment_id"], run["service_account"]) == ("e1", "keima")
    assert run["pipeline_version_reference"] == {"pipeline_id": "p1", "pipeline_version_id": "v1"}
    assert re.fullmatch("paper-[0-9a-f]{6}", run["display_name"])
    graph = server.bodies["POST pipelines/upload_version"]
    for default in (PIN, "s3://games/dvc", "mine:1"):
        assert f"defaultValue: {default}\n" in graph
    assert "POLICY_ON_ERROR" in graph
    assert "warning: The cluster was not checked" in result.stderr
    assert "The run goes on" in result.stderr
    assert TOKEN not in json.dumps(run) + graph + result.stderr


def test_the_check_comes_first_and_an_old_backend_gets_no_new_field(server, cluster):
    server.version, admin = "2.5.0", cluster.admin_environment()
    refused = submit(server.url, "--namespace=nobody", env=admin, status=2)
    assert "has no namespace nobody" in refused.stderr
    assert refused.stdout == ""
    assert "POST runs" not in server.bodies
    submit(server.url, "--namespace=nobody", "--no-check", env=admin)
    assert "POLICY_" not in server.bodies["POST pipelines/upload_version"]


def test_waiting_for_a_cancelled_run_fails(server):
    server.states = ["CANCELED"]
    assert submit(server.url, "--namespace=team", "--wait", status=1).stdout.endswith("CANCELED\n")


@pytest.mark.parametrize(
    ("options", "token", "complaint"),
    [
        (["--namespace=team"], "wrong", "refused permission"),
        ([], TOKEN, "Give your --namespace"),
        (["--namespace=team", "--recipe=paper"], TOKEN, "needs 19x19 games"),
    ],
)
def test_a_refusal_is_one_line_and_starts_no_run(server, options, token, complaint):
    (line,) = submit(server.url, *options, "--no-check", token=token, status=2).stderr.splitlines()
    assert complaint in line
    assert "POST runs" not in server.bodies


def test_an_unreachable_host_is_one_line():
    (line,) = submit(f"http://127.0.0.1:{free_port()}", status=2).stderr.splitlines()
    assert "Cannot reach" in line
