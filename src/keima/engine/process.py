"""An external engine's subprocess: line-based input and output, with a timeout."""

import os
import selectors
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from keima.base.errors import KeimaError

_LONGEST_ANSWER = 1 << 20


class EngineError(KeimaError):
    """The engine crashed, hung, or gave an invalid answer."""


class EngineProcess:
    def __init__(self, command: Sequence[str], patience: float = 300) -> None:
        """`patience` is the timeout for each answer, in seconds."""
        self._patience, self._unread, self._command, self._deadline = patience, b"", "", 0.0
        try:
            self._process = subprocess.Popen(
                [_which(command[0]) or command[0], *command[1:]],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # so that a wrapper script's children can be ended too
            )
        except OSError as error:
            raise KeimaError(
                f"Cannot start {command[0]}: {error.strerror}. Check its path."
            ) from None

    def send(self, command: str) -> None:
        assert self._process.stdin
        self._command, self._deadline = command, time.monotonic() + self._patience
        with suppress(BrokenPipeError):  # `read` then reports the crash
            self._process.stdin.write(f"{command}\n".encode())

    def read(self, end: bytes) -> str:
        """Read the engine's output up to the delimiter `end`."""
        assert self._process.stdout
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            while end not in (text := self._unread.lstrip()):
                left = self._deadline - time.monotonic()
                if left <= 0 or len(text) > _LONGEST_ANSWER or not selector.select(left):
                    raise EngineError(
                        f"hung: no answer to `{self._command}` in {self._patience:g} s"
                    )
                if not (more := self._process.stdout.read(65536)):
                    raise EngineError(f"crashed at `{self._command}`")
                self._unread += more.replace(b"\r", b"")
        answer, _, self._unread = text.partition(end)
        return answer.decode(errors="replace")

    def close(self) -> None:
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.close()
        self._process.stdout.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


def find_program(name: str, title: str) -> str:
    if program := _which(name):
        return program
    raise KeimaError(f"{title} is not installed. Install the package `{name}`.")


def _which(name: str) -> str | None:
    """Also look in /usr/games, which Debian leaves off the PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/games")
