"""Area and territory scoring of a finished game whose dead stones are known."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from keima.go import BLACK, EMPTY, WHITE

Rules = Literal["chinese", "japanese", "aga", "tromp-taylor", "new-zealand", "ing"]
ALLOW_SUICIDE = ("tromp-taylor", "new-zealand", "ing")
Mask = NDArray[np.bool_]
"""A set of points, as a boolean array of shape [row, column]."""

SGF_NAMES: dict[Rules, str] = {
    "chinese": "Chinese",
    "japanese": "Japanese",
    "aga": "AGA",
    "tromp-taylor": "Tromp-Taylor",
    "new-zealand": "NZ",
    "ing": "GOE",
}
"""The name of each rule set in an SGF file's RU property, as other programs expect it."""

_NAMES: dict[str, Rules] = {
    "chinese|cn": "chinese",
    "japanese|korean|jp": "japanese",
    "aga": "aga",
    "tromptaylor|tt": "tromp-taylor",
    "newzealand|nz|ko.*scorearea.*sui1.*": "new-zealand",  # the last pattern is KataGo's
    "(ing|goe|sst)+": "ing",
}


def rules_named(name: str) -> Rules | None:
    """Return the rule set that `name` means in an SGF file or on the KGS server, or else None."""
    plain = re.sub(r"[\W_]|rules?", "", name[:100].lower())
    return next((rules for names, rules in _NAMES.items() if re.fullmatch(names, plain)), None)


def handicap_points(rules: Rules, handicap: int) -> int:
    """Return White's compensation for the handicap stones under area scoring."""
    return {"chinese": handicap, "ing": handicap, "aga": max(handicap - 1, 0)}.get(rules, 0)


def result_text(black_score: float) -> str:
    return "0" if black_score == 0 else f"{'B' if black_score > 0 else 'W'}+{abs(black_score):g}"


def counted_score(result: str) -> float | None:
    """Return Black's lead in a result such as W+3.5, or None if the game was not counted."""
    found = re.fullmatch(r"([BW])\+(\d+(?:\.\d+)?)", result)
    return float(found[2]) * (1 if found[1] == "B" else -1) if found else None


def around(mask: Mask) -> Mask:
    """Return a mask of the given points and their neighbours."""
    grown = mask.copy()
    grown[1:] |= mask[:-1]
    grown[:-1] |= mask[1:]
    grown[:, 1:] |= mask[:, :-1]
    grown[:, :-1] |= mask[:, 1:]
    return grown


def spread(seeds: Mask, within: Mask) -> Mask:
    """Return the points of `within` that a flood fill reaches from `seeds` and their neighbours."""
    reached = around(seeds) & within
    while ((further := around(reached) & within) != reached).any():
        reached = further
    return reached


def regions(mask: Mask) -> Iterator[Mask]:
    """Yield the connected components of a mask."""
    left = mask.copy()
    while left.any():
        seed = np.zeros_like(mask)
        seed.flat[left.argmax()] = True
        yield (region := spread(seed, left))
        left &= ~region


@dataclass(frozen=True)
class FinalBoard:
    """A board with the life-and-death status of its stones."""

    stones: NDArray[np.uint8]
    dead: Mask
    seki: Mask
    """The stones that live in seki, by sharing liberties with the opponent's stones."""

    @classmethod
    def of(cls, stones: NDArray[np.uint8], dead: Mask, shared: Mask) -> Self:
        """Return the board on which the living stones beside the `shared` liberties are in seki.

        A liberty is no longer shared once the stones of one side around it are dead.
        """
        board = cls(stones, dead, np.zeros_like(dead))
        shared = shared & board.neutral
        seki = spread(shared, board.living(BLACK)) | spread(shared, board.living(WHITE))
        return cls(stones, dead, seki)

    @cached_property
    def neutral(self) -> Mask:
        """A mask of the empty points and dead stones that neither colour has surrounded."""
        owned = self.surrounded(BLACK) | self.surrounded(WHITE)
        mask: Mask = ((self.stones == EMPTY) | self.dead) & ~owned
        return mask

    def living(self, colour: int) -> Mask:
        mask: Mask = (self.stones == colour) & ~self.dead
        return mask

    def surrounded(self, colour: int) -> Mask:
        """Return a mask of the points that this colour's living stones enclose.

        They are the regions of empty points and dead stones that touch no living enemy stone.
        """
        vacant = (self.stones == EMPTY) | self.dead
        other = self.living(BLACK + WHITE - colour)
        return spread(self.living(colour), vacant) & ~spread(other, vacant)

    def territory(self, colour: int, rules: Rules) -> Mask:
        """Return a colour's territory. Japanese rules exclude the eyes of a group in seki."""
        points = self.surrounded(colour)
        return points & ~spread(self.seki, points) if rules == "japanese" else points

    def black_lead(self, rules: Rules, black_played_more: int) -> int:
        """Return Black's score minus White's, before komi.

        `black_played_more` is the number of stones that Black played minus the number that White
        played. Under Japanese rules it is subtracted, which turns an area count into a territory
        count.
        """
        black, white = (
            int(self.territory(colour, rules).sum() + self.living(colour).sum())
            for colour in (BLACK, WHITE)
        )
        return black - white - (black_played_more if rules == "japanese" else 0)
