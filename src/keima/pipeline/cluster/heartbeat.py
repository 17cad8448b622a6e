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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from keima.base.progress import note


@contextmanager
def beating(file: Path, interval: float = 30) -> Iterator[None]:
    """Rewrite the file every `interval` seconds, for the `with` block."""
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(interval):
            with suppress(OSError):
                file.write_text(uuid.uuid4().hex, encoding="utf-8")

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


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
