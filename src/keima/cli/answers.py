"""The standard output of a command that speaks a protocol."""

import os
import sys
from typing import TextIO


def reserve_output() -> TextIO:
    """From here on, whatever a library prints goes to standard error."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return answers
