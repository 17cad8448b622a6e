"""`keima web`, as a user starts it."""

import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import psutil

from support.commands import free_port, is_listening, started, wait_for


@contextmanager
def serving(*arguments, port=None, cwd=None, **streams):
    port = port or free_port()
    with started(
        "keima", "web", *arguments, f"--port={port}", cwd=cwd, stdout=subprocess.DEVNULL, **streams
    ) as process:
        wait_for(lambda: is_listening(port) or process.poll() is not None)
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", port=port, process=process)


def idles(process):
    return psutil.Process(process.pid).cpu_percent(0.5) < 5
