"""The search of AlphaGo Zero and its successors: one network, and no rollouts.

A search is a generator. It yields the positions that it needs evaluated, and is sent the answers,
so `run_batched` can put those of many searches, or of many whole games, in one batch.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from keima._native.search import Channel, Rule, Tree
from keima.search.evaluator import S
from keima.search.settings import ZeroSearchSettings

Result = TypeVar("Result")
Floats = NDArray[np.float32]

Judge = Callable[[Sequence[S], NDArray[np.uint64]], tuple[Floats, Floats]]
"""States, and a seed for each, to [state, action] logits and [state] values.

An action that is not to be searched has a logit of -inf.
"""

SearchCoroutine = Generator[tuple[list[S], NDArray[np.uint64]], tuple[Floats, Floats], Result]

_ROOT, _ANY = 0, -1
_GUMBEL_VISITS = 50  # c_visit


@dataclass(frozen=True, slots=True)
class Finding:
    action: int
    """The move to play, when none is sampled."""
    actions: NDArray[np.int32]
    visits: NDArray[np.int32]
    target: Floats
    """For each of `actions`: the improved policy, for the network to learn."""
    value: float
    """The better of the root's value and the move's."""


class ZeroSearch(Generic[S]):
    """One tree, which follows a game from move to move."""

    def __init__(self, root: S, settings: ZeroSearchSettings, rng: np.random.Generator) -> None:
        self.root, self._settings, self._rng = root, settings, rng
        self.tree = Tree(
            Rule.PUCT,
            settings.exploration,
            mixing=0,
            virtual_loss=settings.virtual_loss,
            exploration_base=settings.exploration_base or 0,
            inherits_value=settings.untried_value == "parent",
        )

    def advance(self, action: int) -> None:
        self.root = self.root.after([action])
        self.tree.advance(action)

    def run(self, simulations: int, explore: bool = False) -> SearchCoroutine[S, Finding]:
        """`explore` adds the noise of self-play. Judging the root counts as no simulation."""
        yield from self.prepare()
        method = self._gumbel if self._settings.method == "gumbel" else self._puct
        return (yield from method(simulations, explore))

    def prepare(self) -> SearchCoroutine[S, None]:
        if not self.tree.is_expanded:
            leaves, _ = self.tree.select_many([_ANY])
            self.tree.settle(leaves, *(yield [self.root], self._rng.bit_generator.random_raw(1)))

    def deepen(self, simulations: int) -> SearchCoroutine[S, None]:
        """By PUCT alone."""
        width = self._settings.leaves_per_batch
        for done in range(0, simulations, width):
            yield from self._simulate([_ANY] * min(width, simulations - done))

    def _puct(self, simulations: int, explore: bool) -> SearchCoroutine[S, Finding]:
        if explore:
            actions, priors, _, _ = self.tree.root_moves()
            noise = self._rng.dirichlet(np.full(len(actions), self._settings.noise_alpha))
            mixed = priors + self._settings.noise_share * (noise - priors)
            self.tree.expand(_ROOT, actions, mixed.clip(0, 1).astype(np.float32))
        yield from self.deepen(simulations)
        actions, priors, visits, values = self.tree.root_moves()
        best = np.lexsort((-priors, -values, -visits))[0]
        target = (visits / visits.sum()).astype(np.float32)
        value = max(self.tree.root_value(), float(values[best]))
        return Finding(int(actions[best]), actions, visits, target, value)

    def _gumbel(self, simulations: int, explore: bool) -> SearchCoroutine[S, Finding]:
        """Danihelka et al. (2022): sample some moves, and find the best by sequential halving."""
        actions, priors, _, _ = self.tree.root_moves()
        logits = np.log(priors + np.float32(1e-30))
        drawn = logits + self._rng.gumbel(size=len(logits)) if explore else logits
        survivors = np.argsort(-drawn, kind="stable")[: min(self._settings.considered, simulations)]
        phases = max(math.ceil(math.log2(len(survivors))), 1)
        left = simulations if len(actions) > 1 else 1
        while left:
            for _ in range(max(simulations // (phases * len(survivors)), 1)):
                yield from self._simulate(wave := survivors[:left].tolist())
                left -= len(wave)
            _, _, visits, values = self.tree.root_moves()
            scale = (_GUMBEL_VISITS + int(visits.max())) * self._settings.value_scale / 2
            order = np.argsort(-(drawn + scale * values)[survivors], kind="stable")
            survivors = survivors[order[: max(len(survivors) // 2, 2)]]

        root_value, best = self.tree.root_value(), survivors[0]
        improved = logits + scale * _completed(values, priors, visits, root_value)
        odds = np.exp(improved - improved.max())
        value = max(root_value, float(values[best]))
        return Finding(int(actions[best]), actions, visits, odds / odds.sum(), value)

    def _simulate(self, moves: list[int]) -> SearchCoroutine[S, None]:
        """One simulation through each of these moves, which are places among the root's."""
        tree, leaves, states = self.tree, [], []
        for leaf, path in zip(*tree.select_many(moves), strict=True):
            if (state := self.root.after(path)).is_over:
                tree.backup(leaf, state.outcome(), Channel.NETWORK)
                tree.release(leaf)
            else:
                leaves.append(leaf)
                states.append(state)
        if states:
            tree.settle(leaves, *(yield states, self._rng.bit_generator.random_raw(len(states))))


def _completed(values: Floats, priors: Floats, visits: NDArray[np.int32], mean: float) -> Floats:
    """An untried move gets a blend of the network's value and the tried moves' values.

    `mean` is over the root's own evaluation and all that came after it.
    """
    tried, count = visits > 0, int(visits.sum())
    known, weights = values[tried], priors[tried].astype(np.float64) + 1e-30
    shift = (count * (weights @ known) / weights.sum() - visits[tried] @ known) / (1 + count)
    return np.where(tried, values, np.float32(mean + shift))


def run_batched(searches: Sequence[SearchCoroutine[S, Result]], judge: Judge[S]) -> list[Result]:
    """Run them all to their ends. The positions that they wait for form one batch."""
    results: dict[int, Result] = {}
    answers: list[tuple[int, tuple[Floats, Floats] | None]] = [
        (n, None) for n in range(len(searches))
    ]
    while answers:
        states: list[S] = []
        seeds, spans = [], []
        for number, answer in answers:
            try:
                asked, own_seeds = searches[number].send(answer)  # type: ignore[arg-type]
            except StopIteration as end:
                results[number] = end.value
                continue
            spans.append((number, slice(len(states), len(states) + len(asked))))
            states += asked
            seeds.append(own_seeds)
        if states:
            logits, values = judge(states, np.concatenate(seeds))
        answers = [(number, (logits[span], values[span])) for number, span in spans]
    return [results[number] for number in range(len(searches))]
