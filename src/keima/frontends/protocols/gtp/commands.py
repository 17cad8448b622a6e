"""The GTP commands, with the extensions of KGS, Leela Zero and KataGo."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from keima.base.errors import KeimaError, printable
from keima.base.files import atomic_write
from keima.base.progress import note
from keima.frontends.protocols.gtp.analysis import Request, katago_line, leela_line, raw_network
from keima.frontends.protocols.gtp.protocol import (
    Connection,
    GtpError,
    Handler,
    read_colour,
    read_integer,
    read_number,
)
from keima.frontends.protocols.gtp.timekeeping import Timekeeper
from keima.frontends.protocols.katago.rules import KataGoRules
from keima.go import BLACK, EMPTY, MAX_SIZE, MIN_SIZE, WHITE
from keima.go.coordinates import draw_board, from_vertex, to_vertex
from keima.go.game_file import load_game
from keima.go.handicap import fixed_handicap, free_handicap
from keima.go.match_state import MatchState
from keima.go.scoring import SGF_NAMES, Rules, regions, result_text, rules_named
from keima.go.sgf import write_sgf
from keima.go.sgf_syntax import MOST_MOVES
from keima.go.symmetry import SYMMETRIES
from keima.players.engine.bot import RESIGN
from keima.players.engine.endgame import ScoreEstimate, estimate_score
from keima.players.engine.go_bot import GoBot
from keima.players.engine.time_control import Limits
from keima.players.spec import PlayerSpec

Formatter = Callable[[GoBot, MatchState, Request], str]


class Commands:
    """The state of a GTP session, with a method for each command.

    The attribute `table` maps each command's name to its handler.
    """

    def __init__(
        self, spec: PlayerSpec, channel: Connection, rules: Rules, identity: Mapping[str, Handler]
    ) -> None:
        """Load the player. `identity` has the handlers for the engine's name and version."""
        self._spec, self._channel, self._time = spec, channel, Timekeeper()
        self._bot = spec.bot()
        spec.announce()
        self._state = MatchState(self._bot.size or spec.size or MAX_SIZE, rules=rules)
        self._bot.prepare(self._state)
        self._ponder_on: MatchState | None = None
        self.table: dict[str, Handler] = {
            **identity,
            "known_command": lambda name: str(name in self.table).lower(),
            "list_commands": lambda: "\n".join(self.table),
            "quit": lambda: None,
            "boardsize": self.boardsize,
            "clear_board": self.clear_board,
            "komi": self.komi,
            "fixed_handicap": self.fixed_handicap,
            "place_free_handicap": self.place_free_handicap,
            "set_free_handicap": self.set_free_handicap,
            "play": self.play,
            "genmove": lambda colour: self._generate(read_colour(colour)),
            "reg_genmove": self.reg_genmove,
            "undo": self.undo,
            "loadsgf": self.loadsgf,
            "showboard": lambda: "\n" + draw_board(self._state.game()),
            "final_score": lambda: result_text(self._estimate().black_score),
            "final_status_list": self.final_status_list,
            "time_settings": self._time.time_settings,
            "time_left": self._time.time_left,
            "kgs-time_settings": self._time.kgs_time_settings,
            "kgs-genmove_cleanup": lambda colour: self._generate(read_colour(colour), True),
            "kgs-rules": self.kgs_rules,
            "kgs-game_over": self.kgs_game_over,
            "kata-set-rules": self.kata_set_rules,
            "kata-get-rules": self.kata_get_rules,
            "printsgf": self.printsgf,
        }
        if self._engine:
            for prefix, line in (("lz", leela_line), ("kata", katago_line)):
                self.table[f"{prefix}-analyze"] = partial(self.analyze, line)
                self.table[f"{prefix}-genmove_analyze"] = partial(self.genmove_analyze, line)
            self.table["kata-raw-nn"] = self.kata_raw_nn

    @property
    def _engine(self) -> GoBot | None:
        return self._bot if isinstance(self._bot, GoBot) else None

    def close(self) -> None:
        self._bot.close()

    def idle(self) -> None:
        """Search on the opponent's time, until the next command arrives.

        This does nothing unless pondering is on and the engine made the last move.
        """
        state, engine = self._state, self._engine
        if engine and engine.settings.ponder and state is self._ponder_on and not state.is_over:
            engine.ponder(state, state.to_move, self._channel.is_quiet)

    def boardsize(self, size: str) -> None:
        side = read_integer(size)
        try:
            self._load_models(side)
        except KeimaError as error:
            note(str(error))
            raise GtpError("unacceptable size") from None
        self._state = replace(self._state, size=side)
        self.clear_board()

    def clear_board(self) -> None:
        self._state = self._state.cleared()
        self._time.restart()

    def komi(self, komi: str) -> None:
        self._state = replace(self._state, komi=read_number(komi, least=-(2**31)))

    def kgs_rules(self, name: str) -> None:
        if not (rules := rules_named(name)):
            raise GtpError("unknown rules")
        self._state = replace(self._state, rules=rules)

    def kgs_game_over(self) -> None:
        self._ponder_on = None

    def fixed_handicap(self, count: str) -> str:
        try:
            return self._set_handicap(fixed_handicap(self._state.size, read_integer(count)))
        except ValueError:
            raise GtpError("invalid number of stones") from None

    def place_free_handicap(self, count: str) -> str:
        size = self._state.size
        if not 2 <= read_integer(count) < size * size:
            raise GtpError("invalid number of stones")
        # GTP lets an engine place fewer than it is offered.
        return self._set_handicap(free_handicap(size, min(int(count), size * size // 4)))

    def set_free_handicap(self, *vertices: str) -> None:
        self._set_handicap([self._action(vertex) for vertex in vertices])

    def play(self, colour: str, vertex: str) -> None:
        side = read_colour(colour)
        if vertex.lower() == "resign":
            self._ponder_on = None
            return
        if len(self._state.moves) >= MOST_MOVES:  # each move replays those before it
            raise GtpError(f"illegal move: a game has {MOST_MOVES:,} at most")
        try:
            self._state = self._state.after(side, self._action(vertex))
        except ValueError:
            raise GtpError("illegal move") from None

    def reg_genmove(self, colour: str) -> str:
        return self._vertex(self._bot.move(self._state, read_colour(colour)))

    def undo(self) -> None:
        if not self._state.moves:
            raise GtpError("cannot undo")
        self._state = self._state.until(-1)

    def loadsgf(self, file: str, before_move: str | None = None) -> str:
        moves = None if before_move is None else max(read_integer(before_move) - 1, 0)
        try:
            state, _ = load_game(Path(os.fsdecode(file.encode())), self._state.rules)
            self._load_models(state.size)
        except (OSError, ValueError, KeimaError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise GtpError(f"cannot load file: {printable(reason)}") from None
        self._state = state if moves is None else state.until(moves)
        later = state.moves[len(self._state.moves) :]
        return "black" if (later[0][0] if later else state.to_move) == BLACK else "white"

    def final_status_list(self, status: str) -> str:
        if status not in ("alive", "seki", "dead"):
            raise GtpError("syntax error")
        board = self._estimate().board
        masks = {"dead": board.dead, "seki": board.seki, "alive": ~(board.dead | board.seki)}
        chains = (
            c for side in (BLACK, WHITE) for c in regions(masks[status] & (board.stones == side))
        )
        return "\n".join(self._vertices(np.flatnonzero(chain)) for chain in chains)

    def analyze(self, line: Formatter, *arguments: str) -> None:
        engine = self._engine
        assert engine

        def go_on() -> bool:
            engine.on_progress()
            return self._channel.is_quiet()

        with self._analysing(line, arguments) as request:
            engine.ponder(self._state, request.colour, go_on)

    def genmove_analyze(self, line: Formatter, *arguments: str) -> None:
        """Play a move. At least one line of analysis comes first, however quick the move is."""
        engine, before = self._engine, self._state
        assert engine
        with self._analysing(line, arguments) as request:
            vertex = self._generate(request.colour)
            engine.session.set_state(before, request.colour, request.avoid)
            if not engine.session.candidates()[0].visits:  # the move needed no search
                engine.session.run(1)
                engine.session.stop()
            self._channel.stream(line(engine, before, request))
            self._channel.stream(f"play {vertex}")

    def kata_raw_nn(self, first: str, *rest: str) -> str:
        """Answer `kata-raw-nn [COLOUR] SYMMETRY [OPTIMISM]`. The optimism has no effect."""
        assert self._engine
        colour, symmetry = self._state.to_move, first
        if first[0] in "bwBW" and rest:
            colour, symmetry = read_colour(first), rest[0]
        if symmetry != "all" and read_integer(symmetry) >= SYMMETRIES:
            raise GtpError("syntax error")
        each = range(SYMMETRIES) if symmetry == "all" else [int(symmetry)]
        return "\n".join(raw_network(self._engine, self._state, colour, n) for n in each)

    def kata_get_rules(self) -> str:
        return json.dumps(KataGoRules.of(self._state.rules).model_dump(by_alias=True))

    def kata_set_rules(self, *words: str) -> None:
        if (rules := KataGoRules.read(" ".join(words))).warning:
            note(f"{rules.warning}.")
        self._state = replace(self._state, rules=rules.nearest)

    def printsgf(self, file: str = "-") -> str:
        text = write_sgf(self._state.record(), SGF_NAMES[self._state.rules])
        if file == "-":
            return text.replace("\n", "")
        with atomic_write(Path(os.fsdecode(file.encode()))) as draft:
            draft.write_text(text, encoding="utf-8")
        return ""

    def _load_models(self, size: int) -> None:
        """Load the models for a board size, or raise KeimaError if there are none."""
        if not MIN_SIZE <= size <= MAX_SIZE:
            raise KeimaError(f"A board has from {MIN_SIZE} to {MAX_SIZE} lines.")
        if size != self._state.size and self._spec.for_board:
            spec = self._spec.on_board(size)
            self._bot = spec.bot()
            spec.announce()
        self._bot.check_size(size)
        if self._spec.settings.engine:  # it may start a process for each board size
            self._bot.prepare(MatchState(size))

    @contextmanager
    def _analysing(self, line: Formatter, arguments: Iterable[str]) -> Iterator[Request]:
        """Parse an analysis command's arguments, and yield them.

        While the `with` block searches, the engine sends the GUI a line of analysis at the interval
        that the arguments request. The function `line` formats each line.
        """
        engine, request = self._engine, Request.read(arguments, self._state)
        assert engine
        sent_at = time.monotonic()

        def report() -> None:
            nonlocal sent_at
            if time.monotonic() - sent_at >= request.seconds:
                self._channel.stream(line(engine, self._state, request))
                sent_at = time.monotonic()

        self._channel.stream()
        engine.on_progress, engine.avoid = report, request.avoid
        try:
            yield request
        finally:
            engine.on_progress, engine.avoid = lambda: None, ()

    def _generate(self, colour: int, capture_dead: bool = False) -> str:
        clock = self._time.clocks.get(colour)
        if clock:
            clock.late = time.monotonic() - self._channel.received_at
        capture_dead |= self._state.rules == "tromp-taylor"
        action = self._bot.move(
            self._state, colour, Limits(self._time.clocks, capture_dead=capture_dead)
        )
        if clock:
            clock.spend(time.monotonic() - self._channel.received_at)
        if action != RESIGN:
            self._state = self._ponder_on = self._state.after(colour, action)
        return self._vertex(action)

    def _set_handicap(self, stones: list[int]) -> str:
        if (self._state.game().stones() != EMPTY).any():
            raise GtpError("board not empty")
        try:
            if len(stones) < 2:
                raise ValueError
            self._state = self._state.with_handicap(stones)
        except ValueError:
            raise GtpError("bad vertex list") from None
        return self._vertices(stones)

    def _estimate(self) -> ScoreEstimate:
        return estimate_score(self._state, self._engine.rollout if self._engine else None)

    def _action(self, vertex: str) -> int:
        try:
            return from_vertex(vertex, self._state.size)
        except ValueError:
            raise GtpError("invalid vertex") from None

    def _vertex(self, action: int) -> str:
        return "resign" if action == RESIGN else to_vertex(action, self._state.size)

    def _vertices(self, actions: Iterable[int]) -> str:
        return " ".join(map(self._vertex, actions))
