"""A search's findings, by KataGo's names."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from keima.analysis.positions import Findings
from keima.go import legal_moves
from keima.go.coordinates import to_vertex
from keima.networks.evaluator import Floats
from keima.search.interface import MoveInfo


@dataclass(frozen=True)
class Figures:
    found: Findings
    deviation: float
    """Of the score at the root, which stands for each move's too."""
    sign: int = 1
    """-1 turns them to the view of the side that is not to move."""

    def root(self) -> dict[str, Any]:
        found = self.found
        return {
            "visits": found.visits,
            **self._outlook(found.value, found.score),
            "weight": found.visits,
        }

    def moves(self, least: int = 0, most: int | None = None) -> list[dict[str, Any]]:
        """The visited ones, and others up to `least`."""
        visited = sum(move.visits > 0 for move in self.found.moves)
        shown = self.found.moves[: max(visited, least)][:most]
        return [self._move(order, move) for order, move in enumerate(shown)]

    def ownership(self, own: Floats) -> list[float]:
        """From that for the side to move."""
        return [round(each, 4) for each in (own * self.sign).tolist()]

    def policy(self, network: Floats) -> list[float]:
        """The search's priors over the network's. It ends with pass, and -1 is an illegal move."""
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
