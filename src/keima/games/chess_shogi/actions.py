"""AlphaZero's encoding of chess and shogi moves as actions.

An action is `square * len(planes) + plane`, on the board as the mover sees it. Squares are numbered
by rows from the top left, so the mover advances towards row 0.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Plane(NamedTuple):
    """A move plane: a move's offset in rows and columns, and its promotion or drop mark.

    A drop is encoded at the square it lands on, with an offset of 0.
    """

    rows: int
    columns: int
    mark: str = ""
    """The promotion or the dropped piece, as UCI or USI write it."""


_COMPASS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


def queen_planes(size: int) -> list[Plane]:
    return [Plane(rows * n, columns * n) for rows, columns in _COMPASS for n in range(1, size)]


class Actions:
    def __init__(self, size: int, planes: Sequence[Plane], mirrors_files: bool) -> None:
        self.size, self.planes = size, planes
        self._numbers = {plane: number for number, plane in enumerate(planes)}
        flipped = np.arange(size * size).reshape(size, size)[::-1, :: -1 if mirrors_files else 1]
        """Each square's number as the second player sees it. The mapping is its own inverse."""
        self.flipped: list[int] = flipped.ravel().tolist()
        """Each square as the second player sees it. This mapping is its own inverse."""

    def __len__(self) -> int:
        return self.size**2 * len(self.planes)

    def encode(self, origin: int, target: int, mark: str = "") -> int | None:
        """Return the action, or None if no move plane has this offset and mark."""
        (row, column), (to_row, to_column) = divmod(origin, self.size), divmod(target, self.size)
        plane = self._numbers.get(Plane(to_row - row, to_column - column, mark))
        return None if plane is None else origin * len(self.planes) + plane

    def decode(self, action: int, flip: bool = False) -> tuple[int, int, str]:
        """Return an action's origin square, target square and mark.

        With `flip`, the squares are converted from the second player's view to the first player's.
        """
        origin, plane = divmod(action, len(self.planes))
        rows, columns, mark = self.planes[plane]
        target = origin + rows * self.size + columns
        return (
            (self.flipped[origin], self.flipped[target], mark) if flip else (origin, target, mark)
        )

    @cached_property
    def square_pairs(self) -> NDArray[np.int64]:
        """The index `origin * squares + target` of each action. Off-board targets wrap round."""
        squares = self.size**2
        moves = (self.decode(action) for action in range(len(self)))
        return np.array([origin * squares + target % squares for origin, target, _ in moves])
