"""The result type of the checks that diagnostic commands print, and a function that runs one.

The commands are `keima doctor`, `keima bench --check` and `keima cluster check`.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from keima.base.errors import KeimaError


class Caveat(Exception):  # noqa: N818
    """A warning that a check raises: the run can start, but the user should know about it."""


@dataclass(frozen=True)
class Check:
    """The result of one check, which is printed as one line."""

    name: str
    state: Literal["ok", "warning", "problem"]
    text: str


def run_check(
    name: str, step: Callable[[], str], warnings: tuple[type[Exception], ...] = ()
) -> Check:
    """Run one check, and return its result.

    `step` returns a description of what it found, or raises an exception. A `Caveat`, or an
    exception of a type in `warnings`, is a warning. Any other KeimaError or OSError is a problem.
    """
    try:
        return Check(name, "ok", step())
    except Caveat as caveat:
        return Check(name, "warning", str(caveat))
    except warnings as error:
        return Check(name, "warning", f"Not checked. {error}")
    except (KeimaError, OSError) as error:
        return Check(name, "problem", str(error))


def check_core() -> Check:
    """Check that Keima's compiled C++ extension can be imported.

    A run's settings cannot be read without it, so this must pass before the other checks can run.
    """

    def load() -> str:
        try:
            importlib.import_module("keima._native")
        except ImportError as error:
            raise KeimaError(f"It does not load ({error}). Run `make install`.") from None
        return "compiled from the sources that are installed"

    return run_check("core", load)
