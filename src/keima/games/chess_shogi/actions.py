"""AlphaZero's encoding of chess and shogi moves as integers, which are called actions.

An action is `square * len(planes) + plane`. `square` is where the move starts, and `plane` numbers
the kind of move, such as "two squares forwards". Squares are numbered by rows from the top left of
the board as the side to move sees it, so that side always advances towards row 0.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Plane(NamedTuple):
    """One kind of move in AlphaZero's policy output, such as "two squares forwards".

    It is an offset in rows and columns from the starting square, with a mark for a promotion or a
    shogi drop. A drop is encoded at the square that it lands on, with an offset of 0.
    """

    rows: int
    columns: int
    mark: str = ""
    """A suffix for a promotion ("n" in chess, "+" in shogi), a dropped piece ("P"), or else ""."""


_COMPASS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


def queen_planes(size: int) -> list[Plane]:
    return [Plane(rows * n, columns * n) for rows, columns in _COMPASS for n in range(1, size)]


class Actions:
    def __init__(self, size: int, planes: Sequence[Plane], mirrors_files: bool) -> None:
        self.size, self.planes = size, planes
        self._numbers = {plane: number for number, plane in enumerate(planes)}
        flipped = np.arange(size * size).reshape(size, size)[::-1, :: -1 if mirrors_files else 1]
        self.flipped: list[int] = flipped.ravel().tolist()
        """For each square, its number on the board as the second player sees it.

        The same list converts the second player's numbers back.
        """

    def __len__(self) -> int:
        return self.size**2 * len(self.planes)

    def encode(self, origin: int, target: int, mark: str = "") -> int | None:
        """Return the action number of a move from square `origin` to square `target`.

        `mark` names a promotion or a dropped piece. The result is None if no such move can be
        encoded.
        """
        (row, column), (to_row, to_column) = divmod(origin, self.size), divmod(target, self.size)
        plane = self._numbers.get(Plane(to_row - row, to_column - column, mark))
        return None if plane is None else origin * len(self.planes) + plane

    def decode(self, action: int, flip: bool = False) -> tuple[int, int, str]:
        """Convert an action number to its move, as (origin square, target square, mark).

        The mark names a promotion or a dropped piece, or is "". With `flip`, the squares are
        converted from the second player's view of the board to the first player's.
        """
        origin, plane = divmod(action, len(self.planes))
        rows, columns, mark = self.planes[plane]
        target = origin + rows * self.size + columns
        return (
            (self.flipped[origin], self.flipped[target], mark) if flip else (origin, target, mark)
        )

    @cached_property
    def square_pairs(self) -> NDArray[np.int64]:
        """For each action, the index of its (origin, target) pair in a flat table of all pairs.

        The index is `origin * squares + target`, where `squares` is the number of squares. A target
        that is off the board wraps round, so that every index is valid.
        """
        squares = self.size**2
        moves = (self.decode(action) for action in range(len(self)))
        return np.array([origin * squares + target % squares for origin, target, _ in moves])
