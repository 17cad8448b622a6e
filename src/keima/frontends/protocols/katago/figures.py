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

    def root(self) -> dict[str, Any]:
        found = self.found
        return {
            "visits": found.visits,
            **self._outlook(found.value, found.score),
            "weight": found.visits,
        }

    def moves(self, least: int = 0, most: int | None = None) -> list[dict[str, Any]]:
        """Return the fields of each visited move, best first, for at most `most` moves.

        Unvisited moves are added if there would be fewer than `least`.
        """
        visited = sum(move.visits > 0 for move in self.found.moves)
        shown = self.found.moves[: max(visited, least)][:most]
        return [self._move(order, move) for order, move in enumerate(shown)]

    def ownership(self, own: Floats) -> list[float]:
        """Convert ownership from the view of the side to move to the view that `sign` gives."""
        return [round(each, 4) for each in (own * self.sign).tolist()]

    def policy(self, network: Floats) -> list[float]:
        """Return the network's policy, in which each of the search's moves has the search's prior.

        The last entry is pass, and an illegal move has -1.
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
