"""Keima: AlphaGo as a pipeline. The public API is listed in docs/api.md.

Conventions that hold everywhere:

- A value or an outcome is from the point of view of the side to move: +1 is a win, 0 a draw and
  -1 a loss. Any exception says so in its name, as `black_score` does.
- An action is `row * size + column`, counted from the top left corner. Pass is `size * size`.
"""

from keima.base.errors import KeimaError

__all__ = ["KeimaError"]


def __getattr__(name: str) -> str:
    """Look up `__version__` when it is asked for.

    A constant here would rerun every stage at each release, since their code includes this file.
    """
    if name != "__version__":
        raise AttributeError(f"module 'keima' has no attribute {name!r}")
    from importlib import metadata  # slow to import

    return metadata.version("keima")
