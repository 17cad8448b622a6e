"""The starter games: 9x9 games that an engine played, made by scripts/starter_games.py."""

from pathlib import Path

STARTER_SIZE = 9


def starter_archive() -> Path:
    return next(Path(__file__).parent.glob("starter-9-*.tar.gz"))
