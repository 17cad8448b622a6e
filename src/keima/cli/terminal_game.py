"""A game against a person at the keyboard."""

import datetime
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.text import Text

from keima.base.files import atomic_write
from keima.engine.bot import RESIGN, Bot
from keima.engine.endgame import estimate_score
from keima.engine.go_bot import GoBot
from keima.go import BLACK, WHITE
from keima.go.coordinates import from_vertex, to_vertex
from keima.go.drawing import draw_board
from keima.go.match_state import MatchState, opponent
from keima.go.scoring import result_text
from keima.go.sgf import write_sgf
from keima.networks.rollout import RolloutPolicy

_HELP = "Type a point such as D4, or pass, undo, hint, resign or quit."
_NAMES = {BLACK: "Black", WHITE: "White"}


class TerminalGame:
    def __init__(
        self, state: MatchState, you: int, rival: Bot[MatchState], name: str, out: Path
    ) -> None:
        self._state, self._you, self._rival, self._name, self._out = state, you, rival, name, out
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._result = ""

    def play(self) -> None:
        """The SGF file is written after every move, so that no way of leaving loses the game."""
        self._say(f"You are {_NAMES[self._you]}, with komi {self._state.komi:g}. {_HELP}")
        try:
            while not self._result:
                if self._state.is_over:
                    self._count()
                elif self._state.to_move == self._you:
                    self._show()
                    while not self._obey(input(f"{_NAMES[self._you]}> ").strip().lower()):
                        pass
                else:
                    self._reply()
                self._save()
        except (EOFError, KeyboardInterrupt):
            self._say("")
        if self._out.exists():
            self._say(f"The game is in {self._out}.")

    def _obey(self, text: str) -> bool:
        """Say whether the game has changed."""
        state = self._state
        if text == "quit":
            raise EOFError
        if text == "resign":
            self._resign(self._you)
            return True
        if text == "hint":
            self._hint()
            return False
        if text == "undo":
            own = [turn for turn, (colour, _) in enumerate(state.moves) if colour == self._you]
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
            state.game().play(action)
        except ValueError as error:
            self._say(f"You cannot play there: {str(error).partition(': ')[2]}.")
            return False
        self._state = state.after(self._you, action)
        return True

    def _reply(self) -> None:
        colour = opponent(self._you)
        with self._console.status("thinking"):
            action = self._rival.move(self._state, colour)
        if action == RESIGN:
            self._resign(colour)
            return
        self._state = self._state.after(colour, action)
        vertex = to_vertex(action, self._state.size)
        self._say(f"{_NAMES[colour]} {'passes' if vertex == 'pass' else f'plays {vertex}'}.")

    def _hint(self) -> None:
        if not isinstance(self._rival, GoBot):
            self._say("Only alphago, policy and uct give hints.")
            return
        with self._console.status("thinking"):
            best = dict(zip("abc", self._rival.analyse(self._state, self._you), strict=False))
        self._show({move.action: letter for letter, move in best.items()})
        for letter, move in best.items():
            line = " ".join(to_vertex(action, self._state.size) for action in move.pv[:6])
            odds = f"wins {(move.value + 1) / 2:.0%}" if move.visits else f"prior {move.prior:.0%}"
            self._say(f"  {letter}  {odds}  {line}")

    def _resign(self, colour: int) -> None:
        self._result = f"{_NAMES[opponent(colour)][0]}+R"
        self._say(f"{_NAMES[colour]} resigns.")

    def _count(self) -> None:
        rival = self._rival
        estimate = estimate_score(
            self._state, rival.rollout if isinstance(rival, GoBot) else RolloutPolicy.uniform()
        )
        dead = np.flatnonzero(estimate.count.dead).tolist()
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
            for pattern, style in (
                ("●", "#000000"),
                ("○", "#ffffff"),
                ("[()abcx]", "bold #b00020"),
            ):
                text.highlight_regex(pattern, style)
            text.plain = text.plain.replace("○", "●")
            self._console.print(text)

    def _save(self) -> None:
        if not (self._state.moves or self._out.exists()):
            return
        black, white = ("You", self._name) if self._you == BLACK else (self._name, "You")
        today = datetime.date.today().isoformat()
        record = replace(
            self._state.record(), black=black, white=white, result=self._result, date=today
        )
        with atomic_write(self._out) as draft:
            draft.write_text(write_sgf(record, self._state.rules.title()), encoding="utf-8")

    def _say(self, text: str) -> None:
        self._console.print(text)
