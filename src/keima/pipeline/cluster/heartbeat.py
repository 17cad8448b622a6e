"""A heartbeat file, by which an abandoned training job on a cluster stops and releases its GPUs.

A Kubeflow TrainJob is created by a pipeline task, its launcher, which may be terminated with no
time to delete the job. The launcher therefore rewrites a file regularly, and the job stops when the
file no longer changes. This needs no synchronised clocks.
"""

import os
import signal
import threading
import time
import uuid
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from keima.base.progress import note
from keima.base.workers import at_intervals


def beating(file: Path, interval: float = 30) -> AbstractContextManager[None]:
    """Return a context in which a thread writes new text to `file` every `interval` seconds.

    Another process can watch the file to see that this one is still alive.
    """

    def beat() -> None:
        with suppress(OSError):
            file.write_text(uuid.uuid4().hex, encoding="utf-8")

    return at_intervals(beat, interval)


def stop_without(file: Path, patience: float = 900) -> None:
    """Send this process SIGTERM if `file` ever stays unchanged for `patience` seconds.

    The call returns at once, and a background thread watches the file.
    """

    def read() -> str:
        with suppress(OSError):
            return file.read_text(encoding="utf-8")
        return ""

    def listen() -> None:
        last = None
        while (now := read()) != last:
            last = now
            time.sleep(patience)
        note("The launcher's heartbeat has stopped. Stopping.")
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=listen, daemon=True).start()
