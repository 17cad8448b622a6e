"""Players that search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from keima._native.search import Rule
from keima.games.spec import GameSpec
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.players.player import G
from keima.search.batched import BatchedSearch, SearchCoroutine, run_batched
from keima.search.interface import Evaluators, surest_first
from keima.search.settings import SearchSettings


@dataclass(frozen=True, eq=False)
class SearchPlayer(Generic[G]):
    """A player that searches each position, without exploration noise, and plays the best move.

    If a move wins at once, it plays that move without searching.
    """

    game: GameSpec[G]
    evaluators: Evaluators[G]
    settings: SearchSettings
    rule: Rule = Rule.PUCT
    lower_bound: float = 0
    """If above 0, the best move is the one with the highest value - lower_bound / sqrt(visits)."""

    def choose(self, games: Sequence[G], rngs: Sequence[np.random.Generator]) -> list[int]:
        return run_batched([self._move(state, rng) for state, rng in zip(games, rngs, strict=True)])

    def _move(self, state: G, rng: np.random.Generator) -> SearchCoroutine[int]:
        if state.is_over:
            raise ValueError("a finished game cannot be searched")
        if (action := self.game.winning_action(state)) is not None:
            return action
        search = BatchedSearch(state, self.evaluators, self.settings, rng, self.rule)
        result = yield from search.search(self.settings.simulations)
        if not self.lower_bound:
            return result.action
        return surest_first(result.moves(search.tree), self.settings, self.lower_bound)[0].action


def uniform_evaluator(game: GameSpec[Any]) -> Evaluator[Any]:
    """Return an Evaluator that gives every state the value 0, and all legal moves equal priors.

    Tiny differences between the logits break ties.
    """

    def evaluate(states: Sequence[Any], seeds: Seeds | None = None) -> NetOutput:
        legal = game.legal_mask(states, game.size or states[0].size)
        rows, actions = legal.nonzero()
        odd = np.uint64(1) if seeds is None else seeds[rows] | 1
        logits = np.full(legal.shape, -np.inf, np.float32)
        logits[legal] = (odd * (actions.astype(np.uint64) + 1) ** 3 >> 54) * 1e-6
        return NetOutput(logits, np.zeros(len(states), np.float32))

    return evaluate
