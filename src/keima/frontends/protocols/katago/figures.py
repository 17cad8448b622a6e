"""The results of a search, under KataGo's field names."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from keima.go import legal_moves
from keima.go.coordinates import to_vertex
from keima.networks.evaluator import Floats
from keima.players.analysis.positions import PositionResult
from keima.search.interface import MoveInfo


@dataclass(frozen=True)
class Figures:
    """A converter from the results of one search to the fields of KataGo's responses."""

    found: PositionResult
    deviation: float
    """The standard deviation of the score at the root. It is reported for each move too."""
    sign: int = 1
    """The point of view: 1 for the side to move, or -1 for its opponent."""
    no_result_value: bool = False
    """Whether each move reports its chance of a game with no result, which superko makes 0."""

    def root(self) -> dict[str, Any]:
        found = self.found
        return {
            "visits": found.visits,
            **self._outlook(found.value, found.score),
            "weight": found.visits,
        }

    def moves(self, least: int = 0, most: int | None = None) -> list[dict[str, Any]]:
        """Return a dictionary of KataGo's fields for each move that the search visited, best first.

        Unvisited moves are added if there would be fewer than `least` moves. The list is then cut
        to `most` moves.
        """
        visited = sum(move.visits > 0 for move in self.found.moves)
        shown = self.found.moves[: max(visited, least)][:most]
        return [self._move(order, move) for order, move in enumerate(shown)]

    def ownership(self, own: Floats) -> list[float]:
        """Return the ownership of each point, from the point of view that this object reports.

        `own` has the ownership for the side to move, and is negated if `self.sign` is -1.
        """
        return [round(each, 4) for each in (own * self.sign).tolist()]

    def policy(self, network: Floats) -> list[float]:
        """Return KataGo's `policy` field: a probability for each point, and then one for pass.

        The probabilities are those in `network`, except that each move that the search considered
        gets the prior that the search used for it. An illegal move gets -1.
        """
        policy = np.where(np.append(legal_moves([self.found.game])[0], True), network, -1)
        for move in self.found.moves:
            policy[move.action] = move.prior
        return [_rounded(each) for each in policy.tolist()]

    def _move(self, order: int, move: MoveInfo) -> dict[str, Any]:
        found, size = self.found, self.found.game.size
        value, score = (move.value, move.score) if move.visits else (found.value, found.score)
        bound = self.sign * (value - 2 / math.sqrt(max(move.visits, 1)))  # two standard errors
        return {
            "move": to_vertex(move.action, size),
            "visits": move.visits,
            "edgeVisits": move.visits,
            **self._outlook(value, score),
            **({"noResultValue": 0.0} if self.no_result_value else {}),
            "prior": _rounded(move.prior),
            "lcb": _rounded((1 + bound) / 2),
            "utilityLcb": _rounded(bound),
            "weight": move.visits,
            "order": order,
            "pv": [to_vertex(action, size) for action in move.pv],
        }

    def _outlook(self, value: float, score: float) -> dict[str, float]:
        lead = _rounded(score * self.sign)
        return {
            "utility": _rounded(value * self.sign),
            "winrate": _rounded((1 + value * self.sign) / 2),
            "scoreMean": lead,
            "scoreStdev": _rounded(self.deviation),
            "scoreLead": lead,
            "scoreSelfplay": lead,
        }


def _rounded(figure: float) -> float:
    return round(figure, 6)
