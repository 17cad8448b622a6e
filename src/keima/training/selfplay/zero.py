"""AlphaGo Zero's self-play games."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keima.base.seeds import stream
from keima.data.store import StoredGame
from keima.games.spec import GameSpec
from keima.go import BLACK, Game, sensible_moves
from keima.networks.evaluator import Evaluator
from keima.search.batched import BatchedSearch, SearchCoroutine, run_batched
from keima.search.interface import Evaluators, SearchResult
from keima.search.settings import ZeroSearchSettings
from keima.training.selfplay.resignation import NEVER
from keima.training.selfplay.settings import SelfPlaySettings

_LEAST_SHARE = 5e-4  # smaller shares would make a stored policy target dense, and add nothing

Start = Callable[[np.random.Generator], Any]


@dataclass(frozen=True)
class SelfPlay:
    """The settings of one generation's self-play games, with the method `play` to play them."""

    search: ZeroSearchSettings
    settings: SelfPlaySettings
    seed: int
    generation: int
    threshold: float
    """The value below which a player resigns."""
    needs_owners: bool
    """Whether the network finishes resigned games without search, to label each point's owner."""

    def play(
        self, numbers: range, game: GameSpec[Any], start: Start, network: Evaluator[Any]
    ) -> list[StoredGame]:
        return run_batched([self._game(number, game, start, network) for number in numbers])

    def _game(
        self, number: int, game: GameSpec[Any], start: Start, network: Evaluator[Any]
    ) -> SearchCoroutine[StoredGame]:
        settings, rng = self.settings, stream(self.seed, "self-play", self.generation, number)
        search = BatchedSearch(start(rng), Evaluators.of(network), self.search, rng)
        threshold = self.threshold if settings.may_resign(number) else NEVER
        targets, values, resignation = {}, [], ""
        while not (state := search.root).is_over:
            is_full, turn = rng.random() < settings.full_search_share, len(state.actions)
            budget = self.search.simulations if is_full else settings.fast_simulations
            result = yield from search.search(budget, explore=is_full)
            values.append(result.value)
            if result.value < threshold:
                resignation = "W+R" if state.to_move == BLACK else "B+R"
                break
            if is_full:
                targets[turn] = _stored_target(result, game.masks_illegal_moves)
            search.advance(_sample(result, rng) if turn < settings.sampled_moves else result.action)

        if self.needs_owners:
            state = yield from _finish(state, network, rng)
        record = game.record(state, "self-play", "self-play")
        return StoredGame(
            replace(record, result=resignation or record.result),
            source=f"generation-{self.generation}#{number}",
            split="train",
            train_on=tuple(targets),
            played_out=state.is_over,
            target_actions=tuple(actions for actions, _ in targets.values()),
            target_shares=tuple(shares for _, shares in targets.values()),
            root_values=tuple(values),
        )


def _sample(result: SearchResult, rng: np.random.Generator) -> int:
    """Sample a move in proportion to its visits, which is the paper's temperature of 1."""
    sums = result.visits.cumsum()
    return int(result.actions[sums.searchsorted(rng.integers(sums[-1]), side="right")])


def _stored_target(result: SearchResult, is_whole: bool) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return a search's policy target for storing, as (actions, their probabilities).

    Actions with a tiny probability are dropped, unless `is_whole` is true. A target that keeps
    every action also tells training which moves were legal.
    """
    actions, shares = result.actions, result.target
    if not is_whole:
        kept = shares >= min(_LEAST_SHARE, shares.max())
        actions, shares = actions[kept], shares[kept] / shares[kept].sum()
    return tuple(actions.tolist()), tuple(shares.tolist())


def _finish(
    game: Game, network: Evaluator[Game], rng: np.random.Generator
) -> SearchCoroutine[Game]:
    """Play a game to its end without search, by the network's top move on each turn.

    Moves that fill the mover's own eye are ruled out, and a side passes only if no other move is
    left.
    """
    while not game.is_over:
        action = game.pass_action
        if (sensible := sensible_moves([game])[0]).any():
            output = yield network, [game], rng.bit_generator.random_raw(1)
            action = int(np.where(sensible, output.policy[0, :-1], -np.inf).argmax())
        game = game.after([action])
    return game
