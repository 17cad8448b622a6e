"""How long to think about a move of chess or shogi."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

_LAG = 0.05
_MOVES_TO_COME = 30


@dataclass(frozen=True)
class Limits:
    """What a `go` command asks for. Times are seconds, and the mappings are by colour."""

    sims: int | None = None
    depth: int | None = None
    seconds: float | None = None
    clocks: Mapping[int, float] = field(default_factory=dict)
    increments: Mapping[int, float] = field(default_factory=dict)
    byoyomi: float = 0
    moves_to_go: int | None = None
    only: tuple[int, ...] = ()
    """If there are any, the actions to choose from."""

    def is_on_the_clock(self, colour: int) -> bool:
        return colour in self.clocks or self.byoyomi > 0

    def has_an_end(self, colour: int) -> bool:
        counts = (self.sims, self.depth, self.seconds)
        return counts != (None, None, None) or self.is_on_the_clock(colour)

    def allot(self, colour: int) -> float:
        most = math.inf if self.seconds is None else _less_lag(self.seconds)
        if not self.is_on_the_clock(colour):
            return most
        left = max(self.clocks.get(colour, 0), 0)
        share = left / (self.moves_to_go or _MOVES_TO_COME) + self.increments.get(colour, 0)
        return min(most, _less_lag(min(share, left / 2) + self.byoyomi))


def _less_lag(seconds: float) -> float:
    return max(seconds - _LAG, seconds / 2)
