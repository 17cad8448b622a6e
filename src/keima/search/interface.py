"""The `Search` interface, the evaluators that a search uses, and the results that it returns."""

import math
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from keima._native.search import Rule, Tree
from keima.games.spec import S
from keima.networks.evaluator import Evaluator, Floats
from keima.search.settings import SearchSettings

ROOT = 0

_SEARCHED_SHARE = 0.15  # of the most visits
_SCORE_SCALE = 12  # points, as in the tree's score utility


@dataclass(frozen=True)
class Evaluators(Generic[S]):
    """The policy, value and rollout evaluators that a search applies to its leaves.

    With both `value` and `rollouts`, a leaf's value is a mix of the two.
    """

    policy: Evaluator[S] | None
    value: Evaluator[S] | None = None
    rollouts: Evaluator[S] | None = None

    @classmethod
    def of(cls, network: Evaluator[S]) -> Self:
        """Return evaluators that use one network for both the policy and the value."""
        return cls(network, network)

    @property
    def is_joint(self) -> bool:
        """Whether one network gives both the policy and the value.

        If so, each leaf is expanded when it is evaluated, as in AlphaGo Zero.
        """
        return self.value is not None and self.policy is self.value


@dataclass(slots=True)  # not frozen, since that is four times slower to make
class MoveInfo:
    """The search statistics of one move at the root."""

    action: int
    prior: float
    visits: int
    value: float
    """The move's mean value for the side to move, or NaN if it was never visited."""
    score: float
    """The mean lead in points for the side that plays this move, if the network predicts scores."""
    pv: list[int]
    """The principal variation: this move, and then the most visited reply at each turn."""


@dataclass(frozen=True, slots=True)
class SearchResult:
    """The result of searching one position: its candidate moves, their statistics and the best.

    Each array has an entry for each of the root's moves, in the same order, which is not sorted.
    """

    actions: NDArray[np.int32]
    priors: Floats
    visits: NDArray[np.int32]
    values: Floats
    """The mean value of each move, or NaN for a move that was never visited."""
    root_value: float
    best: int
    """The index in `actions` of the move to play."""
    target: Floats
    """The probability that the search gives each move, which is the policy's training target."""

    @classmethod
    def of(cls, tree: Tree) -> Self:
        """Return a tree's result, with the most visited move as the best.

        The training target is proportional to the visit counts.
        """
        actions, priors, visits, values = tree.root_moves()
        best = int(np.lexsort((-priors, -values, -visits))[0])
        target = (visits / max(visits.sum(), 1)).astype(np.float32)
        return cls(actions, priors, visits, values, tree.root_value(), best, target)

    @property
    def action(self) -> int:
        return int(self.actions[self.best])

    @property
    def value(self) -> float:
        """The position's value for the side to move: the higher of the root's and the best move's.

        A player in self-play resigns if it is low.
        """
        return max(self.root_value, float(self.values[self.best]))

    def moves(self, tree: Tree) -> list[MoveInfo]:
        """Return the root's moves: the best first, then the rest by visits, value and prior."""
        is_other = np.arange(len(self.actions)) != self.best
        order = np.lexsort((-self.priors, -self.values, -self.visits, is_other)).tolist()
        columns = (each.tolist() for each in (self.actions, self.priors, self.visits, self.values))
        moves = list(map(MoveInfo, *columns, tree.root_scores().tolist(), tree.best_lines()))
        return [moves[index] for index in order]


class Search(Protocol):
    """A search whose tree is reused from one move of a game to the next."""

    @property
    def tree(self) -> Tree: ...

    def advance(self, action: int) -> None:
        """Play a move at the root, and keep the subtree below it."""

    def run(self, simulations: int, seconds: float) -> None:
        """Search until `simulations` more simulations are done, or `seconds` have passed.

        The first evaluation of the root does not count as a simulation.
        """

    def stop(self) -> None:
        """Cancel any simulations that the last `run` started and did not finish."""

    def result(self) -> SearchResult: ...


def surest_first(moves: list[MoveInfo], settings: SearchSettings, margin: float) -> list[MoveInfo]:
    """Return `moves` with one moved to the front: the one whose value has the highest lower bound.

    A move's bound is its value minus `margin` over the square root of its visits. Leela Zero and
    KataGo choose their moves this way, because in a short search the visit counts follow the
    priors, and lag behind what the search has found.
    """
    most_visited = moves[0]
    if not (margin and most_visited.visits) or settings.method == "gumbel":
        return moves

    def bound(move: MoveInfo) -> float:
        gain = settings.score_weight * (move.score - most_visited.score) / _SCORE_SCALE
        return move.value + gain - margin / math.sqrt(move.visits)

    searched = [move for move in moves if move.visits >= _SEARCHED_SHARE * most_visited.visits]
    surest = max(searched, key=bound)
    return [surest, *(move for move in moves if move is not surest)]


def tree_options(settings: SearchSettings, rule: Rule) -> dict[str, Any]:
    """Return the search settings as keyword arguments for the native `Tree`."""
    shared = {
        name: getattr(settings, name)
        for name in ("exploration", "mixing", "virtual_loss", "score_weight", "untried_reduction")
    }
    return shared | {
        "rule": rule,
        "exploration_base": settings.exploration_base or 0,
        "inherits_value": settings.untried_value == "parent",
    }
