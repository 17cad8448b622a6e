"""Batches of stored positions, indexed by step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keima._native.shuffle import draw
from keima.data.samples import Examples, Sample
from keima.go.planes import encode
from keima.go.symmetry import action_images
from keima.training.ranks import Ranks

Encoder = Callable[[Sample[Any], NDArray[np.uint8]], dict[str, NDArray[Any]]]
"""Takes positions and a symmetry for each."""


@dataclass(frozen=True)
class Batches:
    """`batches[step]` is this rank's share of a batch that depends on the seed and step alone."""

    sources: Sequence[tuple[Examples, int]]
    """Each with the number of positions that it gives to a whole batch."""
    encoder: Encoder
    seed: int
    ranks: Ranks

    def __getitem__(self, step: int) -> dict[str, NDArray[Any]]:
        samples, symmetries, dealt = [], [], 0
        for positions, count in self.sources:
            places = np.arange(count)
            mine = places[(places + dealt) % self.ranks.count == self.ranks.rank]
            indices, turned = draw(step * count + mine, len(positions), self.seed)
            samples.append(positions.take(indices))
            symmetries.append(turned)
            dealt += count
        return self.encoder(Sample.join(samples), np.concatenate(symmetries))


class InterleavedBatches:
    """Batches of several kinds in turn, such as one for each board size."""

    def __init__(self, kinds: Sequence[Batches], counts: Sequence[int]) -> None:
        """In each round, every kind gives its count of batches, evenly spaced."""
        self._kinds, self._counts = kinds, counts
        self._round = sorted(
            ((n + 0.5) / count, kind, n) for kind, count in enumerate(counts) for n in range(count)
        )

    def __getitem__(self, step: int) -> dict[str, NDArray[Any]]:
        rounds, place = divmod(step, len(self._round))
        _, kind, number = self._round[place]
        return self._kinds[kind][rounds * self._counts[kind] + number]


@dataclass(frozen=True)
class PlaneEncoder:
    planes: int

    def __call__(self, sample: Sample, symmetries: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
        planes = encode(sample.games, self.planes, symmetries)
        return {"planes": planes} | labels(sample, symmetries)


def labels(sample: Sample, symmetries: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    """All that there is to learn from a sample, turned as its planes are."""
    images = action_images(sample.games[0].size)[symmetries]
    moves = images[np.arange(len(images)), sample.moves]
    found: dict[str, NDArray[Any]] = {"moves": moves, "outcomes": sample.outcomes}
    for name in ("komis", "rank_gaps", "move_weights"):
        if (column := getattr(sample, name)) is not None:
            found[name] = column
    for name, by_action in (("owners", sample.owners), ("targets", sample.targets)):
        if by_action is not None:
            found[name] = np.empty_like(by_action)
            np.put_along_axis(found[name], images[:, : by_action.shape[1]], by_action, axis=1)
    return found
