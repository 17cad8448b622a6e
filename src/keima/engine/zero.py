"""The engine with a Zero network, which passes when its search says so, as it learnt to."""

import time
from collections.abc import Sequence
from typing import Generic

import numpy as np

from keima.engine.clock import Clock
from keima.engine.engine import Engine
from keima.engine.player import RESIGN
from keima.engine.settings import EngineSettings
from keima.engine.thinking import Device, Parts, Thinker
from keima.go import Game
from keima.go.match_state import MatchState, opponent
from keima.go.record import Record
from keima.search.evaluator import S
from keima.search.settings import ZeroSearchSettings
from keima.search.zero import Judge, ZeroSearch, run_together


class ZeroEngine(Engine):
    """Its rollout policy only tells dead stones, when a GUI asks for the score."""

    def __init__(self, parts: Parts, settings: EngineSettings) -> None:
        super().__init__(parts, settings)
        self.thinker = _ZeroThinker(parts, settings)

    def move(
        self, state: MatchState, colour: int, clock: Clock | None = None, capture_dead: bool = False
    ) -> int:
        started = time.monotonic()
        if state.has_just_passed(opponent(colour)) and state.game(colour).outcome() > 0:
            return state.pass_action
        self.thinker.look_at(state, colour)
        self._think(started, *self._allot(state, colour, clock), stops_early_unless=())
        candidates = self.thinker.candidates()
        return RESIGN if self._should_resign(state, candidates) else candidates[0].action


class _ZeroThinker(Thinker):
    def _new_search(self, state: MatchState, root: Record) -> "_GoSearch":
        assert self._parts.judge
        if root.komi != self._parts.value_komi or state.handicap:
            self._warn(state, "it may misjudge the game")
        return _GoSearch(root.replay(), self._parts.judge, self._settings, self._rng)


class TimedSearch(Generic[S]):
    """The search of self-play, with PUCT, behind the interface of the threaded one."""

    def __init__(
        self, root: S, judge: Judge[S], settings: EngineSettings, rng: np.random.Generator
    ) -> None:
        shared = settings.model_dump(include={"exploration", "virtual_loss", "leaves_per_batch"})
        self._search = ZeroSearch(root, ZeroSearchSettings(untried_value="parent", **shared), rng)
        self._judge, self._settings, self._tree = judge, settings, self._search.tree

    @property
    def root(self) -> S:
        return self._search.root

    @property
    def visits(self) -> int:
        return self._tree.visits(0)

    def advance(self, action: int) -> None:
        self._search.advance(action)

    def run(
        self,
        simulations: int,
        seconds: float,
        threads: int = 1,
        devices: Sequence[Device] = (),
        seed: int = 0,
    ) -> None:
        """A full tree is searched no further."""
        deadline, batch = time.monotonic() + seconds, self._settings.leaves_per_batch
        run_together([self._search.prepare()], self._judge)
        for done in range(0, simulations, batch):
            if time.monotonic() >= deadline or self._tree.memory >= self._settings.memory_mb << 20:
                break
            run_together([self._search.deepen(min(batch, simulations - done))], self._judge)

    def root_value(self) -> float:
        return self._tree.root_value()

    def root_moves(self) -> list[tuple[int, float, int, float, list[int]]]:
        actions, priors, visits, values = (array.tolist() for array in self._tree.root_moves())
        return list(zip(actions, priors, visits, values, self._tree.best_lines(), strict=True))


class _GoSearch(TimedSearch[Game]):
    def advance(self, action: int) -> None:
        """An opponent may repeat a position."""
        self._search.root = self.root.after([action], lenient=True)
        self._tree.advance(action)
