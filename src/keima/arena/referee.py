"""One game between any two players, judged by the rules and the clock."""

import re
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat

from keima.arena.schedule import ScheduledGame
from keima.base.errors import KeimaError
from keima.base.seeds import stream
from keima.base.settings import BoardSize, Settings
from keima.engine.bot import RESIGN, Bot
from keima.engine.external import GtpBot
from keima.engine.spec import PlayerSpec
from keima.engine.time_control import Clock
from keima.go import BLACK, WHITE
from keima.go.coordinates import to_vertex
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.go.scoring import result_text
from keima.networks.settings import GameName
from keima.players.process import EngineError


class Conditions(Settings):
    game: GameName = "go"
    size: BoardSize
    komi: Annotated[float, Field(ge=-361, le=361)] = 7.5
    seed: NonNegativeInt = 0
    opening_moves: NonNegativeInt = 4
    clock: PositiveFloat | None = None
    """Seconds for each side's whole game."""
    patience: PositiveFloat = 300
    """Seconds after which an external engine counts as hung."""

    def game_seed(self, scheduled: ScheduledGame) -> int:
        return int(stream(self.seed, "arena game", scheduled.number).integers(1, 2**30))


@dataclass(frozen=True)
class Played:
    record: Record
    reason: str = ""
    """For a forfeit."""
    code: str = ""
    """A digest of the code that played it, if known."""


def play_game(
    scheduled: ScheduledGame,
    specs: dict[str, PlayerSpec],
    conditions: Conditions,
    scorer: PlayerSpec | None,
) -> Played:
    """Area scoring with every stone alive, unless an external `scorer` counts."""
    state = MatchState(conditions.size, conditions.komi, "chinese" if scorer else "tromp-taylor")
    for action in scheduled.opening:
        state = state.after(state.to_move, action)
    seed = conditions.game_seed(scheduled)
    with ExitStack() as stack:

        def start(spec: PlayerSpec, offset: int) -> Bot:
            return stack.enter_context(closing(spec.start(seed + offset, conditions.patience)))

        names = {BLACK: scheduled.black, WHITE: scheduled.white}
        players = {colour: start(specs[name], colour) for colour, name in names.items()}
        state, result, reason = _play(state, players, conditions.clock, scorer is None)
        if not result and scorer:
            result = _ask_score(start(scorer, 0), state)
    result = result or result_text(state.game().black_score())
    record = replace(state.record(), result=result, black=scheduled.black, white=scheduled.white)
    return Played(record, reason and f"{names[state.to_move]} {reason}")


def _play(
    state: MatchState, players: dict[int, Bot], seconds: float | None, capture_dead: bool
) -> tuple[MatchState, str, str]:
    """Also return the result, unless it is to be counted, and the reason for a forfeit."""
    clocks = {colour: Clock(seconds) for colour in players} if seconds else {}
    while not (game := state.game()).is_over:
        colour = state.to_move
        loses, clock = "W+" if colour == BLACK else "B+", clocks.get(colour)
        try:
            if isinstance(player := players[colour], GtpBot):
                player.tell(state)  # off the clock, since the first time it waits for the start-up
            started = time.monotonic()
            action = player.move(state, colour, clock, capture_dead)
        except EngineError as error:
            return state, f"{loses}F", str(error)
        if clock:
            clock.main -= time.monotonic() - started
            if clock.main < 0:
                return state, f"{loses}T", ""
        if action == RESIGN:
            return state, f"{loses}R", ""
        if not game.is_legal(action):
            return state, f"{loses}F", f"played the illegal move {to_vertex(action, state.size)!r}"
        state = state.after(colour, action)
    return state, "", ""


def _ask_score(scorer: Bot, state: MatchState) -> str:
    assert isinstance(scorer, GtpBot)
    try:
        result = scorer.final_score(state).upper()
    except EngineError as error:
        raise KeimaError(f"The scorer {error}. The same command resumes.") from None
    if not re.fullmatch(r"0|[BW]\+[\d.]+", result):
        raise KeimaError(f"The scorer gave {result[:40]!r} as a score. Name another.")
    return result
