"""One line of `keima doctor`, `keima bench --check` or `python -m pipelines check`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from keima.base.errors import KeimaError


class Caveat(Exception):  # noqa: N818
    """The run can start, but the user should know this."""


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "warning", "problem"]
    text: str


def run_check(
    name: str, step: Callable[[], str], warnings: tuple[type[Exception], ...] = ()
) -> Check:
    """`step` returns what it found, or raises. Errors of the kinds in `warnings` stop no run."""
    try:
        return Check(name, "ok", step())
    except Caveat as caveat:
        return Check(name, "warning", str(caveat))
    except warnings as error:
        return Check(name, "warning", f"Not checked. {error}")
    except (KeimaError, OSError) as error:
        return Check(name, "problem", str(error))


def check_core() -> Check:
    """Recipes cannot be read without the core, so this comes before all other checks."""

    def load() -> str:
        try:
            importlib.import_module("keima._native")
        except ImportError as error:
            raise KeimaError(f"It does not load ({error}). Run `make install`.") from None
        return "compiled from the sources that are installed"

    return run_check("core", load)
