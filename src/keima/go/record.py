"""A game as it is stored."""

import re
from dataclasses import dataclass

import numpy as np

from keima.go import BLACK, WHITE, Game
from keima.go.scoring import result_text

_WIN = re.compile(r"([BW])\+(?![TF])", re.IGNORECASE)
_STOPS = {"R": "resignation", "T": "time", "F": "forfeit", "D": "declaration"}


@dataclass(frozen=True, slots=True)
class Record:
    """The colours alternate from `first`; `actions` has a pass wherever a player moved twice."""

    size: int
    komi: float
    actions: tuple[int, ...]
    black_setup: tuple[int, ...] = ()
    white_setup: tuple[int, ...] = ()
    first: int = BLACK
    result: str = ""  # as SGF writes it
    black: str = ""
    white: str = ""
    black_rank: str = ""
    white_rank: str = ""
    date: str = ""
    game: str = "go"
    """Or `chess`, `shogi` or another game, whose `GameSpec` replays the record."""
    start: str = ""
    """For those: the FEN or SFEN, if the start is not the usual one."""
    allows_suicide: bool = False

    @classmethod
    def of(cls, game: Game, black: str = "", white: str = "") -> "Record":
        """Return the record of a game, scored as it stands."""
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
        """None if the result is unknown, or came by time or forfeit and not from the board."""
        if win := _WIN.match(self.result):
            return 1 if win[1].upper() == "B" else -1
        return 0 if self.result.lower() in ("0", "draw", "jigo") else None

    @property
    def stopped_by(self) -> str:
        """What ended the game before its rules did, if anything."""
        return _STOPS.get(self.result[2:3], "")

    def replay(self, moves: int | None = None) -> Game:
        """The game after its first `moves` moves, or all. Raise ValueError for an illegal one.

        Superko is not enforced, since games under Japanese rules may repeat a position.
        """
        if self.game != "go":
            raise ValueError(f"a game of {self.game} cannot be replayed as Go")
        start = Game(
            self.size, self.komi, black=self.black_setup, white=self.white_setup, first=self.first
        )
        return start.after(self.actions[:moves], lenient=True, suicide=self.allows_suicide)
