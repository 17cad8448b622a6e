"""Elo ratings, fitted to all games at once.

A player `d` points stronger wins with probability 1 / (1 + 10 ** (-d / 400)), and a draw is half a
win. As in BayesElo, the prior consists of virtual draws: about one for each player, spread over the
opponents that it met. The prior keeps a rating finite even if the player won every game. A rating
is the posterior's mode.

A player's 95% interval measures the uncertainty of its lead over the mean rating of the other
players. It is a profile interval: for each size of that lead, the ratings are fitted again. So the
anchor, the player whose rating is fixed at 0, has an interval too, and an anchor that loses every
game does not widen all the other intervals.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # it imports each submodule on first use, and printing ratings needs none
from numpy.typing import NDArray

from keima.base.errors import KeimaError
from keima.go.record import Record

_ELO_PER_LOGIT = 400 / math.log(10)
_Z95 = 1.959964


@dataclass(frozen=True)
class Estimate:
    """An estimated value and its 95% interval."""

    value: float
    low: float
    high: float

    def figures(self, name: str) -> dict[str, float]:
        """Return the value and its interval as the metrics NAME, NAME_low and NAME_high."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def cross_table(records: Iterable[Record], names: Sequence[str]) -> NDArray[np.float64]:
    """Return a matrix whose entry [i, j] is the points that player i scored against player j."""
    points = np.zeros((len(names), len(names)))
    for record in records:
        black_points = {"B": 1, "W": 0, "0": 0.5}[record.result[0]]  # on time and forfeits too
        black, white = names.index(record.black), names.index(record.white)
        points[black, white] += black_points
        points[white, black] += 1 - black_points
    return points


def win_rate(points: float, games: int) -> Estimate:
    """Return the win rate, `points / games`, with its 95% Wilson interval.

    A win is worth one point, and a draw half a point.
    """
    share, pull = points / games, _Z95**2 / games
    centre = (share + pull / 2) / (1 + pull)
    radius = _Z95 * math.sqrt((share * (1 - share) + pull / 4) / games) / (1 + pull)
    return Estimate(share, max(centre - radius, 0), min(centre + radius, 1))


def expected_score(elo: float) -> float:
    return float(scipy.special.expit(elo / _ELO_PER_LOGIT))


class Posterior:
    """The posterior distribution of the players' Elo ratings, given the results of their games.

    Entry [i, j] of `points` is what player i scored against player j. Every two players must be
    linked by games, either directly or through other players.
    """

    def __init__(self, points: NDArray[np.float64]) -> None:
        met = (points + points.T) > 0
        shares = 1 / met.sum(axis=1)
        self._wins = points + met * (shares[:, None] + shares[None, :]) / 4
        self._mode, self._least = self._most_likely(np.eye(len(points)), np.zeros(len(points)))
        self.elo: NDArray[np.float64] = _ELO_PER_LOGIT * self._mode

    def lead(self, these: Sequence[int], those: Sequence[int]) -> Estimate:
        """Return the mean Elo of the players `these` minus the mean Elo of the players `those`.

        Both are lists of players' indices. The estimate has a 95% interval.
        """
        contrast = np.zeros(len(self._wins))
        contrast[list(these)], contrast[list(those)] = 1 / len(these), -1 / len(those)
        step = contrast / (contrast @ contrast)
        others = np.eye(len(step)) - np.outer(step, contrast)  # the changes that keep the lead

        def reach(direction: int) -> float:
            def excess(distance: float) -> float:
                cost = self._most_likely(others, self._mode + direction * distance * step)[1]
                return cost - self._least - _Z95**2 / 2

            far = 1.0
            while excess(far) < 0:
                far *= 2
            return _ELO_PER_LOGIT * float(scipy.optimize.brentq(excess, 0, far, xtol=1e-4))

        elo = float(contrast @ self.elo)
        return Estimate(elo, elo - reach(-1), elo + reach(1))

    def _most_likely(
        self, changes: NDArray[np.float64], start: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], float]:
        """Return the likeliest ratings of the form `start + changes @ x`, and their cost.

        The ratings are in logits, and the cost is the negative log posterior.
        """

        def cost(guess: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            ratings = start + changes @ guess
            leads = ratings[:, None] - ratings[None, :]
            surprise = self._wins * scipy.special.expit(-leads)
            gradient = surprise.sum(axis=0) - surprise.sum(axis=1)
            return float(-(self._wins * scipy.special.log_expit(leads)).sum()), gradient @ changes

        best = scipy.optimize.minimize(cost, np.zeros(len(start)), jac=True)
        return start + changes @ best.x, best.fun


def fit_ratings(
    points: NDArray[np.float64], anchor: int, names: Sequence[str] = ()
) -> list[Estimate]:
    """Fit Elo ratings to the results of games, and return each player's with its 95% interval.

    Entry [i, j] of `points` is what player i scored against player j. `anchor` is the index of the
    player whose rating is 0. `names` are used only in error messages.
    """
    pools, pool = scipy.sparse.csgraph.connected_components((points + points.T) > 0)
    if pools > 1:
        apart = ", ".join(
            name for name, own in zip(names, pool, strict=False) if own != pool[anchor]
        )
        raise KeimaError(
            f"There is no chain of games from {apart or 'some players'} to the anchor. "
            "Play more pairings."
        )
    posterior, ratings = Posterior(points), []
    for player, elo in enumerate((posterior.elo - posterior.elo[anchor]).tolist()):
        lead = posterior.lead([player], [n for n in range(len(points)) if n != player])
        ratings.append(Estimate(elo, elo + lead.low - lead.value, elo + lead.high - lead.value))
    return ratings


def describe_lead(first: str, second: str, lead: Estimate) -> str:
    """Return a sentence that says how much stronger or weaker `first` is than `second`.

    `lead` is the Elo of `first` minus that of `second`. If its interval includes 0, the sentence
    says that the two cannot be told apart.
    """
    if lead.low <= 0 <= lead.high:
        figures = f"{lead.value:+z,.0f} Elo ({lead.low:+z,.0f} to {lead.high:+z,.0f})"
        return f"{first} cannot be told apart from {second}: {figures}."
    least, most = sorted(map(abs, (lead.low, lead.high)))
    amount = f"{abs(lead.value):,.0f} Elo {'stronger' if lead.value > 0 else 'weaker'}"
    return f"{first} is {amount} than {second} ({least:,.0f} to {most:,.0f})."
