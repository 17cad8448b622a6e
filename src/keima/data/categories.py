"""The categories by which games and positions are counted, such as a rank or a range of moves."""

import math
from functools import lru_cache
from typing import NamedTuple

from keima.go.record import Record
from keima.go.sgf_values import first_day, rank_strength, result_kind

_LONGEST_NAME = 100
_RANGES = 8


class Category(NamedTuple):
    """A row label in a table of games, such as the rank "3k" or the month "2016-01".

    Categories sort by `order`, which is the order in which a table lists them.
    """

    order: float
    text: str


UNKNOWN = Category(math.inf, "(not stated)")


def account(name: str) -> Category:
    return Category(0, name[:_LONGEST_NAME]) if name else UNKNOWN


@lru_cache(1_000)
def rank(text: str) -> Category:
    """Return the table category of a player's rank, which `text` may give in any notation.

    The category's label has a standard form, such as `3k`, `6d` or `9p`.
    """
    if (strength := rank_strength(text)) is None:
        return UNKNOWN
    if strength < 1:
        return Category(strength, f"{1 - strength}k")
    return Category(strength, f"{strength}d" if strength < 10 else f"{strength - 9}p")


def move_range(moves: int, size: int) -> Category:
    """Return the range that a number of moves lies in, such as "51 to 100", as a table category.

    A range has 50 moves, or 20 on boards smaller than 13x13.
    """
    width = 20 if size < 13 else 50
    if moves > _RANGES * width:
        return Category(_RANGES * width, f"over {_RANGES * width}")
    below = max(moves - 1, 0) // width * width
    return Category(below, f"{below + 1} to {below + width}")


def handicap(game: Record) -> Category:
    return Category(len(game.black_setup), str(len(game.black_setup)))


def komi(game: Record) -> Category:
    return Category(game.komi, f"{game.komi:g}")


def result(game: Record) -> Category:
    if (kind := result_kind(game.result)) == "unknown":
        return UNKNOWN
    if kind == "draw":
        return Category(1, "Draw")
    return Category(0, f"{'Black' if game.result[0] == 'B' else 'White'} by {kind}")


def month(game: Record) -> Category:
    return Category(0, day[:7]) if (day := first_day(game.date)) else UNKNOWN
