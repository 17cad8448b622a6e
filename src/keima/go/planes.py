"""The network input planes of AlphaGo (2016) and of AlphaGo Zero.

planes.hpp and history.hpp in src/native/go define them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keima._native import go
from keima.go import Game

VALUE_PLANES = go.PLANES
POLICY_PLANES = VALUE_PLANES - 1
HISTORY_PLANES = go.HISTORY_PLANES

_SELF_ATARI = slice(28, 36)


def encode(
    games: Sequence[Game], planes: int = POLICY_PLANES, symmetries: ArrayLike = 0
) -> NDArray[np.uint8]:
    """Return the first `planes` input planes of AlphaGo (2016), as [game, plane, row, column].

    The array is channels-last in memory. `symmetries` rotates or reflects the boards: it is a
    number from 0 to 7 for all games, or one for each game.
    """
    return go.encode(games, planes, _one_each(symmetries, games)).transpose(0, 3, 1, 2)


def encode_history(games: Sequence[Game], symmetries: ArrayLike = 0) -> NDArray[np.uint8]:
    """Return AlphaGo Zero's 17 input planes, as [game, plane, row, column].

    The array is channels-last in memory. `symmetries` rotates or reflects the boards: it is a
    number from 0 to 7 for all games, or one for each game.
    """
    return go.encode_history(games, _one_each(symmetries, games)).transpose(0, 3, 1, 2)


def is_self_atari(game: Game, action: int) -> bool:
    """Return whether a move would leave its own chain with one liberty."""
    planes = encode([game], _SELF_ATARI.stop)[0, _SELF_ATARI]
    return action != game.pass_action and bool(planes[:, *divmod(action, game.size)].any())


def _one_each(symmetries: ArrayLike, games: Sequence[Game]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.broadcast_to(np.asarray(symmetries, np.uint8), len(games)))
