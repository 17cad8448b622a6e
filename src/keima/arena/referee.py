"""The referee, which runs one game between any two bots and enforces the rules and the clock."""

import re
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat

from keima.arena.schedule import ScheduledGame
from keima.base.errors import KeimaError
from keima.base.seeds import stream
from keima.base.settings import BoardSize, Settings
from keima.games import find_game
from keima.games.spec import GameSpec
from keima.go import BLACK, WHITE
from keima.go.handicap import fixed_handicap
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.players.engine.bot import DECLARE, RESIGN, Bot
from keima.players.engine.external import GtpBot
from keima.players.engine.process import EngineError
from keima.players.engine.time_control import Clock, Limits
from keima.players.spec import PlayerSpec


class Conditions(Settings):
    """The conditions under which every game of a match is played."""

    game: str = "go"
    size: BoardSize
    komi: Annotated[float, Field(ge=-361, le=361)] = 7.5
    seed: NonNegativeInt = 0
    opening_moves: NonNegativeInt = 4
    handicap: NonNegativeInt = 0
    """The number of Black's handicap stones, on the star points. Above 0, no opening is played."""
    clock: PositiveFloat | None = None
    """The seconds that each side has for the whole game."""
    patience: PositiveFloat = 300
    """The seconds without an answer after which an external engine counts as hung."""

    def start(self) -> Any:
        if self.handicap:
            return self._with_handicap(Record(self.size, self.komi, ())).replay()
        return find_game(self.game).new_state(self.size, self.komi)

    def record(self, state: Any, black: str = "", white: str = "") -> Record:
        record = find_game(self.game).record(state, black, white)
        return self._with_handicap(record) if self.handicap else record

    def view(self, state: Any, has_scorer: bool) -> Any:
        """Return a copy of the game's state to hand to a bot.

        For Go, the copy is a `MatchState`. It has Chinese rules if an external engine will score
        the game (`has_scorer`), and otherwise Tromp-Taylor rules.
        """
        if self.game != "go":
            return state.after([])
        return MatchState.of(self.record(state), "chinese" if has_scorer else "tromp-taylor")

    def _with_handicap(self, record: Record) -> Record:
        stones = tuple(sorted(fixed_handicap(self.size, self.handicap)))
        return replace(record, black_setup=stones, first=WHITE)

    def game_seed(self, scheduled: ScheduledGame) -> int:
        return int(stream(self.seed, "arena game", scheduled.number).integers(1, 2**30))


@dataclass(frozen=True)
class Played:
    record: Record
    reason: str = ""
    """The reason for a forfeit, or empty if there was none."""


def play_game(
    scheduled: ScheduledGame,
    specs: dict[str, PlayerSpec],
    conditions: Conditions,
    scorer: PlayerSpec | None,
) -> Played:
    """Play one scheduled game to its end.

    A game of Go is scored by area, with every stone on the board counted as alive. If `scorer` is
    given, that external engine scores the game instead.
    """
    game, seed = find_game(conditions.game), conditions.game_seed(scheduled)
    state = conditions.start().after(scheduled.opening)
    with ExitStack() as stack:

        def start(spec: PlayerSpec, offset: int) -> Bot[Any]:
            bot = spec.bot(seed + offset, conditions.patience, conditions.game)
            return stack.enter_context(closing(bot))

        names = {BLACK: scheduled.black, WHITE: scheduled.white}
        bots = {colour: start(specs[name], colour) for colour, name in names.items()}
        letter, reason = _play(game, state, bots, conditions, bool(scorer))
        record = conditions.record(state, scheduled.black, scheduled.white)
        if letter:
            black_wins = (state.to_move == BLACK) == (letter == "D")
            record = replace(record, result=("B+" if black_wins else "W+") + letter)
        elif scorer:
            result = _ask_score(start(scorer, 0), conditions.view(state, True))
            record = replace(record, result=result)
    return Played(record, reason and f"{names[state.to_move]} {reason}")


def _play(
    game: GameSpec[Any], state: Any, bots: dict[int, Bot[Any]], rules: Conditions, has_scorer: bool
) -> tuple[str, str]:
    """Play the game on `state` in place, and return a result letter and the reason for a forfeit.

    The letter says how the side to move ended the game: F for a forfeit, T for time, R for
    resignation or D for a declaration. It is empty if the game ended by the rules.
    """
    clocks = {colour: Clock(rules.clock) for colour in bots} if rules.clock else {}
    while not state.is_over:
        colour, view = state.to_move, rules.view(state, has_scorer)
        try:
            bots[colour].prepare(view)
            started = time.monotonic()
            action = bots[colour].move(view, colour, Limits(clocks, capture_dead=not has_scorer))
        except EngineError as error:
            return "F", str(error)
        if clocks:
            clocks[colour].main -= time.monotonic() - started
            if clocks[colour].main < 0:
                return "T", ""
        if action in (RESIGN, DECLARE):
            return "R" if action == RESIGN else "D", ""
        if action not in game.legal_actions(state):
            return "F", f"played the illegal move {game.notation(state, action)!r}"
        state.play(action)
    return "", ""


def _ask_score(scorer: Bot[Any], state: MatchState) -> str:
    assert isinstance(scorer, GtpBot)
    try:
        result = scorer.final_score(state).upper()
    except EngineError as error:
        raise KeimaError(f"The scorer {error}. The same command resumes.") from None
    if not re.fullmatch(r"0|[BW]\+[\d.]+", result):
        raise KeimaError(f"The scorer gave {result[:40]!r} as a score. Name another.")
    return result
