"""The chance that a stronger engine would confirm a mistake that a small network has found.

Little more than half of the pretrained network's suspected mistakes are real, so a review weighs
the evidence for each by logistic regression. docs/results.md says how the weights were fitted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

_POSITIONS_BEFORE, _POSITIONS_AFTER = 4, 8  # a move, over which the lead's swings are measured
_LASTING_POSITIONS = 6
_LEAST_PRIOR = 1e-6


@dataclass(frozen=True)
class Evidence:
    """The evidence that a move was a mistake. Its leads are in points, for the move's player."""

    best_lead: float
    played_lead: float
    best_prior: float
    played_prior: float
    later_lead: float
    """The mean lead over the next few positions of the game."""
    swing: float
    """The mean change in the lead at the neighbouring moves, which is large in an unclear fight."""
    size: int

    @property
    def lasting_loss(self) -> float:
        """The part of the loss that the game's next moves do not undo."""
        return self.best_lead - max(self.played_lead, self.later_lead)

    def chance_to_hold(self) -> float:
        """Return the chance that a stronger engine finds the best move two points better or more.

        A large lead for either side counts as evidence. While a game stays close, its players are
        often stronger than the network, and their moves are better than it thinks.
        """
        if self.lasting_loss <= 0:
            return 0
        prior_ratio = max(self.best_prior, _LEAST_PRIOR) / max(self.played_prior, _LEAST_PRIOR)
        margin = max(abs(self.best_lead), abs(self.played_lead))
        log_odds = (
            0.667 * math.log(self.lasting_loss)
            + 0.182 * math.log(prior_ratio)
            + 1.819 * math.log(margin + 3)
            - 0.980 * math.log(self.swing + 0.5)
            + 1.105 * math.log(19 / self.size)
            - 5.103
        )
        return 1 / (1 + math.exp(-log_odds))


def later_lead(leads: Sequence[float], turn: int) -> float:
    """Return the mean lead in the positions that follow the move at `turn`."""
    return fmean(leads[turn + 1 : turn + 1 + _LASTING_POSITIONS])


def swing(leads: Sequence[float], turn: int) -> float:
    """Return the mean change in the lead at the moves around `turn`, apart from that move."""
    before = leads[max(turn - _POSITIONS_BEFORE, 0) : turn + 1]
    after = leads[turn + 1 : turn + 1 + _POSITIONS_AFTER]
    return fmean([abs(new - old) for old, new in (*pairwise(before), *pairwise(after))] or [0])
