"""The bot that plays games other than Go by search with a policy-value network.

It never resigns.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keima.games.spec import GameSpec
from keima.networks.evaluator import Evaluator, NetOutput, Seeds
from keima.players.engine.bot import Bot
from keima.players.engine.session import SearchSession
from keima.players.engine.settings import EngineSettings
from keima.players.engine.time_control import NO_LIMITS, Limits
from keima.search.batched import BatchedSearch
from keima.search.interface import Evaluators, MoveInfo


class SearchBot(Bot[Any]):
    def __init__(self, game: GameSpec[Any], network: Evaluator[Any], settings: EngineSettings):
        self._game, self._network, self._settings = game, network, settings
        self.session = SearchSession(settings)

    def move(self, state: Any, colour: int, limits: Limits = NO_LIMITS) -> int:
        started = time.monotonic()
        self.set_position(state, limits.only)
        self.think(limits, started)
        return self.candidates()[0].action

    def set_position(self, state: Any, only: Sequence[int] = ()) -> None:
        self._root = root = state.after([])
        evaluators = Evaluators.of(_narrowed(self._network, root, only) if only else self._network)
        settings, rng = self._settings, self.session.rng
        self.session.set_position(
            object() if only else self._game.record(state, "", "").start,
            tuple(state.actions),
            lambda: BatchedSearch(root, evaluators, settings, rng, memory=settings.memory_mb << 20),
        )

    def think(
        self, limits: Limits, started: float, go_on: Callable[[], bool] = lambda: True
    ) -> None:
        clock = limits.clocks.get(self._root.to_move)
        own = self._settings.time_limit(
            bool(clock) or (limits.sims, limits.seconds) != (None, None)
        )
        asked = math.inf if limits.seconds is None else limits.seconds
        seconds = min(own, asked, clock.allot_evenly() if clock else math.inf)
        self.session.think(started, seconds, seconds, limits.sims, () if clock else None, go_on)

    def candidates(self) -> list[MoveInfo]:
        """Return the candidate moves of the searched position, best first.

        A move that wins at once comes first, even if the search has not visited it.
        """
        moves, win = self.session.candidates(), self._game.winning_action(self._root)
        first = [replace(move, value=1) for move in moves if move.action == win]
        return first + [move for move in moves if move.action != win]


def _narrowed(network: Evaluator[Any], root: Any, only: Sequence[int]) -> Evaluator[Any]:
    """Wrap a network so that its policy at `root` allows only the actions in `only`."""

    def evaluate(states: Sequence[Any], seeds: Seeds | None = None) -> NetOutput:
        output = network(states, seeds)
        if states[0].actions == root.actions:
            output.policy[0, np.setdiff1d(np.arange(output.policy.shape[1]), only)] = -np.inf
        return output

    return evaluate
