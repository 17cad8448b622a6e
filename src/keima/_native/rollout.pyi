from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keima._native.go import Game

NO_PATTERN: int

def played_patterns(games: Sequence[Game], moves: NDArray[np.int64]) -> NDArray[np.uint64]:
    """[game, kind]: the canonical key of each move's pattern, or NO_PATTERN."""

class FeatureSet:
    def __init__(self, keys: Sequence[NDArray[np.uint64]]) -> None: ...
    def __len__(self) -> int: ...
    def active(
        self, games: Sequence[Game], *, tree_rows: bool
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """(cells, features): a pair for each feature of each sensible move.

        A cell is `game * points + action`. With `tree_rows`, these are the features that the tree
        policy adds; without, those of the rollout policy.
        """

class LinearPolicy:
    def __init__(
        self, features: FeatureSet, rollout: NDArray[np.float32], tree: NDArray[np.float32]
    ) -> None: ...
    def logits(self, games: Sequence[Game], *, tree: bool) -> NDArray[np.float32]:
        """[game, point], from scratch; -inf where a move is not sensible."""

    def rollouts(
        self, games: Sequence[Game], seeds: NDArray[np.uint64]
    ) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """Play each game out once: the outcomes, and the numbers of moves that took."""

    def draw_counts(
        self, game: Game, actions: Sequence[int], draws: int, seed: int
    ) -> NDArray[np.int64]:
        """[action]: how often a rollout that has followed `actions` from `game` draws each move.

        This shows the incremental state, so that it can be checked against `logits`.
        """
