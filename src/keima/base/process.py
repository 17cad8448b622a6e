"""Set-up of a whole process (telemetry, allocator, signals), and supervision of pipeline stages."""

import atexit
import ctypes
import gc
import getpass
import os
import platform
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from keima.base.errors import one_line_errors

_NO_TELEMETRY = {
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
}
# Thresholds in bytes, keyed by mallopt's parameter number and the equivalent environment variable.
_THRESHOLDS = {(-1, "MALLOC_TRIM_THRESHOLD_"): 512 << 20, (-3, "MALLOC_MMAP_THRESHOLD_"): 32 << 20}
SUPERVISED = "KEIMA_SUPERVISED"
KILLED = 128 + signal.SIGKILL


def turn_off_telemetry() -> None:
    """Turn off the dependencies' telemetry, in this process and its children.

    Call this before importing the dependencies.
    """
    for name, value in _NO_TELEMETRY.items():
        os.environ.setdefault(name, value)


def name_the_user() -> None:
    """Give the user a name if the system knows none, as under `docker run --user`.

    DVC and torch both fail without one.
    """
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["USER"] = f"user-{os.getuid()}"


def keep_freed_memory() -> None:
    """Make glibc keep freed memory for reuse, in this process and its children.

    Otherwise each batch of training data gets fresh pages from the kernel, and their page faults
    take longer than filling the batch.
    """
    if platform.libc_ver()[0] == "glibc":
        for (number, variable), size in _THRESHOLDS.items():
            if variable not in os.environ:
                os.environ[variable] = str(size)
                ctypes.CDLL(None).mallopt(number, size)


def collect_garbage_rarely() -> None:
    """Make the garbage collector run less often, and skip its final collection at exit.

    This saves the three seconds that it would spend on the objects of torch and MLflow.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def exit_on_sigterm() -> None:
    """Make SIGTERM raise SystemExit, so that clean-up code runs.

    That code removes half-written files, and marks the MLflow run as killed.
    """
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def supervise(
    command: Sequence[str], folder: Path, variables: Mapping[str, str] | None = None
) -> tuple[int, int]:
    """Run a command that starts pipeline stages as processes, such as `dvc repro`, in `folder`.

    Return the command's exit status, and the exit status of the last stage that it started.
    `variables` are added to its environment.

    The stages inherit a socket as standard input, and report their status on it. The socket closes
    when this process gets SIGTERM or is killed, and the stages then save their work and stop.
    """
    ours, theirs = socket.socketpair()
    environment = {**os.environ, **(variables or {}), SUPERVISED: "1"}
    received: set[int] = set()

    def stop(number: int, _frame: object) -> None:
        received.add(number)
        if number == signal.SIGTERM:  # Ctrl-C reaches the whole process group by itself
            with suppress(OSError):
                ours.shutdown(socket.SHUT_WR)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        with theirs:
            process = subprocess.Popen(command, cwd=folder, env=environment, stdin=theirs.fileno())
        with ours, process:
            statuses = b"".join(iter(lambda: ours.recv(64), b""))
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise SystemExit(128 + max(received))
    return process.returncode, statuses[-1] if statuses else 0


@contextmanager
def supervised() -> Iterator[None]:
    """Wrap the work of a pipeline stage whose process was started under `supervise`.

    The `with` block's exit status is reported to the supervising process, and the block is stopped
    if that process is terminated. Without a supervisor, this only makes SIGTERM raise SystemExit.
    """
    exit_on_sigterm()
    if SUPERVISED not in os.environ:
        yield
        return

    def watch() -> None:
        with suppress(ConnectionError):
            os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    _report(KILLED)  # this remains the last status if the process dies before it reports again
    status = 1
    try:
        threading.Thread(target=watch, daemon=True).start()
        with one_line_errors():
            yield
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
        raise
    finally:
        _report(status)


def _report(status: int) -> None:
    if status or os.environ.get("RANK", "0") == "0":
        with suppress(OSError):  # the supervisor may have been killed
            os.write(0, bytes([status]))
