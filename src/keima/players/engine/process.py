"""An external engine's subprocess: line-based input and output, with a timeout."""

import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress

from keima.base.errors import KeimaError

_LONGEST_ANSWER = 1 << 20
_MOST_UNREAD = 1 << 23
_LONGEST_MESSAGE = 300
_LONGEST_WAIT = 0.25  # seconds between two looks at the clock


class EngineError(KeimaError):
    """The engine crashed, hung, or gave an invalid answer."""


class EngineProcess:
    def __init__(self, command: Sequence[str], patience: float = 300) -> None:
        """Start the engine. `patience` is the timeout for each answer, in seconds."""
        self._patience, self._unread, self._command = patience, b"", ""
        self.restart_timeout()
        self.last_words = ""
        """The last line of the engine's standard error, once the engine has been closed."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [_which(command[0]) or command[0], *command[1:]],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,  # so that a wrapper script's children can be ended too
            )
        except OSError as error:
            self._log.close()
            raise KeimaError(
                f"Cannot start {command[0]}: {error.strerror}. Check its path."
            ) from None
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        os.set_blocking(self._input.fileno(), False)

    def send(self, command: str, name: str = "") -> None:
        """Send the engine a one-line command.

        If `name` is given, error messages call the command by that name instead of quoting it.
        """
        self._command, unsent = name or command, f"{command}\n".encode()
        self.restart_timeout()
        with suppress(BrokenPipeError):  # `read` then reports the crash
            while unsent := unsent[self._input.write(unsent) or 0 :]:
                self._wait(is_sending=True)

    def restart_timeout(self) -> None:
        self._time_left, self._counted_until = self._patience, time.monotonic()

    def read(self, end: bytes) -> str:
        """Read the engine's output up to the delimiter `end`."""
        while end not in (text := self._unread.lstrip()):
            if len(text) > _LONGEST_ANSWER:
                raise self._hung()
            self._wait(is_sending=False)
        answer, _, self._unread = text.partition(end)
        return answer.decode(errors="replace")

    def close(self) -> None:
        self._input.close()
        self._output.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        if not self._log.closed:
            with self._log as log:
                log.seek(max(log.seek(0, os.SEEK_END) - _LONGEST_MESSAGE, 0))
                self.last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]

    def _wait(self, is_sending: bool) -> None:
        """Wait a moment for the engine to have output or, if `is_sending`, to take more input.

        Any output is buffered, even while sending, because an engine stops reading when its output
        pipe is full.
        """
        with selectors.DefaultSelector() as selector:
            selector.register(self._output, selectors.EVENT_READ)
            if is_sending:
                selector.register(self._input, selectors.EVENT_WRITE)
            ready = selector.select(min(self._time_left, _LONGEST_WAIT))
        self._count_time()
        if self._time_left <= 0 or len(self._unread) > _MOST_UNREAD:
            raise self._hung()
        if any(key.fileobj is self._output for key, _ in ready):
            if not (more := self._output.read(65536)):
                raise EngineError(f"crashed at `{self._command}`")
            self._unread += more.replace(b"\r", b"")

    def _count_time(self) -> None:
        """Subtract the time since the last call from the timeout, apart from any long gap.

        A gap means that this process was suspended, as by Ctrl-Z, which is not the engine's fault.
        """
        now = time.monotonic()
        self._time_left -= min(now - self._counted_until, 2 * _LONGEST_WAIT)
        self._counted_until = now

    def _hung(self) -> EngineError:
        return EngineError(f"hung: no answer to `{self._command}` in {self._patience:g} s")


def find_program(name: str, title: str) -> str:
    if program := _which(name):
        return program
    raise KeimaError(f"{title} is not installed. Install the package `{name}`.")


def _which(name: str) -> str | None:
    """Return a program's path, from the PATH or from /usr/games, which Debian's PATH omits."""
    return shutil.which(name) or shutil.which(name, path="/usr/games")
