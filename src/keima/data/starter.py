"""The small set of 9x9 games that comes with Keima, so that it can train without a download.

A Go engine played them, in scripts/starter_games.py.
"""

from pathlib import Path

STARTER_SIZE = 9


def starter_archive() -> Path:
    return next(Path(__file__).parent.glob("starter-9-*.tar.gz"))
