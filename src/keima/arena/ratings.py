"""Elo ratings, fitted to all games at once.

A player `d` points stronger wins with probability 1 / (1 + 10 ** (-d / 400)), and a draw is half a
win. As in BayesElo, the prior is virtual draws: about one for each player, spread over the
opponents that it met. That keeps a clean sweep finite. A rating is the posterior's mode.

A 95% interval is for a player's place among the others: it is the profile of the posterior along
the player's lead over their mean. So the anchor has one too, and an anchor that loses every game
does not blur all the rest.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from keima.base.errors import KeimaError
from keima.go.record import Record

_ELO_PER_LOGIT = 400 / math.log(10)
_Z95 = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


def cross_table(records: Iterable[Record], names: Sequence[str]) -> NDArray[np.float64]:
    """[i, j]: the points that player i took from player j."""
    points = np.zeros((len(names), len(names)))
    for record in records:
        black_points = {"B": 1, "W": 0, "0": 0.5}[record.result[0]]  # on time and forfeits too
        black, white = names.index(record.black), names.index(record.white)
        points[black, white] += black_points
        points[white, black] += 1 - black_points
    return points


def win_rate(points: float, games: int) -> Estimate:
    """With Wilson's interval."""
    share, pull = points / games, _Z95**2 / games
    centre = (share + pull / 2) / (1 + pull)
    radius = _Z95 * math.sqrt((share * (1 - share) + pull / 4) / games) / (1 + pull)
    return Estimate(share, max(centre - radius, 0), min(centre + radius, 1))


def fit_ratings(
    points: NDArray[np.float64], anchor: int, names: Sequence[str] = ()
) -> list[Estimate]:
    """Each player's Elo above the anchor, from a cross table."""
    met = (points + points.T) > 0
    pools, pool = sparse.csgraph.connected_components(met)
    if pools > 1:
        apart = ", ".join(
            name for name, own in zip(names, pool, strict=False) if own != pool[anchor]
        )
        raise KeimaError(
            f"There is no chain of games from {apart or 'some players'} to the anchor. "
            "Play more pairings."
        )
    shares = 1 / met.sum(axis=1)
    wins = points + met * (shares[:, None] + shares[None, :]) / 4

    mode, least = _most_likely(wins, np.zeros(len(wins)))

    def reach(player: int, direction: int) -> float:
        lead = mode[player] - np.delete(mode, player).mean()

        def excess(distance: float) -> float:
            held = (player, lead + direction * distance)
            return _most_likely(wins, mode, held)[1] - least - _Z95**2 / 2

        far = 1.0
        while excess(far) < 0:
            far *= 2
        return _ELO_PER_LOGIT * float(optimize.brentq(excess, 0, far, xtol=1e-4))

    return [
        Estimate(elo, elo - reach(player, -1), elo + reach(player, 1))
        for player, elo in enumerate((_ELO_PER_LOGIT * (mode - mode[anchor])).tolist())
    ]


def _most_likely(
    wins: NDArray[np.float64], start: NDArray[np.float64], held: tuple[int, float] | None = None
) -> tuple[NDArray[np.float64], float]:
    """The likeliest ratings, in logits, and their -log posterior.

    `held` fixes a player's lead over the mean of the others.
    """
    weights, offsets = np.eye(len(wins)), np.zeros(len(wins))
    if held:
        player, offsets[player] = held
        weights[player] = (1 - weights[player]) / (len(wins) - 1)

    def cost(guess: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        ratings = weights @ guess + offsets
        leads = ratings[:, None] - ratings[None, :]
        surprise = wins * special.expit(-leads)
        gradient = surprise.sum(axis=0) - surprise.sum(axis=1)
        return float(-(wins * special.log_expit(leads)).sum()), gradient @ weights

    best = optimize.minimize(cost, start, jac=True)
    return weights @ best.x + offsets, best.fun
