"""The batched search, which runs many tree searches together and evaluates their leaves at once.

It works for any game. A search is a coroutine: it yields the states that it needs evaluated, and is
sent the outputs. `run_batched` can thus put the states of many searches, or of many whole games, in
one batch.
"""

import math
import time
from collections.abc import Generator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from keima._native.search import Channel, Rule, SequentialHalving, Tree
from keima.games.spec import S
from keima.go import BLACK, Game
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.search.interface import ROOT, Evaluators, SearchResult, tree_options
from keima.search.settings import SearchSettings, ZeroSearchSettings

Result = TypeVar("Result")
SearchCoroutine = Generator[tuple[Evaluator[Any], list[Any], Seeds], NetOutput, Result]

_ANY = -1  # given in place of a root move, it lets the tree select the move


class BatchedSearch(Generic[S]):
    """A Monte Carlo tree search of one position, for any game.

    It can run alone, or `run_batched` can run many and evaluate all their leaves in one batch.
    """

    def __init__(
        self,
        root: S,
        evaluators: Evaluators[S],
        settings: SearchSettings,
        rng: np.random.Generator,
        rule: Rule = Rule.PUCT,
        memory: float = math.inf,
    ) -> None:
        """Create a search of `root`. `run` stops once the tree takes up `memory` bytes."""
        self.root, self.tree = root, Tree(**tree_options(settings, rule))
        self.evaluators, self.settings, self.rng, self.memory = evaluators, settings, rng, memory
        self._halved: SearchResult | None = None

    @property
    def is_full(self) -> bool:
        return self.tree.memory >= self.memory

    def advance(self, action: int) -> None:
        lenient = {"lenient": True, "suicide": True} if isinstance(self.root, Game) else {}
        self.root = self.root.after([action], **lenient)
        self.tree.advance(action)
        self._halved = None

    def run(self, simulations: int, seconds: float = math.inf) -> None:
        """Search until `simulations` are done, `seconds` have passed, or the tree's memory is full.

        With a time limit, the search uses PUCT even if the settings ask for Gumbel search, which
        must plan for a fixed number of simulations and finish them all.
        """
        deadline, batch = time.monotonic() + seconds, self.settings.leaves_per_batch
        run_batched([self._prepare()])
        if self.settings.method == "gumbel" and simulations and math.isinf(seconds):
            (self._halved,) = run_batched([self.search(simulations)])
            return
        for done in range(0, simulations, batch):
            if time.monotonic() >= deadline or self.is_full:
                break
            self._halved = None
            run_batched([self._simulate([_ANY] * min(batch, simulations - done))])

    def stop(self) -> None:
        """Cancel unfinished simulations. This does nothing here, since `run` leaves none."""

    def result(self) -> SearchResult:
        return self._halved or SearchResult.of(self.tree)

    def search(self, simulations: int, explore: bool = False) -> SearchCoroutine[SearchResult]:
        """Return a coroutine that runs a whole search, for `run_batched` to drive.

        With `explore`, random noise is added to the root's priors, as self-play needs.
        """
        yield from self._prepare()
        if self.settings.method == "gumbel":
            return (yield from self._sequential_halving(simulations, explore))
        if explore:
            self._add_dirichlet_noise()
        batch = self.settings.leaves_per_batch
        for done in range(0, simulations, batch):
            yield from self._simulate([_ANY] * min(batch, simulations - done))
        return SearchResult.of(self.tree)

    def step(self, simulations: int, grows: bool = True) -> SearchCoroutine[None]:
        """Run one batch of PUCT simulations as a coroutine, so that searches can take turns.

        The first step on a new tree evaluates only the root. Unless the tree `grows`, later steps
        evaluate its leaves without giving them children.
        """
        if self.tree.is_expanded:
            yield from self._simulate([_ANY] * simulations, grows)
        else:
            yield from self._prepare()

    def _prepare(self) -> SearchCoroutine[None]:
        if not self.tree.is_expanded:
            yield from self._simulate([_ANY])

    def _add_dirichlet_noise(self) -> None:
        settings = self.settings
        assert isinstance(settings, ZeroSearchSettings)
        actions, priors, _, _ = self.tree.root_moves()
        noise = self.rng.dirichlet(np.full(len(actions), settings.noise_alpha))
        mixed = priors + settings.noise_share * (noise - priors)
        self.tree.expand(ROOT, actions, mixed.clip(0, 1).astype(np.float32))

    def _sequential_halving(self, simulations: int, explore: bool) -> SearchCoroutine[SearchResult]:
        tree, settings = self.tree, self.settings
        noise = self.rng.gumbel(size=tree.move_count if explore else 0)
        considered = min(settings.considered, tree.move_count)
        halving = SequentialHalving(tree, noise, simulations, considered, settings.value_scale)
        while (moves := halving.next_round()) and not (self.is_full and tree.visits(ROOT) > 1):
            yield from self._simulate(moves)
        return SearchResult(*tree.root_moves(), tree.root_value(), halving.best, halving.target())

    def _simulate(self, moves: list[int], grows: bool = True) -> SearchCoroutine[None]:
        """Run one simulation through each of `moves`, which are indices into the root's moves."""
        tree, evaluators = self.tree, self.evaluators
        selected, paths = tree.select_many(moves)
        leaves, states = [], []
        for leaf, path in zip(selected, paths, strict=True):
            if (state := self.root.after(path)).is_over and path:
                if evaluators.value or not evaluators.rollouts:
                    tree.backup(leaf, state.outcome(), Channel.NETWORK, _final_score(state))
                if evaluators.rollouts:
                    tree.backup(leaf, state.outcome(), Channel.ROLLOUT)
            else:
                leaves.append(leaf)
                states.append(state)

        if not evaluators.is_joint:
            yield from self._expand(dict(zip(leaves, states, strict=True)) if grows else {})
            yield from self._evaluate(dict(zip(leaves, states, strict=True)))
        elif states and evaluators.policy:
            output = yield evaluators.policy, states, self._seeds(states)
            if grows:
                tree.expand_and_backup(leaves, output.policy, output.value, output.score)
            else:
                scores = output.score if output.score.size else np.zeros(len(leaves))
                for leaf, value, score in zip(leaves, output.value, scores, strict=True):
                    tree.backup(leaf, float(value), Channel.NETWORK, float(score))
        if evaluators.rollouts:
            output = yield evaluators.rollouts, states, self._seeds(states)
            for leaf, outcome in zip(leaves, output.value.tolist(), strict=True):
                tree.backup(leaf, outcome, Channel.ROLLOUT)
        tree.release(selected)

    def _expand(self, leaves: dict[int, S]) -> SearchCoroutine[None]:
        """Give children to those of `leaves` that have had at least `expansion_threshold` visits.

        The root is always expanded. The coroutine asks for a policy evaluation even if no leaf
        qualifies, so that searches that share batches stay in step.
        """
        assert self.evaluators.policy
        threshold = self.settings.expansion_threshold
        ripe = {n: s for n, s in leaves.items() if n == ROOT or self.tree.visits(n) >= threshold}
        output = yield self.evaluators.policy, [*ripe.values()], np.zeros(len(ripe), np.uint64)
        for leaf, logits in zip(ripe, output.policy, strict=True):
            # The actions are shuffled, since the tree breaks ties in favour of the first child.
            actions = self.rng.permutation(np.flatnonzero(logits > -np.inf)).astype(np.int32)
            odds = np.exp(logits[actions] - logits.max())
            self.tree.expand(leaf, actions, odds / odds.sum())

    def _evaluate(self, leaves: dict[int, S]) -> SearchCoroutine[None]:
        """Back up the value network's output for each leaf that it has not evaluated yet."""
        if self.evaluators.value:
            new = {leaf: state for leaf, state in leaves.items() if self.tree.claim(leaf)}
            output = yield self.evaluators.value, [*new.values()], np.zeros(len(new), np.uint64)
            for leaf, value in zip(new, output.value.tolist(), strict=True):
                self.tree.backup(leaf, value, Channel.NETWORK)

    def _seeds(self, states: Sequence[S]) -> Seeds:
        return self.rng.bit_generator.random_raw(len(states))


def _final_score(state: object) -> float:
    if not isinstance(state, Game):
        return 0
    return state.black_score() * (1 if state.to_move == BLACK else -1)


def run_batched(searches: Sequence[SearchCoroutine[Result]]) -> list[Result]:
    """Run several searches together until all have finished, and return their results in order.

    Each search is a coroutine that yields the states that it needs evaluated. All the states that
    are waiting for the same evaluator form one batch.
    """
    results: dict[int, Result] = {}
    answers: list[tuple[int, Any]] = [(number, None) for number in range(len(searches))]
    while answers:
        batches: dict[Evaluator[Any], tuple[list[Any], list[Seeds], list[tuple[int, slice]]]] = {}
        for number, answer in answers:
            try:
                evaluator, asked, own_seeds = searches[number].send(answer)
            except StopIteration as end:
                results[number] = end.value
                continue
            states, seeds, spans = batches.setdefault(evaluator, ([], [], []))
            spans.append((number, slice(len(states), len(states) + len(asked))))
            states += asked
            seeds.append(own_seeds)
        answers = []
        for evaluator, (states, seeds, spans) in batches.items():
            output = evaluator(states, np.concatenate(seeds)) if states else NetOutput()
            answers += [(number, output[span]) for number, span in spans]
    return [results[number] for number in range(len(searches))]
