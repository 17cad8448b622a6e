from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keima._native.go import Game

NO_PATTERN: int

def played_patterns(games: Sequence[Game], moves: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Return the canonical keys of each move's patterns, or NO_PATTERN, as [game, kind]."""

class FeatureSet:
    def __init__(self, keys: Sequence[NDArray[np.uint64]]) -> None: ...
    def __len__(self) -> int: ...
    def active(
        self, games: Sequence[Game], *, tree_rows: bool
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the arrays (cells, features), with an entry per feature of each sensible move.

        A cell is `game * points + action`. With `tree_rows`, the features are those that the tree
        policy adds. Without it, they are those of the rollout policy.
        """

class LinearPolicy:
    def __init__(
        self, features: FeatureSet, rollout: NDArray[np.float32], tree: NDArray[np.float32]
    ) -> None: ...
    def logits(self, games: Sequence[Game], *, tree: bool) -> NDArray[np.float32]:
        """Compute the [game, point] logits from scratch. A move that is not sensible gets -inf."""

    def rollouts(
        self, games: Sequence[Game], seeds: NDArray[np.uint64]
    ) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """Play one rollout from each game. Return their outcomes and their lengths in moves."""

    def draw_counts(
        self, game: Game, actions: Sequence[int], draws: int, seed: int
    ) -> NDArray[np.int64]:
        """Count how often a rollout draws each action, after it has played `actions` from `game`.

        This exposes the rollout's incrementally updated state, so that it can be checked against
        `logits`.
        """
