"""The moves that a search has found."""

from collections.abc import Sequence
from dataclasses import dataclass

MOST_VISITS = 2**23  # beyond this, a float's sum of values loses what is added to it


@dataclass(frozen=True)
class MoveInfo:
    action: int
    prior: float
    visits: int
    value: float
    """NaN if it was never tried."""
    pv: list[int]
    """The principal variation, which starts with `action`."""


def best_first(moves: Sequence[tuple[int, float, int, float, list[int]]]) -> list[MoveInfo]:
    """By visits, then by value, then by prior."""
    candidates = [MoveInfo(*move) for move in moves]
    return sorted(candidates, key=lambda m: (-m.visits, -m.value if m.visits else 0, -m.prior))


def lead(candidates: Sequence[MoveInfo]) -> int:
    """The visits by which the first is ahead."""
    return candidates[0].visits - sum(each.visits for each in candidates[1:2])
