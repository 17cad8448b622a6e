"""The bot that plays Go by search. It decides how long to think, and when to pass or resign."""

import math
import time
from collections.abc import Callable, Container, Sequence

import numpy as np

from keima.go import sensible_moves
from keima.go.match_state import MatchState, opponent
from keima.go.planes import is_self_atari
from keima.go.scoring import Mask
from keima.players.engine.bot import RESIGN, Bot
from keima.players.engine.endgame import ScoreEstimate, estimate_score
from keima.players.engine.go_session import GoSession
from keima.players.engine.loaded_models import LoadedModels
from keima.players.engine.settings import EngineSettings
from keima.players.engine.time_control import NO_LIMITS, Clock, Limits
from keima.search.interface import MoveInfo, surest_first
from keima.search.restrictions import Avoid

_LEAST_VISITS_TO_RESIGN = 50
_HARMLESS_LOSS = 0.1
_THREAT = 0.3
_FEW_ROLLOUTS, _MANY_ROLLOUTS = 16, 200
_PLAUSIBLE_PASS = 0.01  # a prior. Below it, rollouts change about one move in 500


class GoBot(Bot[MatchState]):
    def __init__(self, models: LoadedModels, settings: EngineSettings) -> None:
        self.size, self.settings, self.rollout = models.size, settings, models.rollout
        self.session, self._passes_by_search = GoSession(models, settings), models.passes_by_search
        self.on_progress: Callable[[], None] = lambda: None
        """A callback that is called periodically while the bot searches for a move."""
        self.avoid: Sequence[Avoid] = ()
        """The moves that the bot's searches must not play."""
        self._hopeless_turns: set[int] = set()

    def prepare(self, state: MatchState) -> None:
        """Start the external engine, if the search uses one, since it takes seconds to load."""
        if self.settings.engine:
            self.session.set_state(state, state.to_move)

    def move(self, state: MatchState, colour: int, limits: Limits = NO_LIMITS) -> int:
        started, game = time.monotonic(), state.game(colour)
        clock, capture_dead = limits.clocks.get(colour), limits.capture_dead
        aim, most = self._allot(state, colour, clock)
        answers_pass = state.has_just_passed(opponent(colour))
        all_alive = self._passes_by_search or state.rules == "tromp-taylor"
        if answers_pass and all_alive and not self.avoid and game.outcome() > 0:
            return state.pass_action
        if self._passes_by_search or self.avoid:
            candidates = self._search(state, colour, started, aim, most, stops_early_unless=())
            is_lost = self._should_resign(state, candidates)
            return RESIGN if is_lost else self._shuffled(candidates)[0].action

        work, shared = None, None
        is_late = np.count_nonzero(game.stones()) > 0.3 * state.size**2
        # A rollout from a late position takes about 0.5 µs for each point of the board.
        affordable = aim / 4 / (0.5e-6 * state.size**2) if clock else math.inf
        rollouts = int(max(min(affordable, _MANY_ROLLOUTS), _FEW_ROLLOUTS))
        if answers_pass or (is_late and self._may_be_finished(state, colour)):
            estimate, work = self._find_work(state, colour, capture_dead, rollouts)
            shared = estimate.shared.ravel()
            if answers_pass and (not work.any() or _can_stop(estimate, colour, capture_dead)):
                return state.pass_action
            if not work.any():
                return self._pass_or_defend(state, colour, started, aim)

        doubtful = {state.pass_action, *([] if shared is None else shared.nonzero()[0].tolist())}
        candidates = self._search(state, colour, started, aim, most, stops_early_unless=doubtful)
        if self._should_resign(state, candidates):
            return RESIGN
        if shared is None and is_late and is_self_atari(game, candidates[0].action):
            shared = self._find_work(state, colour, capture_dead, rollouts)[0].shared.ravel()
        if shared is not None:
            candidates = _sparing_seki(candidates, shared)
        return _choose(self._shuffled(candidates), state.pass_action, work)

    def analyse(self, state: MatchState, colour: int) -> list[MoveInfo]:
        """Search as long as for one move, and return the candidate moves, best first."""
        return self._search(state, colour, time.monotonic(), *self._allot(state, colour, None))

    def ponder(self, state: MatchState, colour: int, go_on: Callable[[], bool]) -> None:
        """Search the position until `go_on` returns False."""
        self.session.set_state(state, colour, self.avoid)
        self.session.ponder(go_on)

    def _may_be_finished(self, state: MatchState, colour: int) -> bool:
        """Return whether rollouts should look for the moves that are still worth playing.

        They cost as much as 40 evaluations, so they are left out while a policy-value network
        finds a pass implausible. If it is wrong, the bot plays one needless stone. That costs
        nothing under area scoring, but a point under Japanese rules, so those always have the look.
        """
        if state.rules == "japanese" or not self.session.models.devices[0].is_joint:
            return True
        self.session.set_state(state, colour)
        actions, priors, _, _ = self.session.tree.root_moves()
        return bool(priors[actions == state.pass_action].sum() > _PLAUSIBLE_PASS)

    def _find_work(
        self, state: MatchState, colour: int, capture_dead: bool, rollouts: int
    ) -> tuple[ScoreEstimate, Mask]:
        """Return the estimated score, and a mask of the moves that might still change it.

        A few rollouts are trusted if they find such a move and no sign of a seki, since at worst
        the bot then plays one needless stone. All of `rollouts` are played if that stone would cost
        a point, or if the opponent has passed and the game may end.
        """
        is_costly = state.rules == "japanese" or state.has_just_passed(opponent(colour))
        sensible = sensible_moves([state.game(colour)])[0]
        for count in [rollouts] if is_costly else [_FEW_ROLLOUTS, rollouts]:
            estimate = estimate_score(state, self.rollout, count)
            work = estimate.work_left(colour, capture_dead).ravel() & sensible
            if work.any() and not estimate.may_have_seki:
                break
        return estimate, work

    def _pass_or_defend(self, state: MatchState, colour: int, started: float, aim: float) -> int:
        """Return the pass action, or the best move if passing would lower the bot's value too much.

        This is for positions in which rollouts find nothing left to play. Rollouts miss deep
        threats, so the bot also searches what the opponent could do after a pass.
        """
        own = self._search(state, colour, started, aim / 2, aim / 2)[0]
        after = state.after(colour, state.pass_action)
        self.session.set_state(after, opponent(colour))
        # Progress is not reported here, since it would describe the opponent's moves.
        self.session.think(started, aim, aim)
        theirs = self.session.candidates()[0]
        return own.action if own.value + theirs.value > _THREAT else state.pass_action

    def _allot(self, state: MatchState, colour: int, clock: Clock | None) -> tuple[float, float]:
        limit = self.settings.time_limit(bool(clock))
        aim, most = clock.allot(state.game(colour)) if clock else (limit, limit)
        return min(aim, limit), min(most, limit)

    def _search(
        self,
        state: MatchState,
        colour: int,
        started: float,
        aim: float,
        most: float,
        stops_early_unless: Container[int] | None = None,
    ) -> list[MoveInfo]:
        def go_on() -> bool:
            self.on_progress()
            return True

        self.session.set_state(state, colour, self.avoid)
        self.session.think(started, aim, most, None, stops_early_unless, go_on)
        return surest_first(self.session.candidates(), self.settings, self.settings.lower_bound)

    def _shuffled(self, candidates: list[MoveInfo]) -> list[MoveInfo]:
        """Return the candidates in a sampled order, or unchanged if the temperature is 0.

        They are sampled by their visit counts, or by their priors if there was no search.
        """
        if not (temperature := self.settings.temperature):
            return candidates
        odds = np.array([c.visits if candidates[0].visits else c.prior for c in candidates]) + 1e-30
        drawn = np.log(odds) + temperature * self.session.rng.gumbel(size=len(odds))
        return [candidates[index] for index in np.argsort(-drawn)]

    def _should_resign(self, state: MatchState, candidates: Sequence[MoveInfo]) -> bool:
        """Return whether to resign, because the game looks lost on two of the bot's turns in a row.

        A game looks lost if its value is below the `resign` setting, after enough visits. The bot
        never resigns in the opening, and plays on for longer with a handicap.
        """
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
    """Return whether the bot can safely end the game by passing after its opponent has passed.

    It can if it leads, the game is nearly over, and few stones have an unsettled status. With
    `capture_dead`, the opponent must also have no dead stones left on the board.
    """
    if estimate.is_far_from_over or estimate.is_disputed or not estimate.wins(colour):
        return False
    board = estimate.board
    return not (capture_dead and (board.dead & (board.stones == opponent(colour))).any())


def _sparing_seki(candidates: list[MoveInfo], shared: Mask) -> list[MoveInfo]:
    """Return the candidate moves without those that fill a shared liberty of a seki.

    Once a game is decided, the search sees no harm in filling such a liberty. The list is returned
    unchanged if its first move fills one and is clearly better than the best move that does not.
    """
    others = [c for c in candidates if c.action == len(shared) or not shared[c.action]]
    return candidates if candidates[0].value > others[0].value + _THREAT else others


def _choose(candidates: Sequence[MoveInfo], pass_action: int, work: Mask | None) -> int:
    """Choose the action to play from `candidates`, which are ordered best first.

    `work` is a mask of the points where a move might still change the score. A good move on such a
    point is preferred if the best candidate is a pass, or if the result is certain, since every
    move then has about the same value. If `work` is None, as it is early in a game, a pass is
    chosen only if there is no other move.
    """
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
