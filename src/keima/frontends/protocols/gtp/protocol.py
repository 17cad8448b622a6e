"""Reading and parsing commands of the Go Text Protocol (GTP), and writing the responses."""

import inspect
import math
import queue
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TextIO

from keima.frontends.protocols.lines import LONGEST_LINE, read_lines
from keima.go import BLACK, WHITE

Handler = Callable[..., str | None]
"""A function that takes a command's arguments as strings and returns the response."""

_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_TOO_LONG = "#"  # no command can have this name


class GtpError(Exception):
    """A failed command. The message is sent as the error response."""


def read_words(line: bytes) -> list[str]:
    """Split a line of GTP input into words, without its comment and control characters.

    For a line that is too long, the words are the command's id number, if any, and a name that no
    command has, so that the line gets an error response.
    """
    text, comment, _ = _CONTROLS.sub("", line.decode(errors="replace")).partition("#")
    words = text.split()
    if len(line) > LONGEST_LINE and not comment:
        return [*filter(str.isdecimal, words[:1]), _TOO_LONG]
    return words


def read_colour(text: str) -> int:
    if text.lower() not in ("b", "black", "w", "white"):
        raise GtpError("syntax error")
    return BLACK if text[0] in "bB" else WHITE


def read_number(text: str, least: float = 0) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)) and least <= number < 2**31:
            return number
    raise GtpError("syntax error")


def read_integer(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise GtpError("syntax error")
    return int(text)


def _refuse_long_line() -> None:
    raise GtpError(f"the line is longer than {LONGEST_LINE >> 20} MB")


def identity(name: str, version: str | None) -> dict[str, Handler]:
    """Return the handlers of the GTP commands `protocol_version`, `name` and `version`, by name.

    They can answer before any model is loaded. If `version` is given, it is reported in place of
    Keima's own version.
    """

    def own_version() -> str:
        from importlib import metadata  # slow to import

        return metadata.version("keima")

    return {
        "protocol_version": lambda: "2",
        "name": lambda: " ".join(name.split()),
        "version": lambda: " ".join((version or own_version()).split()),
    }


class Connection:
    """The connection to a GTP controller, which is the GUI or server that sends the commands.

    A thread reads the commands into a queue, so that a running search can check whether a new
    command has arrived.
    """

    def __init__(self, answers: TextIO) -> None:
        self.received_at = time.monotonic()
        """The `time.monotonic()` at which the current command arrived.

        The engine's game clock has been running at least since then.
        """
        self._answers = answers
        self._lines: queue.Queue[tuple[float, list[str]] | None] = queue.Queue()
        self._id, self._has_begun = "", False

    def listen(self, source: int, early: Mapping[str, Handler] | None = None) -> None:
        """Start a thread that reads commands from the file descriptor `source`.

        `early` has handlers by command name. The thread answers those commands itself, until the
        first command that is not among them arrives. A GUI thus gets answers to its opening
        questions while the engine is still loading.
        """
        threading.Thread(target=self._read, args=(source, early or {}), daemon=True).start()

    def is_quiet(self) -> bool:
        """Return whether no input is waiting."""
        return self._lines.empty()

    def stream(self, line: str | None = None) -> None:
        """Send one line of a response that is sent bit by bit, as those of analysis commands are.

        The first call for a command also sends the `=` that starts its response.
        """
        self._write(("" if self._has_begun else f"={self._id}\n") + (f"{line}\n" if line else ""))
        self._has_begun = True

    def serve(self, table: Mapping[str, Handler], idle: Callable[[], None]) -> None:
        """Answer commands with the handlers in `table`, until `quit` or until either pipe closes.

        `idle` is called after each command, which lets the engine ponder.
        """
        with suppress(BrokenPipeError):
            while line := self._lines.get():
                self.received_at, words = line
                if words and not self.obey(table, words):
                    return
                with suppress(Exception):  # the next search hits the same error and reports it
                    idle()

    def obey(self, table: Mapping[str, Handler], words: list[str]) -> bool:
        """Answer one command with its handler in `table`. Return False if it was `quit`."""
        self._id = words.pop(0) if re.fullmatch("[0-9]+", words[0]) else ""
        name, *arguments = words or [""]
        self._answer(_refuse_long_line if name == _TOO_LONG else table.get(name), arguments)
        return name != "quit" or bool(arguments)

    def _answer(self, handler: Handler | None, arguments: list[str]) -> None:
        self._has_begun = False
        try:
            if handler is None:
                raise GtpError("unknown command")
            try:
                inspect.signature(handler).bind(*arguments)
            except TypeError:
                raise GtpError("syntax error") from None
            sign, text = "=", handler(*arguments) or ""
        except BrokenPipeError:
            raise
        except Exception as error:  # a GUI would wait for ever on an engine that died
            sign, text = "?", " ".join(str(error).split()) or type(error).__name__
        self._write("\n" if self._has_begun else f"{sign}{self._id} {text}\n\n")

    def _write(self, text: str) -> None:
        self._answers.write(text)
        self._answers.flush()

    def _read(self, source: int, early: Mapping[str, Handler]) -> None:
        """Read the input lines into the queue.

        Empty lines are queued too, since any line of input stops a running analysis command.

        This method opens the file descriptor itself, because a thread that blocked in `sys.stdin`
        would hold a lock that Python needs in order to exit.
        """
        with open(source, "rb", closefd=False) as file:
            for words in map(read_words, read_lines(file)):
                if re.sub(r"^[0-9]+ ", "", " ".join(words)) in early:
                    with suppress(BrokenPipeError):
                        self.obey(early, words)
                    continue
                early = {}
                self._lines.put((time.monotonic(), words))
        self._lines.put(None)
