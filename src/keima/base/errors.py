"""The exception for bad input, and how commands report it."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TERMINATION_LOG = "KEIMA_TERMINATION_LOG"
"""The environment variable that names a file to which a failing command writes its error.

Kubernetes copies that file into the status of the failed pod.
"""
ERROR_PREFIX, BAD_INPUT = "keima: ", 2
"""The start of the line that reports a KeimaError, and the exit status that follows it."""


class KeimaError(Exception):
    """An error in the user's input. Its message is one line that names the cause and the remedy."""


class BoardSizeError(KeimaError, ValueError):
    """Raised if the rules or a network cannot handle a board size, or if a batch mixes sizes."""


def printable(text: str) -> str:
    """Return the text with newlines and other unprintable characters as backslash escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _lack_of_memory(message: str) -> str:
    """Return advice if this message of torch's says that memory ran out, and otherwise ""."""
    if "can't allocate memory" in message:
        return "There is not enough memory. Lower the stage's batch_size, or the network's width."
    if re.search("out of memory|STATUS_ALLOC_FAILED", message):
        return (
            "The GPU is out of memory. If games were being played, lower resources.cores or "
            "--workers, since each worker holds its own networks. In training, lower batch_size."
        )
    return ""


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Report an error that the user can mend in one line on standard error, and exit with status 2.

    Those errors are a KeimaError, an OSError, and running out of memory.
    """
    try:
        yield
        return
    except KeimaError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = (
                "The disk is full. Free some space (try `keima clean`), and run again to resume."
            )
    except MemoryError:
        cause = "There is not enough memory. Lower the sizes or counts that you have raised."
    except RuntimeError as error:
        if not (cause := _lack_of_memory(str(error))):
            raise
    if cause:
        line = ERROR_PREFIX + printable(cause)
        print(line, file=sys.stderr)
        if log := os.environ.get(TERMINATION_LOG):
            with suppress(OSError):
                Path(log).write_text(line, encoding="utf-8")
    sys.exit(BAD_INPUT)
