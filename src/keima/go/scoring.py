"""Counting a finished game, once it is known which stones are dead."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from keima.go import BLACK, EMPTY, WHITE

Rules = Literal["chinese", "japanese", "aga", "tromp-taylor"]
Mask = NDArray[np.bool_]
"""[row, column]"""

_NAMES: dict[str, Rules] = {
    "chinese": "chinese",
    "japanese": "japanese",
    "korean": "japanese",
    "aga": "aga",
    "tromp-taylor": "tromp-taylor",
    "new_zealand": "chinese",
    "nz": "chinese",
}


def rules_named(name: str) -> Rules | None:
    """As SGF files and KGS name them."""
    return _NAMES.get(name.strip().lower())


def handicap_points(rules: Rules, handicap: int) -> int:
    """What White gets under area scoring, for the area that the handicap stones cover."""
    return {"chinese": handicap, "aga": max(handicap - 1, 0)}.get(rules, 0)


def result_text(black_score: float) -> str:
    return "0" if black_score == 0 else f"{'B' if black_score > 0 else 'W'}+{abs(black_score):g}"


def around(mask: Mask) -> Mask:
    """The points of a mask, and those next to them."""
    grown = mask.copy()
    grown[1:] |= mask[:-1]
    grown[:-1] |= mask[1:]
    grown[:, 1:] |= mask[:, :-1]
    grown[:, :-1] |= mask[:, 1:]
    return grown


def spread(seeds: Mask, within: Mask) -> Mask:
    """The points of `within` that are connected through it to a seed, or to a point next to one."""
    reached = around(seeds) & within
    while ((further := around(reached) & within) != reached).any():
        reached = further
    return reached


def regions(mask: Mask) -> Iterator[Mask]:
    left = mask.copy()
    while left.any():
        seed = np.zeros_like(mask)
        seed.flat[left.argmax()] = True
        yield (region := spread(seed, left))
        left &= ~region


@dataclass(frozen=True)
class Count:
    """A board with the status of its stones."""

    stones: NDArray[np.uint8]
    dead: Mask
    seki: Mask
    """Living stones that share liberties with the opponent's."""

    def living(self, colour: int) -> Mask:
        mask: Mask = (self.stones == colour) & ~self.dead
        return mask

    def surrounded(self, colour: int) -> Mask:
        """The vacant points that reach only this colour's living stones."""
        vacant = (self.stones == EMPTY) | self.dead
        other = self.living(BLACK + WHITE - colour)
        return spread(self.living(colour), vacant) & ~spread(other, vacant)

    def territory(self, colour: int, rules: Rules) -> Mask:
        """Under Japanese rules, an eye of a group in seki is no territory."""
        points = self.surrounded(colour)
        return points & ~spread(self.seki, points) if rules == "japanese" else points

    def black_lead(self, rules: Rules, black_played_more: int) -> int:
        """Before komi. `black_played_more` counts all stones ever put down, Black's minus White's.

        A stone that was put down and is not alive is a prisoner.
        """
        black, white = (
            int(self.territory(colour, rules).sum() + self.living(colour).sum())
            for colour in (BLACK, WHITE)
        )
        return black - white - (black_played_more if rules == "japanese" else 0)
