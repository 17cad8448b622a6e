"""AlphaZero's actions: `square * len(planes) + plane`, on a board that faces the mover.

Squares are numbered by rows from the top left, so the mover advances towards row 0.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Plane(NamedTuple):
    """A move plane: an offset and a mark. A drop has offset 0 from the square it lands on."""

    rows: int
    columns: int
    mark: str = ""
    """As UCI or USI write it: a promotion, or the piece that is dropped."""


_COMPASS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


def queen_planes(size: int) -> list[Plane]:
    return [Plane(rows * n, columns * n) for rows, columns in _COMPASS for n in range(1, size)]


class Actions:
    def __init__(self, size: int, planes: Sequence[Plane], mirrors_files: bool) -> None:
        self.size, self.planes = size, planes
        self._numbers = {plane: number for number, plane in enumerate(planes)}
        flipped = np.arange(size * size).reshape(size, size)[::-1, :: -1 if mirrors_files else 1]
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
        """The origin, the target and the mark. With `flip`, the squares are flipped back."""
        origin, plane = divmod(action, len(self.planes))
        rows, columns, mark = self.planes[plane]
        target = origin + rows * self.size + columns
        return (
            (self.flipped[origin], self.flipped[target], mark) if flip else (origin, target, mark)
        )

    @cached_property
    def square_pairs(self) -> NDArray[np.int64]:
        """For each action, `origin * squares + target`. A target off the board wraps round."""
        squares = self.size**2
        moves = (self.decode(action) for action in range(len(self)))
        return np.array([origin * squares + target % squares for origin, target, _ in moves])
