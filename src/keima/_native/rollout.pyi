from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keima._native.go import Game

NO_PATTERN: int

def played_patterns(games: Sequence[Game], moves: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Return the local patterns of stones around the move `moves[i]` in each game `games[i]`.

    The result has a row for each game, and a column for each of the four kinds of pattern: square,
    response, nakade and diamond. An entry is an integer that identifies the pattern under any
    rotation or reflection, or NO_PATTERN if the move has no pattern of that kind.
    """

class FeatureSet:
    def __init__(self, keys: Sequence[NDArray[np.uint64]]) -> None: ...
    def __len__(self) -> int: ...
    def active(
        self, games: Sequence[Game], *, tree_rows: bool
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """List the binary features that are on for each candidate move in each game.

        A candidate is a legal move that does not fill the player's own eye. The result is two
        arrays of equal length, with an entry for each feature that is on. The first identifies the
        move, as `game * points + action`, and the second has the feature's index.

        Without `tree_rows`, the features are those of the rollout policy. With it, they are the
        extra ones of the tree policy, the slower linear policy that gives a search early priors.
        """

class LinearPolicy:
    def __init__(
        self, features: FeatureSet, rollout: NDArray[np.float32], tree: NDArray[np.float32]
    ) -> None: ...
    def logits(self, games: Sequence[Game], *, tree: bool) -> NDArray[np.float32]:
        """Compute the logit of every move in each game, as [game, point].

        With `tree`, the logits are the tree policy's, which has more features than the rollout
        policy. A move that is illegal or fills the player's own eye gets -inf. Everything is
        computed from the board, without the incremental updates that a rollout uses.
        """

    def rollouts(
        self, games: Sequence[Game], seeds: NDArray[np.uint64]
    ) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """Play one rollout from each game, and return arrays of their outcomes and their lengths.

        An outcome is +1, 0 or -1 for the side that was to move. A length is a number of moves.
        """

    def draw_counts(
        self, game: Game, actions: Sequence[int], draws: int, seed: int
    ) -> NDArray[np.int64]:
        """Sample a rollout's next move `draws` times, and return how often each action came up.

        The rollout starts from `game`, and first plays `actions`. A rollout updates its move
        probabilities incrementally, and this lets a test check them against `logits`.
        """
