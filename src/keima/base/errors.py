"""The one error that users are shown."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TERMINATION_LOG = "KEIMA_TERMINATION_LOG"
"""Names the file that Kubernetes copies into the status of a failed pod."""


class KeimaError(Exception):
    """A mistake in the input. The message is one line that names the cause and the remedy."""


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """A user's mistake gets one line and status 2."""
    try:
        yield
        return
    except KeimaError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = "The disk is full. Make room (`keima clean` may), and the same command resumes."
    if cause:
        line = f"keima: {printable(cause)}"
        print(line, file=sys.stderr)
        if log := os.environ.get(TERMINATION_LOG):
            with suppress(OSError):
                Path(log).write_text(line, encoding="utf-8")
    sys.exit(2)
