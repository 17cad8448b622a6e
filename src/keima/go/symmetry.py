"""The eight rotations and reflections of the board, numbered from 0, which changes nothing."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

SYMMETRIES = 8


@cache
def action_images(size: int) -> NDArray[np.int64]:
    """Return the action that each action becomes under each symmetry, as [symmetry, action].

    A symmetry is a number from 0 to 7. Bit 0 flips the rows, bit 1 flips the columns, and then bit
    2 transposes the board, as in the C++ code. A pass stays a pass.
    """
    images = np.full((SYMMETRIES, size * size + 1), size * size)
    for symmetry in range(SYMMETRIES):
        row, column = np.divmod(np.arange(size * size), size)
        if symmetry & 1:
            row = size - 1 - row
        if symmetry & 2:
            column = size - 1 - column
        if symmetry & 4:
            row, column = column, row
        images[symmetry, :-1] = row * size + column
    images.flags.writeable = False
    return images
