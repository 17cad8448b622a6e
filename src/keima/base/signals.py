"""Stopping in good order when the system, or the command above, says so."""

import os
import signal
import threading
import time
from contextlib import suppress

import psutil

_LEADER = "KEIMA_LEADER"


def exit_on_sigterm() -> None:
    """As an exception, so that drafts are removed and the run is marked."""

    def stop(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, stop)


def lead() -> None:
    """The stages that this process starts get time to save on SIGTERM, and stop if it is killed."""

    def pass_on(number: int, _frame: object) -> None:
        stages = []
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):  # DVC's shell has become the stage, or started it
                is_shell = child.cmdline()[-2:-1] == ["-c"]
                stages += (is_shell and child.children()) or [child]
                stages[-1].send_signal(number)
        psutil.wait_procs(stages)
        raise SystemExit(128 + number)

    os.environ[_LEADER] = str(os.getpid())
    signal.signal(signal.SIGTERM, pass_on)


def follow_leader() -> None:
    def watch(leader: int) -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(leader)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os.kill(os.getpid(), signal.SIGTERM)

    if leader := os.environ.get(_LEADER):
        threading.Thread(target=watch, args=(int(leader),), daemon=True).start()
