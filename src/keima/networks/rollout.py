"""The rollout policy and the tree policy, which are linear softmax models over mined patterns.

This module does not import torch.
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
    """The patterns that have a weight of their own, as keys of each kind."""

    def __init__(self, keys: Mapping[str, NDArray[np.uint64]]) -> None:
        self.keys = {kind: keys[kind] for kind in PATTERN_KINDS}

    def __reduce__(self) -> tuple[Any, ...]:
        return Patterns, (self.keys,)

    @classmethod
    def mine(cls, samples: Iterable[Sample], most: Mapping[str, int], least_count: int) -> Self:
        """Collect the `most[kind]` most frequently played patterns of each kind.

        A pattern that was played fewer than `least_count` times is left out.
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
        """Return a policy that gives every sensible move the same probability."""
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
        """Return the rollout policy's logits, as an Evaluator. Only sensible moves are allowed."""
        return NetOutput(policy=self.native.logits(games, tree=False))

    def tree_policy(self, games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        """Return the tree policy's logits, as an Evaluator. Only sensible moves are allowed."""
        return NetOutput(policy=self.native.logits(games, tree=True))

    def rollouts(self, games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        """Return the outcome of one rollout from each game as its value, as an Evaluator."""
        seeds = np.arange(len(games), dtype=np.uint64) if seeds is None else seeds
        return NetOutput(value=self.native.rollouts(games, seeds)[0])
