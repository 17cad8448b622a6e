"""The chance that a stronger engine would confirm a mistake that a small network has found.

About two thirds of the pretrained network's suspected mistakes are real, so a review weighs the
evidence for each by logistic regression. docs/results.md says how the weights were fitted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

_LASTING_POSITIONS = 6
_LEAST_PRIOR = 1e-6


@dataclass(frozen=True)
class Evidence:
    """The evidence that a move was a mistake. Its leads are in points, for the move's player."""

    best_lead: float
    played_lead: float
    """The lead after the played move, which must be lower than `best_lead`."""
    best_prior: float
    played_prior: float
    later_lead: float
    """The mean lead over the next few positions of the game."""
    first_loss: float
    """The loss that the first, shorter searches found."""

    def chance_to_hold(self) -> float:
        """Return the chance that a stronger engine finds the best move two points better or more.

        A loss is doubtful if it shrank in the deeper searches, or if the game's next moves undo it.
        A large lead for either side counts as evidence. While a game stays close, its players are
        often stronger than the network, and their moves are better than it thinks.
        """
        loss = self.best_lead - self.played_lead
        lasting_loss = max(min(loss, self.best_lead - self.later_lead), 0)
        confirmed_share = loss / max(self.first_loss, loss)
        prior_ratio = max(self.best_prior, _LEAST_PRIOR) / max(self.played_prior, _LEAST_PRIOR)
        margin = max(abs(self.best_lead), abs(self.played_lead))
        log_odds = (
            0.710 * math.log(lasting_loss + 1)
            + 2.203 * confirmed_share
            + 0.156 * math.log(prior_ratio)
            + 0.496 * math.log(margin + 3)
            - 3.517
        )
        return 1 / (1 + math.exp(-log_odds))


def later_lead(leads: Sequence[float], turn: int) -> float:
    """Return the mean lead in the positions that follow the move at `turn`."""
    return fmean(leads[turn + 1 : turn + 1 + _LASTING_POSITIONS])
