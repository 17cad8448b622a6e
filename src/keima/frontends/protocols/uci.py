"""The Universal Chess Interface (UCI), and its variant for shogi (USI)."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import pairwise, takewhile
from typing import TextIO

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.frontends.protocols.lines import LONGEST_LINE
from keima.games.chess_shogi.position import Position
from keima.games.chess_shogi.spec import CHESS, SHOGI
from keima.go import BLACK, WHITE
from keima.players.engine.search_bot import SearchBot
from keima.players.engine.time_control import Clock, Limits, less_lag
from keima.players.spec import PlayerSpec

_INFO_SECONDS = 0.5
_NO_CAP = 2**31
_MOST_MOVES = 20_000
_SIMS_PER_PLY = 200  # MCTS has no fixed depth, so `go depth` is converted to simulations


class UciServer:
    """A UCI or USI engine. The search runs in its own thread, so that `stop` can interrupt it."""

    def __init__(self, game: str, spec: PlayerSpec, answers: TextIO) -> None:
        rules = CHESS if game == "chess" else SHOGI
        self._kind, self._protocol, self._answers = rules.position, rules.protocol, answers
        spec.check_game(game)
        if spec.command or not isinstance(bot := spec.bot(game=game), SearchBot):
            raise KeimaError(f"{spec.name} is not one of Keima's searches. Name zero or uniform.")
        self._engine, self._has_model = bot, spec.model is not None
        spec.announce()
        self._position: Position | None = _read_position(self._kind, ["startpos"])
        self._thread: threading.Thread | None = None
        self._is_stopped = self._is_waiting = False
        self._output_lock = threading.Lock()
        self._notice = (
            "No model is named, so the search has a uniform evaluator. "
            f"For a trained one, run `keima {self._protocol} zero,from=DIR`."
        )
        if not self._has_model:
            note(self._notice)

    def serve(self, lines: Iterable[str]) -> None:
        commands: dict[str, Callable[[Sequence[str]], None]] = {
            self._protocol: self._identify,
            "isready": lambda _: self._say("readyok"),
            "setoption": lambda _: None,
            "position": self._set_position,
            "go": self._go,
            "ponderhit": self._ponder_hit,
            **dict.fromkeys(("stop", "gameover", "quit"), self._stop),
        }
        try:
            for line in lines:
                words = line.split()
                if len(line.encode()) > LONGEST_LINE:
                    self._say(f"info string A line is longer than {LONGEST_LINE >> 20} MB.")
                    words = ["position"] if words[:1] == ["position"] else []
                name = next((word for word in words if word in commands), None)
                if name:
                    commands[name](words[words.index(name) + 1 :])
                if name == "quit":
                    return
            self._finish()
        finally:
            self._stop()

    def _identify(self, _: Sequence[str]) -> None:
        suffix = "" if self._has_model else " (no network)"
        self._say(f"id name Keima {version('keima')}{suffix}")
        self._say("id author The Keima developers")
        ponder = "Ponder" if self._protocol == "uci" else "USI_Ponder"
        self._say(f"option name {ponder} type check default false")
        self._say(f"{self._protocol}ok")

    def _set_position(self, words: Sequence[str]) -> None:
        """Handle the `position` command.

        If the position is invalid, the next `go` answers with no move (`0000` in UCI, `resign` in
        USI) instead of a move for the previous position.
        """
        self._finish()
        try:
            self._position = _read_position(self._kind, words)
        except ValueError as error:
            self._position = None
            self._say(f"info string Cannot set up the position: {error}.")

    def _go(self, words: Sequence[str]) -> None:
        started = time.monotonic()
        self._finish()
        if self._protocol == "usi" and "mate" in words:
            self._say("checkmate notimplemented")
            return
        self._is_stopped, self._is_waiting = False, "infinite" in words or "ponder" in words
        self._thread = threading.Thread(target=self._answer, args=(words, started))
        self._thread.start()

    def _ponder_hit(self, _: Sequence[str]) -> None:
        self._is_waiting = False

    def _stop(self, _: Sequence[str] = ()) -> None:
        self._is_stopped = True
        if self._thread:
            self._thread.join()

    def _finish(self) -> None:
        """End any current search: stop it if it is infinite or pondering, and else wait for it."""
        if self._thread and not self._is_waiting:
            self._thread.join()
        self._stop()

    def _answer(self, words: Sequence[str], started: float) -> None:
        line = ["0000" if self._protocol == "uci" else "resign"]
        try:
            if self._position and self._position.may_declare():
                line = ["win"]
            elif self._position and self._position.legal_actions:
                line = self._search(self._position, words, started)
            while self._is_waiting and not self._is_stopped:
                time.sleep(0.01)
        finally:  # a GUI waits for ever without a `bestmove`
            self._say(" ponder ".join([f"bestmove {line[0]}", *line[1:2]]))

    def _search(self, position: Position, words: Sequence[str], started: float) -> list[str]:
        limits, due = read_limits(position, words), started + _INFO_SECONDS

        def go_on() -> bool:
            nonlocal due
            if time.monotonic() > due:
                self._report(position, started)
                due = time.monotonic() + _INFO_SECONDS
            return not self._is_stopped

        if not self._has_model:
            self._say(f"info string {self._notice}")
        self._engine.set_position(position, limits.only or _avoiding_impasse(position))
        waited = self._is_waiting
        self._engine.session.ponder(lambda: self._is_waiting and go_on())
        self._engine.think(limits, time.monotonic() if waited else started, go_on)
        return self._report(position, started)

    def _report(self, position: Position, started: float) -> list[str]:
        """Send the GUI an `info` line about the search, and return the principal variation's moves.

        The protocol wants a score in centipawns, so the search's value is sent as an Elo
        difference. For example, 100 means that the side to move expects 64% of the points.
        """
        best, sims = self._engine.candidates()[0], self._engine.session.simulations
        line = [position.after(best.pv[:n]).text(action) for n, action in enumerate(best.pv)]
        value = 0 if math.isnan(best.value) else max(min(best.value, 0.9999), -0.9999)
        score, seconds = 400 * math.log10((1 + value) / (1 - value)), time.monotonic() - started
        self._say(
            f"info depth {len(line)} time {seconds * 1000:.0f} nodes {sims} "
            f"nps {sims / max(seconds, 1e-3):.0f} score cp {round(score)} pv {' '.join(line)}"
        )
        return line

    def _say(self, line: str) -> None:
        with self._output_lock:
            print(line, file=self._answers, flush=True)


def _avoiding_impasse(position: Position) -> list[int]:
    """Return the legal moves that do not end a game of shogi by impasse.

    OpenSpiel, which implements the rules, has an impasse rule that GUIs do not know, so a GUI would
    play on. The list is empty, meaning no restriction, if no legal move ends the game that way.
    """
    actions = [a for a in position.legal_actions if position.after([a]).ending() != "impasse"]
    return actions if actions != position.legal_actions else []


def _read_position(kind: type[Position], words: Sequence[str]) -> Position:
    """Return the position that the arguments of the `position` command describe.

    Raise ValueError if the starting position is invalid or a move is illegal.
    """
    start = list(takewhile("moves".__ne__, words))
    if start != ["startpos"] and (start[:1] not in (["fen"], ["sfen"]) or len(start) < 2):
        raise ValueError("expected startpos, fen or sfen")
    if len(words) > _MOST_MOVES:
        raise ValueError(f"it has more than {_MOST_MOVES:,} moves")
    position = kind(" ".join(start[1:]), move_cap=_NO_CAP)
    for move in words[len(start) + 1 :]:
        position.play(position.parse(move))
    return position


def read_limits(position: Position, words: Sequence[str]) -> Limits:
    """Return the limits on a search that the arguments of the `go` command give.

    Unknown words are ignored, as both UCI and USI require.
    """
    numbers = {}
    for name, word in pairwise(words):
        with suppress(ValueError):
            numbers[name] = min(max(int(word), 0), _NO_CAP)

    clocks = {
        colour: Clock(
            numbers.get(f"{side}time", 0) / 1000,
            numbers.get("byoyomi", 0) / 1000,
            increment=numbers.get(f"{side}inc", 0) / 1000,
            moves_to_go=numbers.get("movestogo"),
        )
        for colour, side in ((BLACK, "b"), (WHITE, "w"))
        if f"{side}time" in numbers or numbers.get("byoyomi")
    }
    counts = [
        numbers[k] * each for k, each in (("nodes", 1), ("depth", _SIMS_PER_PLY)) if k in numbers
    ]
    listed = set(words[words.index("searchmoves") :] if "searchmoves" in words else [])
    return Limits(
        clocks,
        sims=min(counts, default=None),
        seconds=less_lag(numbers["movetime"] / 1000) if "movetime" in numbers else None,
        only=tuple(a for a in position.legal_actions if listed and position.text(a) in listed),
    )
