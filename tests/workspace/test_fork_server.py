"""The server that imports the libraries once, and forks for each stage of `keima run`."""

import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from support.commands import started, wait_for

from keima.pipeline.workspace import fork_server
from keima.pipeline.workspace.scaffold import prepare

pytestmark = pytest.mark.skipif(not fork_server.IS_SUPPORTED, reason="only Linux has the server")


@contextmanager
def training(root):
    """Yield `keima run`, DVC's `keima stage`, the server and its fork, during endless training."""
    prepare(root, "smoke", overrides=["sl_policy.steps=1000000"])
    with started("keima", "run", root, stderr=subprocess.PIPE, text=True) as command:
        assert "sl-policy\n" in command.stderr
        family = psutil.Process(command.pid).children(recursive=True)
        (stage,) = (each for each in family if each.cmdline()[-2:] == ["stage", "sl-policy"])
        server, fork, *_ = (each for each in family if fork_server.__name__ in each.cmdline())
        assert fork.parent() == server
        yield command, stage, server, fork


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("victim", ["stage", "server", "fork"])
def test_a_kill_of_any_process_stops_the_run_and_leaves_none(tmp_path, own_store, victim):
    with training(tmp_path / "run") as (command, stage, server, fork):
        {"stage": stage, "server": server, "fork": fork}[victim].send_signal(signal.SIGKILL)
        assert command.wait(60) == 2
        wait_for(lambda: all(map(has_ended, (stage, server, fork))), 30)
        assert "A stage was killed" in command.stderr.read()


def test_a_stage_runs_by_itself_if_the_server_has_gone(monkeypatch):
    with fork_server.serving({}) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
    assert variables
    assert fork_server.run_forked([]) is None
