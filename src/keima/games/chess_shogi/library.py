"""The import of OpenSpiel, an optional library that finds the legal moves of chess and shogi."""

from functools import cache
from importlib.util import find_spec
from typing import Any

from keima.base.errors import KeimaError


def check_installed() -> None:
    if not find_spec("pyspiel"):
        raise KeimaError(
            "Chess and shogi need OpenSpiel, which is Keima's extra `chess`. "
            "Install it: pip install 'open-spiel>=2.0.2,<3'"
        )


@cache
def load(name: str) -> tuple[Any, Any]:
    """Return OpenSpiel's game of this name, and the module with that game's helpers."""
    check_installed()
    import pyspiel

    return pyspiel.load_game(name), getattr(pyspiel, name)
