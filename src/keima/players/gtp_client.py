"""An outside engine, as a process that speaks GTP."""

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
    """The engine crashed, hung, or answered what it should not."""


class GtpClient:
    def __init__(self, command: Sequence[str], patience: float = 300) -> None:
        """`patience` is the seconds after which an answer counts as never coming."""
        self._patience, self._unread = patience, b""
        try:
            self._process = subprocess.Popen(
                command,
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

    def ask(self, command: str) -> str:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # reading then finds that it has gone
            self._process.stdin.write(f"{command}\n".encode())
        answer = self._read(command)
        if not answer.startswith("="):
            raise EngineError(f"answered `{command}` with {answer[:80]!r}")
        return answer[1:].strip()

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

    def _read(self, command: str) -> str:
        assert self._process.stdout
        deadline = time.monotonic() + self._patience
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            while b"\n\n" not in (text := self._unread.lstrip()):
                left = deadline - time.monotonic()
                if left <= 0 or len(text) > _LONGEST_ANSWER or not selector.select(left):
                    raise EngineError(f"hung: no answer to `{command}` in {self._patience:g} s")
                if not (more := self._process.stdout.read(65536)):
                    raise EngineError(f"crashed at `{command}`")
                self._unread += more.replace(b"\r", b"")
        answer, _, self._unread = text.partition(b"\n\n")
        return answer.decode(errors="replace")


def gnugo_command(level: int, seed: int) -> list[str]:
    """Without a new seed it repeats its game, and by default it leaves dead stones standing."""
    program = shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")
    if program is None:
        raise KeimaError("GNU Go is not installed. Install the package `gnugo`.")
    rules = ["--chinese-rules", "--positional-superko", "--capture-all-dead", "--never-resign"]
    return [program, "--mode", "gtp", *rules, "--level", str(level), "--seed", str(seed)]
