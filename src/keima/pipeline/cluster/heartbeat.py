"""A heartbeat file, so that a TrainJob whose launcher is gone releases its GPUs.

A launcher that is terminated may have no time to delete its job. The launcher therefore rewrites a
file regularly, and the job stops when the file no longer changes. This needs no synchronised
clocks.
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
    """Rewrite the file every `interval` seconds, for the `with` block."""

    def beat() -> None:
        with suppress(OSError):
            file.write_text(uuid.uuid4().hex, encoding="utf-8")

    return at_intervals(beat, interval)


def stop_without(file: Path, patience: float = 900) -> None:
    """Send this process SIGTERM if the file does not change for `patience` seconds."""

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
