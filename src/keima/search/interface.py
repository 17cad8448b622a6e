"""The Search interface, what a search evaluates its leaves with, and what it finds."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from keima._native.search import Rule, Tree
from keima.games.spec import S
from keima.networks.evaluator import Evaluator, Floats
from keima.search.settings import SearchSettings

ROOT = 0


@dataclass(frozen=True)
class Evaluators(Generic[S]):
    """With both a value and rollouts, a leaf's value is a mix of the two."""

    policy: Evaluator[S] | None
    value: Evaluator[S] | None = None
    rollouts: Evaluator[S] | None = None

    @classmethod
    def of(cls, network: Evaluator[S]) -> Self:
        return cls(network, network)

    @property
    def is_joint(self) -> bool:
        """One network gives both, so each leaf is expanded when it is evaluated, as in Zero."""
        return self.value is not None and self.policy is self.value


@dataclass(frozen=True)
class MoveInfo:
    action: int
    prior: float
    visits: int
    value: float
    """NaN if it was never visited."""
    score: float
    """The mean lead in points, if the evaluator gives scores."""
    pv: list[int]
    """The principal variation, which starts with `action`."""


@dataclass(frozen=True, slots=True)
class SearchResult:
    """The root's moves, in the tree's order."""

    actions: NDArray[np.int32]
    priors: Floats
    visits: NDArray[np.int32]
    values: Floats
    """NaN for a move that was never visited."""
    root_value: float
    best: int
    """The index of the move to play."""
    target: Floats
    """The improved policy, for a network to be trained on."""

    @classmethod
    def of(cls, tree: Tree) -> Self:
        """The best move has the most visits, and the target is in proportion to visits."""
        actions, priors, visits, values = tree.root_moves()
        best = int(np.lexsort((-priors, -values, -visits))[0])
        target = (visits / max(visits.sum(), 1)).astype(np.float32)
        return cls(actions, priors, visits, values, tree.root_value(), best, target)

    @property
    def action(self) -> int:
        return int(self.actions[self.best])

    @property
    def value(self) -> float:
        """The better of the root's value and the best move's, by which self-play resigns."""
        return max(self.root_value, float(self.values[self.best]))

    def moves(self, tree: Tree) -> list[MoveInfo]:
        """The best, and then by visits, value and prior."""
        is_other = np.arange(len(self.actions)) != self.best
        order = np.lexsort((-self.priors, -self.values, -self.visits, is_other)).tolist()
        columns = (each.tolist() for each in (self.actions, self.priors, self.visits, self.values))
        moves = list(map(MoveInfo, *columns, tree.root_scores().tolist(), tree.best_lines()))
        return [moves[index] for index in order]


class Search(Protocol):
    """One tree, which follows a game from move to move."""

    @property
    def tree(self) -> Tree: ...

    def advance(self, action: int) -> None:
        """Play a move at the root, and keep the subtree below it."""

    def run(self, simulations: int, seconds: float) -> None:
        """To the first of the two limits. Evaluating the root counts as no simulation."""

    def stop(self) -> None:
        """Take back any simulations that the last run left in flight."""

    def result(self) -> SearchResult: ...


def tree_options(settings: SearchSettings, rule: Rule) -> dict[str, Any]:
    """As the core takes them."""
    shared = {
        name: getattr(settings, name)
        for name in ("exploration", "mixing", "virtual_loss", "score_weight", "untried_reduction")
    }
    return shared | {
        "rule": rule,
        "exploration_base": settings.exploration_base or 0,
        "inherits_value": settings.untried_value == "parent",
    }
