"""A TrainJob whose launcher is gone for good must not hold its GPUs.

A terminated launcher may get no time to delete its job. So it keeps changing a file, and the job
stops when the file does. No two clocks are compared.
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
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(interval):
            with suppress(OSError):
                file.write_text(uuid.uuid4().hex)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def stop_without(file: Path, patience: float = 900) -> None:
    """Send this process SIGTERM if the file stays the same for longer than a retry takes."""

    def read() -> str:
        with suppress(OSError):
            return file.read_text()
        return ""

    def listen() -> None:
        last = None
        while (now := read()) != last:
            last = now
            time.sleep(patience)
        note("The launcher has gone. Stopping.")
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=listen, daemon=True).start()
