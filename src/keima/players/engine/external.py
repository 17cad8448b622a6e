"""Bots that run external engines, through GTP for Go, UCI for chess and USI for shogi."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from keima.base.errors import KeimaError
from keima.games.spec import GameSpec
from keima.go import BLACK, WHITE, Game
from keima.go.coordinates import from_vertex, to_vertex
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.players.engine.bot import DECLARE, RESIGN, Bot
from keima.players.engine.process import EngineError, EngineProcess, find_program
from keima.players.engine.time_control import NO_LIMITS, Limits

if TYPE_CHECKING:
    from keima.games.chess_shogi.position import Position

_LETTERS = {BLACK: "B", WHITE: "W"}
CLEANUP = "kgs-genmove_cleanup"
_UCI_SECONDS = 2


class GtpBot(Bot[MatchState]):
    def __init__(self, command: Sequence[str], patience: float = 300) -> None:
        self._process = EngineProcess(command, patience)
        self._told: MatchState | None = None
        self._commands: list[str] | None = None
        self._knows_the_clock = False

    def ask(self, command: str) -> str:
        self._process.send(command)
        if not (answer := self._process.read(b"\n\n")).startswith("="):
            raise EngineError(f"answered `{command}` with {answer[:80]!r}")
        return answer[1:].strip()

    def knows(self, command: str) -> bool:
        if self._commands is None:
            self._commands = self.ask("list_commands").split()
        return command in self._commands

    def move(self, state: MatchState, colour: int, limits: Limits = NO_LIMITS) -> int:
        self.prepare(state)
        clock = limits.clocks.get(colour)
        if clock and self.knows("time_settings") and not self._knows_the_clock:
            self.ask(f"time_settings {int(clock.main)} 0 0")
            self._knows_the_clock = True
        if clock and self.knows("time_left"):
            self.ask(f"time_left {_LETTERS[colour]} {int(clock.main)} 0")
        command = CLEANUP if limits.capture_dead and self.knows(CLEANUP) else "genmove"
        answer = self.ask(f"{command} {_LETTERS[colour]}")
        if answer.lower() == "resign":
            return RESIGN
        with suppress(ValueError):
            action = from_vertex(answer, state.size)
            self._told = state.after(colour, action)
            return action
        raise EngineError(f"played the illegal move {answer[:80]!r}")

    def final_score(self, state: MatchState) -> str:
        self.prepare(state)
        return self.ask("final_score")

    def prepare(self, state: MatchState) -> None:
        """Send the commands that bring the engine's board to this state."""
        told, state = self._told, state.since_last_edit()
        if told is None or state.until(len(told.moves)) != told:
            for command in (f"boardsize {state.size}", "clear_board", f"komi {state.komi:g}"):
                self.ask(command)
            setup = [(BLACK, a) for a in state.black_setup] + [
                (WHITE, a) for a in state.white_setup
            ]
            moves = [*setup, *state.moves]
        else:
            moves = list(state.moves[len(told.moves) :])
        for colour, action in moves:
            self.ask(f"play {_LETTERS[colour]} {to_vertex(action, state.size)}")
        self._told = state

    def close(self) -> None:
        self._process.close()


def gnugo_command(level: int, seed: int | str = "{seed}") -> list[str]:
    """Return the command that starts GNU Go as a GTP engine.

    The command passes a seed, because GNU Go otherwise repeats the same game. The default,
    `{seed}`, is a placeholder that is filled in when the engine starts. The command also makes GNU
    Go capture dead stones, which it does not do by default.
    """
    program = find_program("gnugo", "GNU Go")
    rules = ["--chinese-rules", "--positional-superko", "--capture-all-dead", "--never-resign"]
    return [program, "--mode", "gtp", *rules, "--level", str(level), "--seed", str(seed)]


@dataclass(frozen=True, eq=False)
class GnuGoPlayer:
    """A `Player` that asks GNU Go for its moves, in the pipeline's tournaments.

    It can play only games that began on an empty board.
    """

    command: Sequence[str]

    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> list[int]:
        actions = []
        with closing(GtpBot([word.replace("{seed}", "1") for word in self.command])) as bot:
            try:
                for game, rng in zip(games, rngs, strict=True):
                    bot.prepare(state := MatchState.of(Record.of(game, "", ""), "chinese"))
                    bot.ask(f"set_random_seed {rng.integers(1, 2**31)}")
                    if not game.is_legal(action := bot.move(state, game.to_move)):
                        raise EngineError(f"played the illegal move {to_vertex(action, game.size)}")
                    actions.append(action)
            except EngineError as error:
                remedy = "Change the seed, or leave it out of the players."
                raise KeimaError(f"GNU Go {error}. {remedy}") from None
        return actions


class UciBot(Bot["Position"]):
    def __init__(
        self, command: Sequence[str], game: GameSpec[Any], keys: Mapping[str, str], patience: float
    ) -> None:
        """Start an engine that speaks UCI (chess) or USI (shogi), and create a bot for it.

        `keys` may set the engine's `skill` level, its search `depth` and its `seconds` for each
        move. `patience` is the timeout for each answer, in seconds.
        """
        self._process, self._keys = EngineProcess(command, patience), keys
        self._protocol, self._is_ready = game.protocol, False
        self._told, self._moves = game.new_state(0, 0), list[str]()

    def prepare(self, state: "Position") -> None:
        if self._is_ready:
            return
        self._ask(self._protocol, f"{self._protocol}ok")
        if "skill" in self._keys:
            self._process.send(f"setoption name Skill Level value {self._keys['skill']}")
        self._ask("isready", "readyok")
        self._process.send(f"{self._protocol}newgame")
        self._is_ready = True

    def move(self, state: "Position", colour: int, limits: Limits = NO_LIMITS) -> int:
        """Ask the engine for a move. The game must have begun from the standard start position."""
        self.prepare(state)
        for action in state.actions[self._told.turn :]:
            self._moves.append(self._told.text(action))
            self._told.play(action)
        position = "position startpos"
        if self._moves:
            position += " moves " + " ".join(self._moves)
        self._process.send(position)
        answer = " ".join(self._ask(f"go {self._budget(limits)}", "bestmove")[:1])
        if answer == "resign":
            return RESIGN
        if answer == "win" and state.may_declare():
            return DECLARE
        with suppress(ValueError):
            return state.parse(answer)
        raise EngineError(f"played the illegal move {answer[:80]!r}")

    def close(self) -> None:
        self._process.send("quit")
        self._process.close()

    def _budget(self, limits: Limits) -> str:
        """Return the time and depth limits of a move, as arguments of the protocol's `go` command.

        A USI (shogi) engine gets its time per move as `byoyomi`, since few such engines support
        `movetime`.
        """
        is_usi = self._protocol == "usi"
        words = [f"depth {self._keys['depth']}"] if "depth" in self._keys else []
        if limits.clocks:
            words += [
                f"{n}time {limits.clocks[c].main * 1000:.0f}"
                for n, c in (("b", BLACK), ("w", WHITE))
            ]
            if is_usi:
                words.append("byoyomi 0")
        if "seconds" in self._keys or not words:
            command = "btime 0 wtime 0 byoyomi" if is_usi and not words else "movetime"
            words.append(f"{command} {float(self._keys.get('seconds', _UCI_SECONDS)) * 1000:.0f}")
        return " ".join(words)

    def _ask(self, command: str, first_word: str) -> list[str]:
        """Send a command, and wait for a line of output that starts with `first_word`.

        Return the remaining words of that line.
        """
        self._process.send(command)
        while (words := self._process.read(b"\n").split())[:1] != [first_word]:
            pass
        return words[1:]
