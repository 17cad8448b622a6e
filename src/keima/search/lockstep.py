"""The lockstep driver: many trees advance together, so that their leaves share a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from keima._native.search import Channel, Rule, Tree
from keima.search.evaluator import Evaluator, S
from keima.search.settings import SearchSettings

_ROOT = 0


@dataclass(frozen=True)
class SearchResult:
    """The root's moves, best first: by visits, then by value, then by prior."""

    actions: NDArray[np.int32]
    priors: NDArray[np.float32]
    visits: NDArray[np.int32]
    values: NDArray[np.float32]
    """NaN for a move that was never tried."""
    root_value: float

    @property
    def action(self) -> int:
        return int(self.actions[0])


def search(
    roots: Sequence[S],
    evaluator: Evaluator[S],
    settings: SearchSettings,
    rngs: Sequence[np.random.Generator],
    rule: Rule = Rule.PUCT,
) -> list[SearchResult]:
    """Search each unfinished root, with its own random source."""
    if any(root.is_over for root in roots):
        raise ValueError("a finished game cannot be searched")
    searches = [
        _Search(root, Tree(rule, settings.exploration, settings.mixing, settings.virtual_loss), rng)
        for root, rng in zip(roots, rngs, strict=True)
    ]
    # The first wave expands and evaluates the roots, and counts as no simulation.
    whole, rest = divmod(settings.simulations, settings.leaves_per_batch)
    for width in [1, *[settings.leaves_per_batch] * whole, rest]:
        leaves = [each.select() for each in searches for _ in range(width)]
        _evaluate(leaves, evaluator, settings.expansion_threshold)
        for leaf in leaves:
            leaf.search.tree.release(leaf.node)
    return [each.result() for each in searches]


@dataclass
class _Search(Generic[S]):
    root: S
    tree: Tree
    rng: np.random.Generator
    valued: set[int] = field(default_factory=set)
    expanded: set[int] = field(default_factory=set)

    def select(self) -> "_Leaf[S]":
        node, path = self.tree.select()
        return _Leaf(self, node, self.root.after(path))

    def result(self) -> SearchResult:
        actions, priors, visits, values = self.tree.root_moves()
        best = np.lexsort((-priors, -values, -visits))
        return SearchResult(
            actions[best], priors[best], visits[best], values[best], self.tree.root_value()
        )


@dataclass(slots=True)
class _Leaf(Generic[S]):
    search: _Search[S]
    node: int
    state: S

    def backup(self, value: float, channel: Channel) -> None:
        self.search.tree.backup(self.node, value, channel)

    def is_ripe(self, threshold: int) -> bool:
        return self.node == _ROOT or self.search.tree.visits(self.node) >= threshold

    def joins(self, nodes: set[int]) -> bool:
        """Add the leaf to `nodes`, and say whether it is new there."""
        is_new = self.node not in nodes
        nodes.add(self.node)
        return is_new


def _evaluate(leaves: list[_Leaf[S]], evaluator: Evaluator[S], threshold: int) -> None:
    """A leaf is expanded and valued once, and rolled out on every visit."""
    open_leaves = []
    for leaf in leaves:
        if not leaf.state.is_over:
            open_leaves.append(leaf)
            continue
        if evaluator.values or not evaluator.rollouts:
            leaf.backup(leaf.state.outcome(), Channel.NETWORK)
        if evaluator.rollouts:
            leaf.backup(leaf.state.outcome(), Channel.ROLLOUT)

    if ripe := [x for x in open_leaves if x.is_ripe(threshold) and x.joins(x.search.expanded)]:
        for leaf, (actions, priors) in zip(ripe, evaluator.priors(_states(ripe)), strict=True):
            order = leaf.search.rng.permutation(len(actions))  # the tree gives ties to the first
            leaf.search.tree.expand(leaf.node, actions[order], priors[order])

    if evaluator.values and (new := [x for x in open_leaves if x.joins(x.search.valued)]):
        for leaf, value in zip(new, evaluator.values(_states(new)).tolist(), strict=True):
            leaf.backup(value, Channel.NETWORK)

    if evaluator.rollouts and open_leaves:
        seeds = np.array([x.search.rng.bit_generator.random_raw() for x in open_leaves], np.uint64)
        outcomes = evaluator.rollouts(_states(open_leaves), seeds).tolist()
        for leaf, outcome in zip(open_leaves, outcomes, strict=True):
            leaf.backup(outcome, Channel.ROLLOUT)


def _states(leaves: list[_Leaf[S]]) -> list[S]:
    return [leaf.state for leaf in leaves]
