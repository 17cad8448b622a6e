"""The conversation with a GUI. A search has a thread of its own, so that `stop` is heard."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from typing import TextIO

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.engine.search_bot import SearchBot
from keima.engine.spec import PlayerSpec
from keima.games.chess_shogi.position import Position
from keima.games.chess_shogi.spec import CHESS, SHOGI
from keima.protocols.uci.reading import read_limits, read_position

_INFO_SECONDS = 0.5


class Session:
    def __init__(self, game: str, spec: PlayerSpec, answers: TextIO) -> None:
        rules = CHESS if game == "chess" else SHOGI
        self._kind, self._protocol, self._answers = rules.position, rules.protocol, answers
        spec.check_game(game)
        if spec.command or not isinstance(bot := spec.start(game=game), SearchBot):
            raise KeimaError(f"{spec.name} is no search of Keima's. Name zero or uniform.")
        self._engine, self._has_model = bot, spec.out is not None
        self._position: Position | None = read_position(self._kind, ["startpos"])
        self._thread: threading.Thread | None = None
        self._is_stopped = self._is_waiting = False
        self._speaking = threading.Lock()
        self._notice = (
            "No model is named, so the search has a uniform evaluator. "
            f"For a trained one, run `keima {self._protocol} zero,from=DIR`."
        )
        if not self._has_model:
            note(self._notice)

    def serve(self, lines: Iterable[str]) -> None:
        commands: dict[str, Callable[[Sequence[str]], None]] = {
            self._protocol: self._introduce,
            "isready": lambda _: self._say("readyok"),
            "setoption": lambda _: None,
            "position": self._set_position,
            "go": self._go,
            "ponderhit": self._ponder_hit,
            **dict.fromkeys(("stop", "gameover", "quit"), self._stop),
        }
        try:
            for words in map(str.split, lines):
                name = next((word for word in words if word in commands), None)
                if name:
                    commands[name](words[words.index(name) + 1 :])
                if name == "quit":
                    return
            self._finish()
        finally:
            self._stop()

    def _introduce(self, _: Sequence[str]) -> None:
        self._say(f"id name Keima {version('keima')}" + " (no network)" * (not self._has_model))
        self._say("id author The Keima developers")
        ponder = "Ponder" if self._protocol == "uci" else "USI_Ponder"
        self._say(f"option name {ponder} type check default false")
        self._say(f"{self._protocol}ok")

    def _set_position(self, words: Sequence[str]) -> None:
        """After a bad one it makes no move, which could only be for another position."""
        self._finish()
        try:
            self._position = read_position(self._kind, words)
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
        """Wait for a search that ends by itself, and stop one that does not."""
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
        finally:  # a GUI waits for ever without one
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
        self._engine.set_position(position, limits.only or _short_of_impasse(position))
        waited = self._is_waiting
        self._engine.session.ponder(lambda: self._is_waiting and go_on())
        self._engine.think(limits, time.monotonic() if waited else started, go_on)
        return self._report(position, started)

    def _report(self, position: Position, started: float) -> list[str]:
        """Return the best line. A score of 100 is an expected result of 64%, as 100 Elo is."""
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
        with self._speaking:
            print(line, file=self._answers, flush=True)


def _short_of_impasse(position: Position) -> list[int]:
    """A GUI plays on where the library's rules end the game. Empty if no move needs avoiding."""
    actions = [a for a in position.legal_actions if position.after([a]).ending() != "impasse"]
    return actions if actions != position.legal_actions else []
