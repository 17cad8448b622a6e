"""The engine with a Zero network, which passes when its search says so, as it learnt to."""

import time

from keima.engine.bot import RESIGN
from keima.engine.engine import Engine
from keima.engine.session import LoadedModels, SearchSession
from keima.engine.settings import EngineSettings
from keima.engine.time_control import Clock
from keima.engine.timed_search import TimedSearch
from keima.go import Game
from keima.go.match_state import MatchState, opponent
from keima.go.record import Record


class ZeroEngine(Engine):
    """Its rollout policy only tells dead stones, when a GUI asks for the score."""

    def __init__(self, models: LoadedModels, settings: EngineSettings) -> None:
        super().__init__(models, settings)
        self.session = _ZeroSession(models, settings)

    def move(
        self, state: MatchState, colour: int, clock: Clock | None = None, capture_dead: bool = False
    ) -> int:
        started = time.monotonic()
        if state.has_just_passed(opponent(colour)) and state.game(colour).outcome() > 0:
            return state.pass_action
        self.session.set_position(state, colour)
        self._think(started, *self._allot(state, colour, clock), stops_early_unless=())
        candidates = self.session.candidates()
        return RESIGN if self._should_resign(state, candidates) else candidates[0].action


class _ZeroSession(SearchSession):
    def _new_search(self, state: MatchState, root: Record) -> "_GoSearch":
        assert self._models.judge
        if root.komi != self._models.value_komi or state.handicap:
            self._warn(state, "it may misjudge the game")
        return _GoSearch(root.replay(), self._models.judge, self._settings, self._rng)


class _GoSearch(TimedSearch[Game]):
    def advance(self, action: int) -> None:
        """An opponent may repeat a position."""
        self._search.root = self.root.after([action], lenient=True)
        self._tree.advance(action)
