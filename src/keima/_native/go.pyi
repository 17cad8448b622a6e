from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

SOURCE_DIGEST: str
PLANES: int
HISTORY_PLANES: int

class Game:
    """A game of Go in progress, under area scoring.

    `copy.copy` and `pickle` give an independent game with the same setup, rules and history. `str`
    draws the board as text, and a notebook shows it as a picture.
    """

    def __init__(
        self,
        size: int = 19,
        komi: float = 7.5,
        *,
        black: Sequence[int] = (),
        white: Sequence[int] = (),
        first: int = 1,
        ko: Literal["simple", "positional", "situational"] = "positional",
        max_moves: int | None = None,
    ) -> None:
        """Start a game with `black` and `white` as setup stones.

        `max_moves` defaults to three times the number of points.
        """

    @property
    def size(self) -> int: ...
    @property
    def komi(self) -> float: ...
    @property
    def pass_action(self) -> int: ...
    @property
    def to_move(self) -> int: ...
    @property
    def turn(self) -> int:
        """The number of moves played, passes included."""

    @property
    def passes(self) -> int:
        """The number of consecutive passes that have just been played."""

    @property
    def actions(self) -> list[int]: ...
    @property
    def is_over(self) -> bool:
        """Whether the game has ended, by two passes or at `max_moves`. Moves are still accepted."""

    def stones(self) -> NDArray[np.uint8]:
        """Return the board as [row, column], with EMPTY, BLACK or WHITE at each point."""

    def setup(self) -> NDArray[np.uint8]:
        """Return the board as it stood before the first move, as [row, column]."""

    def black_score(self) -> float:
        """Return Black's area minus White's and komi, with every stone alive (Tromp-Taylor)."""

    def outcome(self) -> float:
        """Return +1, 0 or -1 for the side to move, as if the game were scored now."""

    def is_legal(self, action: int) -> bool: ...
    def play(self, action: int, *, lenient: bool = False, suicide: bool = False) -> None:
        """Play a move, or raise ValueError if it is illegal.

        With `lenient`, the move may break superko. With `suicide`, a move that leaves its own chain
        without liberties is allowed, and removes that chain.
        """

    def resume(self) -> None:
        """Reset the count of consecutive passes, so that the game can continue after them."""

    def after(
        self, actions: Sequence[int], *, lenient: bool = False, suicide: bool = False
    ) -> Game:
        """Return a copy of the game with these moves played."""

    def _repr_svg_(self) -> str:
        """Return the board as an SVG document."""

def replay(
    size: int, actions: NDArray[np.uint16], spans: NDArray[np.int64], komis: NDArray[np.float32]
) -> list[Game]:
    """Rebuild a batch of games from one flat array of actions.

    `spans` has a row for each game: its offset in `actions`, its numbers of Black setup stones,
    White setup stones and moves, and the colour that moves first.
    """

def encode(games: Sequence[Game], planes: int, symmetries: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the first `planes` input planes of the 2016 paper, as [game, row, column, plane]."""

def encode_history(games: Sequence[Game], symmetries: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return AlphaGo Zero's input planes, as [game, row, column, plane]."""

def black_owners(games: Sequence[Game]) -> NDArray[np.int8]:
    """Return each point's owner as [game, point]: +1 for Black, -1 for White, 0 for neither.

    Every stone counts as alive.
    """

def legal_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """Return a [game, point] mask of the legal moves other than pass."""

def sensible_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """Return a [game, point] mask of the legal moves that do not fill the mover's own eye."""

def losing_ladder_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """Return a [game, point] mask of the moves that continue a long ladder the mover loses."""
