"""Training batches of stored positions, which are looked up by the number of the step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keima._native.shuffle import draw
from keima.data.samples import Examples, Sample
from keima.games.go import GO
from keima.games.spec import Encoder, GameSpec, transformed
from keima.training.ranks import Ranks

BatchEncoder = Callable[[Sample[Any], NDArray[np.uint8]], dict[str, NDArray[Any]]]
"""A function that turns positions into a training batch of named arrays.

Its second argument gives the board symmetry to apply to each position.
"""


@dataclass(frozen=True)
class Batches:
    """The batches of a training run, which are looked up as `batches[step]`.

    If several processes (ranks) train together, each gets its own part of the step's batch. The
    whole batch depends only on the seed and the step.
    """

    sources: Sequence[tuple[Examples, int]]
    """The datasets, each with the number of positions that it contributes to a whole batch."""
    encoder: BatchEncoder
    seed: int
    ranks: Ranks
    length: int = 1
    stride: int = 1
    """How far apart in the dataset the positions of a sequence are.

    A batch is made of sequences of `length` positions each. All positions of a sequence get the
    same board symmetry, and go to the same training process.
    """

    def __getitem__(self, step: int) -> dict[str, NDArray[Any]]:
        samples, symmetries, dealt = [], [], 0
        for positions, count in self.sources:
            places = np.arange(count)
            mine = places[(places + dealt) // self.length % self.ranks.count == self.ranks.rank]
            sequences, offsets = np.divmod(step * count + mine, self.length)
            starts, drawn = draw(sequences, len(positions), self.seed)
            samples.append(positions.take((starts + offsets * self.stride) % len(positions)))
            symmetries.append(drawn)
            dealt += count
        return self.encoder(Sample.join(samples), np.concatenate(symmetries))


class InterleavedBatches:
    """Training batches that come from several sources in turn, such as one for each board size."""

    def __init__(self, kinds: Sequence[Batches], counts: Sequence[int]) -> None:
        """Set up a repeating cycle of steps, of which `counts[i]` take a batch from `kinds[i]`.

        The steps of each kind are spread evenly over the cycle.
        """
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
    """A function that turns positions into a batch of input planes and labels for a network.

    Each position's labels are rotated or reflected in the same way as its planes.
    """

    encoder: Encoder[Any]
    game: GameSpec[Any] = GO
    has_symmetries: bool = True

    def __call__(self, sample: Sample[Any], symmetries: NDArray[np.uint8]) -> dict[str, Any]:
        symmetries = symmetries if self.has_symmetries else np.zeros_like(symmetries)
        if isinstance(sample.games[0], bytes):
            planes = transformed(self.encoder.encode_frames(sample.games), symmetries)
        else:
            planes = self.encoder(sample.games, symmetries)
        if not self.has_symmetries:
            return {"planes": planes} | _labels(sample, None)
        images = self.game.action_images(planes.shape[2])[symmetries]
        return {"planes": planes} | _labels(sample, images)


def _labels(sample: Sample[Any], images: NDArray[np.int64] | None) -> dict[str, NDArray[Any]]:
    columns = ((each.name, getattr(sample, each.name)) for each in fields(sample)[1:])
    labels = {name: column for name, column in columns if column is not None}
    if images is not None:
        labels["moves"] = images[np.arange(len(images)), sample.moves]
        for name in labels.keys() & {"owners", "targets"}:
            by_action, labels[name] = labels[name], np.empty_like(labels[name])
            np.put_along_axis(labels[name], images[:, : by_action.shape[1]], by_action, axis=1)
        if sample.next_signs is not None:
            labels["next_signs"] = sample.next_signs * (images == np.roll(images, -1, 0)).all(1)
    return labels
