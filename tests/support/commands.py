"""Real commands, as a user runs them."""

import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress

import psutil
import pytest

from keima.base.files import path_digest
from keima.frontends.cli.main import app, run_app


def run(*command, cwd=None, status=0, env=None, seconds=600):
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=seconds,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def call(*arguments, cwd=".", status=0, commands=app):
    """Run a `keima` command in this process, which has imported torch already.

    It suits commands that set no signal handler and start no stage.
    """
    out, err = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, chdir(cwd):
        patch.setattr(sys, "argv", ["keima", *map(str, arguments)])
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
            run_app(commands)
    code, allowed = ended.value.code or 0, status if isinstance(status, tuple) else (status,)
    assert code in allowed, out.getvalue() + err.getvalue()
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def refusal(*arguments, cwd=None):
    """The one line with which `keima` turns the arguments down."""
    result = run("keima", *arguments, cwd=cwd, status=2)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


@contextmanager
def started(*command, cwd=None, env=None, **streams):
    """A process that is ended, with its children, when the block is left."""
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | (env or {}),
        start_new_session=True,
        **streams,
    )
    try:
        yield process
    finally:
        # torchrun's ranks have sessions of their own, so the group is not enough.
        is_running = process.poll() is None
        children = psutil.Process(process.pid).children(recursive=True) if is_running else []
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def stale_stages(root):
    """The stages that DVC finds changed in themselves, before any of them has rerun."""
    found = json.loads(run("dvc", "status", "--json", cwd=root).stdout)
    return {stage for stage, reasons in found.items() if reasons != ["always changed"]}


def stages_run(output):
    return re.findall(r"Running stage '(.+)'", output)


def results(root):
    """A digest of each of a workspace's outputs but the report's page, which tells the time."""
    files = (file for file in (root / "out").rglob("*") if file.is_file())
    return {str(f.relative_to(root)): path_digest(f) for f in files if f.name != "index.html"}
