"""Loading the games of a file as `MatchState`s, which a GUI or a game review can step through."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from keima.base.errors import KeimaError
from keima.go import BLACK, WHITE, Game
from keima.go.match_state import Edit, MatchState
from keima.go.record import Record
from keima.go.scoring import ALLOW_SUICIDE, Rules, rules_named
from keima.go.server_records import SUFFIXES
from keima.go.sgf import MOST_BYTES, MOST_GAMES, Rejection, Setup, read_transcript
from keima.go.sgf_syntax import MainLine, main_lines
from keima.go.sgf_text import decode
from keima.go.sgf_values import standard_result

GAME_SUFFIXES = (".sgf", *SUFFIXES)


class GameFile:
    """The games in one file. Each is kept as SGF in UTF-8, and none has been checked yet."""

    def __init__(self, content: bytes, name: str, encoding: str | None = None) -> None:
        if len(content) > MOST_BYTES:
            raise KeimaError(f"Cannot use {name}: file too large. over {MOST_BYTES >> 20} MB")
        text, self.guess = decode(content, encoding)
        self.games, self.titles = list[bytes](), list[str]()
        for line in islice(main_lines(text), MOST_GAMES + 1):
            self.games.append(text[line.span].encode())
            self.titles.append(_title(line))
        if not self.games:
            raise KeimaError(f"Cannot use {name}: not SGF.")
        if len(self.games) > MOST_GAMES:
            raise KeimaError(f"Cannot use {name}: file too large. over {MOST_GAMES:,} games")


def _title(line: MainLine) -> str:
    players = f"{line.text('PB') or 'Black':.40} v {line.text('PW') or 'White':.40}"
    return ", ".join(filter(None, [players, standard_result(line.text("RE"))[:40]]))


def load_game(path: Path, rules: Rules) -> tuple[MatchState, Record]:
    return parse_game(read_file(path), rules, str(path))


def read_file(path: Path) -> bytes:
    """Read an SGF file, but no more than `MOST_BYTES` + 1 bytes of it.

    The one extra byte lets the parser see that the file is over the size limit.
    """
    with path.open("rb") as file:
        return file.read(MOST_BYTES + 1)


def parse_game(content: bytes, rules: Rules, name: str) -> tuple[MatchState, Record]:
    """Parse the first game of an SGF file. Return its final state, and a Record with its details.

    The details include the players and the result. No passes are inserted, so the moves are
    numbered as in the file. `rules` applies if the file names no known rules, and `name` is the
    file's name for error messages.
    """
    game = read_transcript(content)
    if isinstance(game, Rejection):
        raise KeimaError(f"Cannot use {name}: {game.reason}. {game.detail}".strip())
    state = MatchState.of(game.start, rules_named(game.rules) or rules)
    try:
        for number, setup in game.setups.items():
            if setup.colours or number == len(game.moves):
                state = replace(state, moves=game.moves[:number])
                state = replace(state, edits=(*state.edits, _edit(state, setup)))
        _checked(state := replace(state, moves=game.moves))
    except ValueError as error:
        since = f"After the setup at move {state.edits[-1].after_moves}, " if state.edits else ""
        raise KeimaError(f"Cannot use {name}: illegal move. {since}{error}") from None
    return state, replace(game.start, actions=tuple(action for _, action in game.moves))


def _checked(state: MatchState) -> Game:
    return replace(state.record(), allows_suicide=state.rules in ALLOW_SUICIDE).replay()


def _edit(state: MatchState, setup: Setup) -> Edit:
    before = _checked(state).stones().ravel()
    after = before.copy()
    if max(setup.colours, default=0) >= state.pass_action:
        raise ValueError("a setup stone is off the board")
    after[list(setup.colours)] = list(setup.colours.values())
    black, white = (tuple(np.flatnonzero(after == colour).tolist()) for colour in (BLACK, WHITE))
    added = len(black) - len(white) - int((before == BLACK).sum()) + int((before == WHITE).sum())
    return Edit(len(state.moves), black, white, setup.to_move or state.to_move, added)
