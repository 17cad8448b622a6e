"""The feature planes of the 2016 paper. src/native/go/planes.hpp defines each one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keima._native import go
from keima.go import Game

VALUE_PLANES = go.PLANES
POLICY_PLANES = VALUE_PLANES - 1


def encode(
    games: Sequence[Game], planes: int = POLICY_PLANES, symmetries: ArrayLike = 0
) -> NDArray[np.uint8]:
    """[game, plane, row, column]: the first `planes` planes, laid out channels-last in memory.

    `symmetries` is one number for all games, or one for each.
    """
    each = np.broadcast_to(np.asarray(symmetries, np.uint8), len(games))
    return go.encode(games, planes, np.ascontiguousarray(each)).transpose(0, 3, 1, 2)
