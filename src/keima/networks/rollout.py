"""The two fast policies of AlphaGo (2016): linear softmax models over local patterns of stones.

The rollout policy plays games out to the end. The tree policy has more features, and gives a search
its priors until the policy network's arrive. This module does not import torch.
"""

import array
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keima._native import rollout as native
from keima.data.samples import Sample
from keima.go import Game
from keima.networks.evaluator import NetOutput, Seeds
from keima.networks.model_files import Description, read_model, refuse_damaged, write_model

PATTERN_KINDS = ("square", "response", "nakade", "diamond")  # in the core's order


class Patterns:
    """The local patterns of stones for which the rollout and tree policies learn a weight.

    `keys` maps each kind of pattern, such as "square" (3x3), to the integer codes of its patterns.
    """

    def __init__(self, keys: Mapping[str, NDArray[np.uint64]]) -> None:
        self.keys = {kind: keys[kind] for kind in PATTERN_KINDS}

    def __reduce__(self) -> tuple[Any, ...]:
        return Patterns, (self.keys,)

    @classmethod
    def mine(cls, samples: Iterable[Sample], most: Mapping[str, int], least_count: int) -> Self:
        """Collect the commonest patterns of stones around the moves that were played in `samples`.

        `most` maps each kind of pattern to the number to keep. A pattern that was played fewer than
        `least_count` times is left out.
        """
        played = {kind: array.array("Q") for kind in PATTERN_KINDS}  # each grows in one piece
        for sample in samples:
            columns = native.played_patterns(sample.games, sample.moves).T
            for kind, column in zip(PATTERN_KINDS, columns, strict=True):
                played[kind].frombytes(column[column != native.NO_PATTERN].tobytes())
        keys = {}
        for kind in PATTERN_KINDS:
            unique, counts = np.unique(np.asarray(played.pop(kind)), return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[: most[kind]]
            keys[kind] = unique[commonest[counts[commonest] >= least_count]]
        return cls(keys)

    @cached_property
    def features(self) -> native.FeatureSet:
        return native.FeatureSet(list(self.keys.values()))


class RolloutPolicy:
    def __init__(
        self,
        patterns: Patterns,
        rollout_weights: NDArray[np.float32],
        tree_weights: NDArray[np.float32],
    ) -> None:
        self.patterns = patterns
        self.weights = {"rollout": rollout_weights, "tree": tree_weights}
        self.native = native.LinearPolicy(patterns.features, rollout_weights, tree_weights)

    @classmethod
    def uniform(cls, patterns: Patterns | None = None) -> Self:
        """Return a policy that plays legal moves uniformly, but never fills its own eyes."""
        patterns = patterns or Patterns(dict.fromkeys(PATTERN_KINDS, np.empty(0, np.uint64)))
        zeros = np.zeros(len(patterns.features), np.float32)
        return cls(patterns, zeros, zeros)

    @classmethod
    def load(cls, folder: Path, size: int | None = None) -> Self:
        _, arrays = read_model(folder, "rollout", size)
        with refuse_damaged(folder):
            return cls(Patterns(arrays), arrays["rollout"], arrays["tree"])

    def save(self, folder: Path, size: int, data: str, start: str | None = None) -> None:
        description = Description(kind="rollout", size=size, data=data, start=start)
        write_model(folder, description, {**self.weights, **self.patterns.keys})

    def policy(self, games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        """Return the rollout policy's logits for each game, in the `policy` field of the output.

        A move that is illegal or fills the player's own eye gets -inf. This method is an Evaluator.
        """
        return NetOutput(policy=self.native.logits(games, tree=False))

    def tree_policy(self, games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        """Return the logits of the tree policy, which is the rollout policy with more features.

        A move that is illegal or fills the player's own eye gets -inf. This method is an Evaluator.
        """
        return NetOutput(policy=self.native.logits(games, tree=True))

    def rollouts(self, games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        """Play one rollout from each game, and return the outcomes in the output's `value` field.

        An outcome is +1, 0 or -1 for the side to move. This method is an Evaluator.
        """
        seeds = np.arange(len(games), dtype=np.uint64) if seeds is None else seeds
        return NetOutput(value=self.native.rollouts(games, seeds)[0])
