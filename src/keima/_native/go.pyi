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
        """Start a game with stones already on the points `black` and `white`, as for a handicap.

        `first` is the colour that moves first: 1 for Black, and 2 for White. The game ends after
        `max_moves` moves, which defaults to three times the number of points on the board.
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
        """Whether the game has ended, by two passes in a row or by reaching `max_moves`.

        `play` still accepts moves after the end.
        """

    def stones(self) -> NDArray[np.uint8]:
        """Return the board as [row, column], with EMPTY, BLACK or WHITE at each point."""

    def setup(self) -> NDArray[np.uint8]:
        """Return the board as it stood before the first move, as [row, column]."""

    def black_score(self) -> float:
        """Return Black's lead in points: Black's area, minus White's area, minus the komi.

        Every stone on the board counts as alive, as in the Tromp-Taylor rules.
        """

    def outcome(self) -> float:
        """Return +1 if the side to move would win were the game scored now, -1 if it would lose.

        A draw gives 0.
        """

    def is_legal(self, action: int) -> bool: ...
    def play(self, action: int, *, lenient: bool = False, suicide: bool = False) -> None:
        """Play a move, or raise ValueError if it is illegal.

        With `lenient`, the move may break the superko rule, which forbids repeating an earlier
        position. With `suicide`, a move that leaves its own chain without liberties is allowed, and
        removes that chain.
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
    """Rebuild a batch of games from one flat array that holds all their stones and moves.

    Each game is a run of `actions`: Black's setup stones (those on the board before the first
    move), White's setup stones, and then the moves. `spans` has a row of five numbers for each
    game: where its run starts, the lengths of those three lists, and the colour that moves first.
    """

def encode(games: Sequence[Game], planes: int, symmetries: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the first `planes` input planes of AlphaGo (2016), as [game, row, column, plane].

    `symmetries` has a number from 0 to 7 for each game, which rotates or reflects its board.
    """

def encode_history(games: Sequence[Game], symmetries: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return AlphaGo Zero's input planes, as [game, row, column, plane]."""

def black_owners(games: Sequence[Game]) -> NDArray[np.int8]:
    """Return each point's owner as [game, point]: +1 for Black, -1 for White, 0 for neither.

    Every stone counts as alive.
    """

def legal_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """Return a [game, point] mask of the legal moves other than pass."""

def sensible_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """Return a [game, point] mask of the legal moves that do not fill the player's own eye."""

def losing_ladder_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """Return a [game, point] mask of the moves that continue a ladder that the player will lose.

    Such a move runs with stones that will be caught, or chases stones that will escape. Only long
    ladders count, since a short sacrifice or a forcing atari is often right.
    """
