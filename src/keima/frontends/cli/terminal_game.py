"""A game between a bot and a person at the terminal."""

import datetime
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.text import Text

from keima.base.files import atomic_write
from keima.go import BLACK
from keima.go.coordinates import COLOUR_NAMES, draw_board, from_vertex, to_vertex
from keima.go.match_state import MatchState, opponent
from keima.go.scoring import ALLOW_SUICIDE, SGF_NAMES, result_text
from keima.go.sgf import write_sgf
from keima.players.engine.bot import RESIGN, Bot
from keima.players.engine.endgame import estimate_score
from keima.players.engine.go_bot import GoBot

YOU = "You"

_HELP = "Type a point such as D4, or pass, undo, hint, resign or quit."
_STYLES = {"●": "#000000", "○": "#ffffff", "[()abcx]": "bold #b00020"}


class TerminalGame:
    def __init__(
        self, state: MatchState, human: int, bot: Bot[MatchState], name: str, out: Path
    ) -> None:
        self._state, self._human, self._bot, self._name, self._out = state, human, bot, name, out
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._say, self._result = self._console.print, ""

    def play(self) -> None:
        """Play until the game ends or the person quits.

        The SGF file is saved after every move, so quitting loses nothing.
        """
        self._say(f"You are {COLOUR_NAMES[self._human]}, with komi {self._state.komi:g}. {_HELP}")
        try:
            while not self._result:
                if self._state.is_over:
                    self._score()
                elif self._state.to_move == self._human:
                    self._show()
                    while not self._handle(input(f"{COLOUR_NAMES[self._human]}> ").strip().lower()):
                        pass
                else:
                    self._reply()
                self._save()
        except (EOFError, KeyboardInterrupt):
            self._say("")
        if self._out.exists():
            self._say(f"The game is in {self._out}.")

    def _handle(self, text: str) -> bool:
        """Carry out what the person typed, and return whether the game has changed."""
        state = self._state
        if text == "quit":
            raise EOFError
        if text == "resign":
            self._resign(self._human)
            return True
        if text == "hint":
            self._hint()
            return False
        if text == "undo":
            own = [turn for turn, (colour, _) in enumerate(state.moves) if colour == self._human]
            if own:
                self._state = state.until(own[-1])
            else:
                self._say("There is nothing to undo.")
            return bool(own)
        try:
            action = from_vertex(text, state.size)
        except ValueError:
            self._say(_HELP)
            return False
        try:
            state.game().play(action, suicide=state.rules in ALLOW_SUICIDE)
        except ValueError as error:
            self._say(f"You cannot play there: {str(error).partition(': ')[2]}.")
            return False
        self._state = state.after(self._human, action)
        return True

    def _reply(self) -> None:
        colour = opponent(self._human)
        with self._console.status("thinking"):
            action = self._bot.move(self._state, colour)
        if action == RESIGN:
            self._resign(colour)
            return
        self._state = self._state.after(colour, action)
        vertex = to_vertex(action, self._state.size)
        self._say(f"{COLOUR_NAMES[colour]} {'passes' if vertex == 'pass' else f'plays {vertex}'}.")

    def _hint(self) -> None:
        if not isinstance(self._bot, GoBot):
            self._say("Only alphago, zero, policy and uct give hints.")
            return
        with self._console.status("thinking"):
            best = dict(zip("abc", self._bot.analyse(self._state, self._human), strict=False))
        self._show({move.action: letter for letter, move in best.items()})
        for letter, move in best.items():
            line = " ".join(to_vertex(action, self._state.size) for action in move.pv[:6])
            odds = f"wins {(move.value + 1) / 2:.0%}" if move.visits else f"prior {move.prior:.0%}"
            self._say(f"  {letter}  {odds}  {line}")

    def _resign(self, colour: int) -> None:
        self._result = f"{COLOUR_NAMES[opponent(colour)][0]}+R"
        self._say(f"{COLOUR_NAMES[colour]} resigns.")

    def _score(self) -> None:
        rollout = self._bot.rollout if isinstance(self._bot, GoBot) else None
        estimate = estimate_score(self._state, rollout)
        dead = np.flatnonzero(estimate.board.dead).tolist()
        self._show(dict.fromkeys(dead, "x"))
        self._result = result_text(estimate.black_score)
        outcome = "A draw" if self._result == "0" else self._result
        self._say(f"{outcome}, by {self._state.rules.title()} rules. Dead stones are marked x.")

    def _show(self, marks: dict[int, str] | None = None) -> None:
        game = self._state.game()
        if not (self._console.color_system and self._console.encoding.startswith("utf")):
            self._say(draw_board(game, marks=marks))
            return
        lines = draw_board(game, "·●○", marks).splitlines()
        wood = "yellow" if self._console.color_system == "standard" else "#dcb35c"
        for line in lines:
            text = Text(f" {line}".ljust(len(lines[1]) + 2), f"#6b5427 on {wood}")
            for pattern, style in _STYLES.items():
                text.highlight_regex(pattern, style)
            text.plain = text.plain.replace("○", "●")
            self._say(text)

    def _save(self) -> None:
        if not (self._state.moves or self._out.exists()):
            return
        black, white = (YOU, self._name) if self._human == BLACK else (self._name, YOU)
        today = datetime.date.today().isoformat()
        record = replace(
            self._state.record(), black=black, white=white, result=self._result, date=today
        )
        with atomic_write(self._out) as draft:
            draft.write_text(write_sgf(record, SGF_NAMES[self._state.rules]), encoding="utf-8")
