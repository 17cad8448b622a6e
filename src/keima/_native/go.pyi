from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

SOURCE_DIGEST: str
PLANES: int
HISTORY_PLANES: int

class Game:
    """A game of Go in progress, under area scoring. `copy.copy` gives an independent one."""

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
        """`black` and `white` are setup stones. `max_moves` defaults to three for each point."""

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
        """The number of passes in a row, up to now."""

    @property
    def actions(self) -> list[int]: ...
    @property
    def is_over(self) -> bool:
        """After two passes, or at `max_moves`. Play may still go on."""

    def stones(self) -> NDArray[np.uint8]:
        """[row, column]: EMPTY, BLACK or WHITE."""

    def setup(self) -> NDArray[np.uint8]:
        """[row, column]: the stones that stood on the board before the first move."""

    def black_score(self) -> float:
        """Black's area minus White's and komi, with every stone alive (Tromp-Taylor)."""

    def outcome(self) -> float:
        """+1, 0 or -1 for the side to move, if the game were scored now."""

    def is_legal(self, action: int) -> bool: ...
    def play(self, action: int, *, lenient: bool = False, suicide: bool = False) -> None:
        """Raise ValueError if the move is illegal. A lenient move may break superko.

        With `suicide`, a move that leaves its chain no liberty removes that chain.
        """

    def resume(self) -> None:
        """Forget the passes just played, as when a game goes on after them."""

    def after(
        self, actions: Sequence[int], *, lenient: bool = False, suicide: bool = False
    ) -> Game:
        """A copy of the game with these moves played."""

def replay(
    size: int, actions: NDArray[np.uint16], spans: NDArray[np.int64], komis: NDArray[np.float32]
) -> list[Game]: ...
def encode(games: Sequence[Game], planes: int, symmetries: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """[game, row, column, plane]"""

def encode_history(games: Sequence[Game], symmetries: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """[game, row, column, plane]"""

def black_owners(games: Sequence[Game]) -> NDArray[np.int8]:
    """[game, point]: +1 if Black has the point with every stone alive, -1 if White has it, or 0."""

def legal_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """[game, point]: the legal moves other than pass."""

def sensible_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """[game, point]: the legal moves that fill no eye of the mover's."""

def losing_ladder_moves(games: Sequence[Game]) -> NDArray[np.bool_]:
    """[game, point]: the moves that go on with a long ladder that the mover loses."""
