"""The server that imports the libraries once, and forks for each stage of `keima run`."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from support.commands import run, started, wait_for

from keima.pipeline.workspace import fork_server
from keima.pipeline.workspace.runner import read_progress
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


@pytest.mark.parametrize(
    ("victim", "number"),
    [("stage", signal.SIGKILL), ("server", signal.SIGKILL), ("fork", signal.SIGSEGV)],
)
def test_a_kill_of_any_process_stops_the_run_and_leaves_none(tmp_path, own_store, victim, number):
    with training(tmp_path / "run") as (command, stage, server, fork):
        {"stage": stage, "server": server, "fork": fork}[victim].send_signal(number)
        assert command.wait(60) == 2
        wait_for(lambda: all(map(has_ended, (stage, server, fork))), 30)
        assert "A stage was killed" in command.stderr.read()


def test_ctrl_c_saves_the_training_and_stops_every_process(tmp_path, own_store):
    with training(tmp_path / "run") as (command, *others):
        work = tmp_path / "run/work"
        wait_for(lambda: any(c.done for each in work.glob("sl-*") for c in read_progress(each)))
        os.killpg(command.pid, signal.SIGINT)
        assert command.wait(60) == 130
        assert all(map(has_ended, others))
        assert "Traceback" not in command.stderr.read()
    assert list(work.glob("sl-policy-*/checkpoint.pt"))


def test_a_stage_runs_by_itself_if_the_server_has_gone():
    with fork_server.serving({}) as variables:
        assert variables
    script = f"import {fork_server.__name__} as server; print(server.run_forked([]))"
    assert run(sys.executable, "-c", script, env=variables).stdout == "None\n"
