"""The engine's decisions: how long to think, and whether to play, pass or resign."""

import math
import time
from collections.abc import Callable, Container, Sequence

from keima.engine.bot import RESIGN, Bot
from keima.engine.candidates import MoveInfo, lead
from keima.engine.endgame import ScoreEstimate, estimate_score
from keima.engine.session import LoadedModels, SearchSession
from keima.engine.settings import EngineSettings
from keima.engine.time_control import Clock
from keima.go import sensible_moves
from keima.go.match_state import MatchState, opponent
from keima.go.scoring import Mask

_SLICE_SECONDS = 0.1
_BATCHES_PER_SLICE = 8
_LEAST_VISITS_TO_RESIGN = 50
_HARMLESS_LOSS = 0.1
_THREAT = 0.3


class Engine(Bot):
    def __init__(self, models: LoadedModels, settings: EngineSettings) -> None:
        self.size, self.settings, self.rollout = models.size, settings, models.rollout
        self.session = SearchSession(models, settings)
        self.on_progress: Callable[[], None] = lambda: None
        """Called now and then while it thinks about a move."""
        self._hopeless_turns: set[int] = set()
        self._overrun = 0.0  # of a slice, whose queues are emptied after its time is up

    def move(
        self, state: MatchState, colour: int, clock: Clock | None = None, capture_dead: bool = False
    ) -> int:
        started, game = time.monotonic(), state.game(colour)
        aim, most = self._allot(state, colour, clock)
        answers_pass = state.has_just_passed(opponent(colour))
        if answers_pass and state.rules == "tromp-taylor" and game.outcome() > 0:
            return state.pass_action
        work, shared = None, None
        if answers_pass or (game.stones() > 0).mean() > 0.3:
            # A rollout from a late position takes about 0.5 µs for each point of the board.
            affordable = aim / 4 / (0.5e-6 * state.size**2) if clock else math.inf
            estimate = estimate_score(state, self.rollout, int(max(min(affordable, 200), 16)))
            work = estimate.work_left(colour, capture_dead).ravel() & sensible_moves([game])[0]
            shared = estimate.shared.ravel()
            if answers_pass and (not work.any() or _can_stop(estimate, colour, capture_dead)):
                return state.pass_action
            if not work.any():
                return self._pass_or_defend(state, colour, started, aim)

        self.session.set_position(state, colour)
        doubtful = {state.pass_action, *([] if shared is None else shared.nonzero()[0].tolist())}
        self._think(started, aim, most, stops_early_unless=doubtful)
        candidates = self.session.candidates()
        if self._should_resign(state, candidates):
            return RESIGN
        if shared is not None:
            candidates = _sparing_seki(candidates, shared)
        return _choose(candidates, state.pass_action, work)

    def analyse(self, state: MatchState, colour: int) -> list[MoveInfo]:
        """Spend a move's budget, and decide nothing."""
        self.session.set_position(state, colour)
        self._think(time.monotonic(), *self._allot(state, colour, None))
        return self.session.candidates()

    def ponder(self, state: MatchState, colour: int, go_on: Callable[[], bool]) -> None:
        """Search for as long as `go_on` says."""
        self.session.set_position(state, colour)
        while go_on():
            if not self.session.run(seconds=_SLICE_SECONDS / 2):
                time.sleep(_SLICE_SECONDS)

    def _pass_or_defend(self, state: MatchState, colour: int, started: float, aim: float) -> int:
        """Rollouts miss deep threats, so search what the opponent could do after a pass."""

        def best(now: MatchState, mover: int, until: float) -> MoveInfo:
            self.session.set_position(now, mover)
            self._think(started, until, until)
            return self.session.candidates()[0]

        own = best(state, colour, aim / 2)
        theirs = best(state.after(colour, state.pass_action), opponent(colour), aim)
        return own.action if own.value + theirs.value > _THREAT else state.pass_action

    def _allot(self, state: MatchState, colour: int, clock: Clock | None) -> tuple[float, float]:
        limit = self.settings.time_limit(bool(clock))
        aim, most = clock.allot(state.game(colour)) if clock else (limit, limit)
        return min(aim, limit), min(most, limit)

    def _think(
        self,
        started: float,
        aim: float,
        most: float,
        stops_early_unless: Container[int] | None = None,
    ) -> None:
        """In slices. With no time limit they are cut by simulations, which can be repeated.

        It may stop once its best move is sure, unless that is one for which another may be played.
        """
        left = 2**31 - 1 if self.settings.sims is None else self.settings.sims
        self._overrun /= 2
        while left > 0:
            spent = time.monotonic() - started + self._overrun
            if spent >= most or (spent >= aim and _is_decided(self.session.candidates())):
                return
            if math.isinf(most):
                size = self.settings.leaves_per_batch * _BATCHES_PER_SLICE * self.settings.threads
                done = self.session.run(min(left, size))
            else:
                seconds = min((aim if spent < aim else most) - spent, _SLICE_SECONDS)
                before = time.monotonic()
                done = self.session.run(left, seconds)
                self._overrun = max(self._overrun, time.monotonic() - before - seconds)
                now = time.monotonic()
                still_to_come = done / (now - before) * (started + most - now)
                if stops_early_unless is not None:
                    moves = self.session.candidates()
                    if lead(moves) > still_to_come and moves[0].action not in stops_early_unless:
                        return
            left = left - done if done else 0
            self.on_progress()

    def _should_resign(self, state: MatchState, candidates: Sequence[MoveInfo]) -> bool:
        """Only after two hopeless moves in a row, and not before a handicap could be made up."""
        turn, area = len(state.moves), state.size**2
        self._hopeless_turns &= {turn - 2, turn - 1}
        if (
            turn >= area * (0.25 + 0.03 * state.handicap)
            and sum(each.visits for each in candidates) >= _LEAST_VISITS_TO_RESIGN
            and max(candidates[0].value, self.session.value) < self.settings.resign
        ):
            self._hopeless_turns.add(turn)
            return turn - 2 in self._hopeless_turns
        return False


def _can_stop(estimate: ScoreEstimate, colour: int, capture_dead: bool) -> bool:
    """The opponent has passed: does a pass end the game with a win that will stand?"""
    if estimate.is_far_from_over or estimate.is_disputed or not estimate.wins(colour):
        return False
    count = estimate.count
    return not (capture_dead and (count.dead & (count.stones == opponent(colour))).any())


def _is_decided(candidates: Sequence[MoveInfo]) -> bool:
    """Of the moves that were seriously searched, the most visited has the best value too."""
    best = candidates[0]
    return all(c.value <= best.value for c in candidates[1:] if c.visits > best.visits / 4)


def _sparing_seki(candidates: list[MoveInfo], shared: Mask) -> list[MoveInfo]:
    """In a game that is decided, a search sees no harm in filling a shared liberty."""
    others = [c for c in candidates if c.action == len(shared) or not shared[c.action]]
    return candidates if candidates[0].value > others[0].value + _THREAT else others


def _choose(candidates: Sequence[MoveInfo], pass_action: int, work: Mask | None) -> int:
    """When the result is sure every move looks alike, so prefer one that finishes the game."""
    best = candidates[0]
    stones = [each for each in candidates if each.action != pass_action]
    if work is None:
        return (stones or candidates)[0].action
    useful = [each for each in stones if work[each.action]]
    tried = [each for each in useful if each.visits]
    good = [each for each in tried if each.value >= best.value - _HARMLESS_LOSS]
    if best.action == pass_action:
        choices = good if tried else useful
    elif abs(best.value) > 1 - _HARMLESS_LOSS:
        choices = [each for each in good if each.visits >= best.visits // 20]
    else:
        choices = []
    return (choices or candidates)[0].action
