"""An external GTP engine as a bot."""

from collections.abc import Sequence
from contextlib import suppress

from keima.engine.bot import RESIGN, Bot
from keima.engine.time_control import Clock
from keima.go import BLACK, WHITE
from keima.go.coordinates import from_vertex, to_vertex
from keima.go.match_state import MatchState
from keima.players.gtp_client import GtpClient
from keima.players.process import EngineError

_LETTERS = {BLACK: "B", WHITE: "W"}
_CLEANUP = "kgs-genmove_cleanup"


class GtpBot(Bot):
    def __init__(self, command: Sequence[str], patience: float) -> None:
        self._client = GtpClient(command, patience)
        self._told: MatchState | None = None
        self._commands: list[str] | None = None
        self._knows_the_clock = False

    def knows(self, command: str) -> bool:
        if self._commands is None:
            self._commands = self._client.ask("list_commands").split()
        return command in self._commands

    def move(
        self, state: MatchState, colour: int, clock: Clock | None = None, capture_dead: bool = False
    ) -> int:
        self.tell(state)
        if clock and self.knows("time_settings") and not self._knows_the_clock:
            self._client.ask(f"time_settings {int(clock.main)} 0 0")
            self._knows_the_clock = True
        if clock and self.knows("time_left"):
            self._client.ask(f"time_left {_LETTERS[colour]} {int(clock.main)} 0")
        command = _CLEANUP if capture_dead and self.knows(_CLEANUP) else "genmove"
        answer = self._client.ask(f"{command} {_LETTERS[colour]}")
        if answer.lower() == "resign":
            return RESIGN
        with suppress(ValueError):
            action = from_vertex(answer, state.size)
            self._told = state.after(colour, action)
            return action
        raise EngineError(f"played the illegal move {answer[:80]!r}")

    def final_score(self, state: MatchState) -> str:
        self.tell(state)
        return self._client.ask("final_score")

    def tell(self, state: MatchState) -> None:
        """Bring the engine's board up to this state."""
        told = self._told
        if told is None or state.until(len(told.moves)) != told:
            for command in (f"boardsize {state.size}", "clear_board", f"komi {state.komi:g}"):
                self._client.ask(command)
            setup = [(BLACK, a) for a in state.black_setup] + [
                (WHITE, a) for a in state.white_setup
            ]
            moves = [*setup, *state.moves]
        else:
            moves = list(state.moves[len(told.moves) :])
        for colour, action in moves:
            self._client.ask(f"play {_LETTERS[colour]} {to_vertex(action, state.size)}")
        self._told = state

    def close(self) -> None:
        self._client.close()
