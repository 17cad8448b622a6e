"""The input planes of the two papers, as defined in planes.hpp and history.hpp in src/native/go."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keima._native import go
from keima.go import Game

VALUE_PLANES = go.PLANES
POLICY_PLANES = VALUE_PLANES - 1
HISTORY_PLANES = go.HISTORY_PLANES


def encode(
    games: Sequence[Game], planes: int = POLICY_PLANES, symmetries: ArrayLike = 0
) -> NDArray[np.uint8]:
    """Return the first `planes` input planes of the 2016 paper, as [game, plane, row, column].

    The array is channels-last in memory. `symmetries` is one number for all games, or one for each.
    """
    return go.encode(games, planes, _one_each(symmetries, games)).transpose(0, 3, 1, 2)


def encode_history(games: Sequence[Game], symmetries: ArrayLike = 0) -> NDArray[np.uint8]:
    """Return AlphaGo Zero's 17 input planes, with the same layout and `symmetries` as `encode`."""
    return go.encode_history(games, _one_each(symmetries, games)).transpose(0, 3, 1, 2)


def _one_each(symmetries: ArrayLike, games: Sequence[Game]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.broadcast_to(np.asarray(symmetries, np.uint8), len(games)))
