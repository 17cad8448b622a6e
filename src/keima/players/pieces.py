"""Players of chess and shogi that have learnt nothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keima.games.chess_shogi import Position
from keima.games.chess_shogi.position import legal_places
from keima.games.chess_shogi.starts import random_action
from keima.search.zero import Floats


class RandomMover:
    def choose(self, games: Sequence[Position], rngs: Sequence[np.random.Generator]) -> list[int]:
        return [random_action(game, rng) for game, rng in zip(games, rngs, strict=True)]


def uniform_judge(
    positions: Sequence[Position], seeds: NDArray[np.uint64]
) -> tuple[Floats, Floats]:
    """Every position is even, and every move as likely as another, but for a tie-break."""
    logits = np.full((len(positions), len(positions[0].encoding)), -np.inf, np.float32)
    rows, actions = legal_places(positions)
    mixed = (seeds[rows] | 1) * (actions.astype(np.uint64) + 1) ** 3
    logits[rows, actions] = (mixed >> 54) * 1e-6
    return logits, np.zeros(len(positions), np.float32)
