"""The record of a game, in the form in which it is stored."""

import re
from dataclasses import dataclass

import numpy as np

from keima.go import BLACK, WHITE, Game
from keima.go.scoring import result_text

_WIN = re.compile(r"([BW])\+(?![TF])", re.IGNORECASE)
_STOPS = {"R": "resignation", "T": "time", "F": "forfeit", "D": "declaration"}


@dataclass(frozen=True, slots=True)
class Record:
    """The record of a game: its setup, moves, players and result.

    The colours alternate, starting with `first`. Wherever a player moved twice in a row, `actions`
    has a pass in between.
    """

    size: int
    komi: float
    actions: tuple[int, ...]
    black_setup: tuple[int, ...] = ()
    white_setup: tuple[int, ...] = ()
    first: int = BLACK
    result: str = ""  # in SGF's form, such as B+R or W+3.5
    black: str = ""
    white: str = ""
    black_rank: str = ""
    white_rank: str = ""
    date: str = ""
    game: str = "go"
    """Which game was played, such as "go" or "chess".

    `Record.replay` handles only Go. Use `GameSpec.replay` for any other game.
    """
    start: str = ""
    """The FEN or SFEN of a chess or shogi game's starting position, if it is not the usual one."""
    allows_suicide: bool = False

    @classmethod
    def of(cls, game: Game, black: str = "", white: str = "") -> "Record":
        """Return the record of a game. Its result is the area score of the board as it stands."""
        setup = game.setup()
        return cls(
            game.size,
            game.komi,
            tuple(game.actions),
            black_setup=tuple(np.flatnonzero(setup == BLACK).tolist()),
            white_setup=tuple(np.flatnonzero(setup == WHITE).tolist()),
            first=BLACK + WHITE - game.to_move if game.turn % 2 else game.to_move,
            result=result_text(game.black_score()),
            black=black,
            white=white,
        )

    @property
    def black_outcome(self) -> int | None:
        """The outcome for Black: +1, 0 or -1.

        It is None if the result is unknown, or was decided by time or forfeit and not on the board.
        """
        if win := _WIN.match(self.result):
            return 1 if win[1].upper() == "B" else -1
        return 0 if self.result.lower() in ("0", "draw", "jigo") else None

    @property
    def stopped_by(self) -> str:
        """How the game ended early: "resignation", "time", "forfeit" or shogi's "declaration".

        It is "" if the result shows none of these.
        """
        return _STOPS.get(self.result[2:3], "")

    def replay(self, moves: int | None = None) -> Game:
        """Return the game after its first `moves` moves, or after all of them.

        Raise ValueError for an illegal move. Superko is not enforced, since games under Japanese
        rules may repeat a position.
        """
        if self.game != "go":
            raise ValueError(f"a game of {self.game} cannot be replayed as Go")
        start = Game(
            self.size, self.komi, black=self.black_setup, white=self.white_setup, first=self.first
        )
        return start.after(self.actions[:moves], lenient=True, suicide=self.allows_suicide)
