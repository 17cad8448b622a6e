"""The policy-value network trains on labelled games of several board sizes."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from keima.base.settings import Resources
from keima.data.ownership import OwnershipDataset
from keima.data.positions import PositionDataset
from keima.networks.zero import ZeroNetwork
from keima.training.batches import Batches, InterleavedBatches
from keima.training.settings import PolicyValueSettings
from keima.training.zero import ZeroModule

_ROUND = 200  # steps, in which each board size gets its share


class PolicyValueModule(ZeroModule):
    settings: PolicyValueSettings

    def __init__(
        self,
        network: ZeroNetwork,
        archives: Sequence[OwnershipDataset],
        self_play: Sequence[OwnershipDataset],
        held_out: Mapping[str, OwnershipDataset],
        settings: PolicyValueSettings,
        resources: Resources,
        seed: int,
    ) -> None:
        """The first of the archives has the main board. `held_out` is by the curves' prefixes."""
        super().__init__(network, archives[0], True, settings, resources, seed)
        self._archives, self._self_play, self._held_out = archives, self_play, held_out

    def batches(self) -> InterleavedBatches:
        """The other boards share their steps by their numbers of positions."""
        main, everything = self._archives[0].size, [*self._archives, *self._self_play]
        others = sorted({each.size for each in everything} - {main})
        lengths = [sum(len(each) for each in everything if each.size == size) for size in others]
        steps = _ROUND * self.settings.other_sizes_share
        counts = [int(np.ceil(steps * length / sum(lengths))) for length in lengths]
        kinds = [self._batches_of(size) for size in (main, *others)]
        return InterleavedBatches(kinds, [max(_ROUND - sum(counts), 1), *counts])

    def _batches_of(self, size: int) -> Batches:
        sources = [each for each in (*self._archives, *self._self_play) if each.size == size]
        whole = self.settings.batch_size
        played = int(whole * self.settings.self_play_share)
        counts = [whole - played, played] if len(sources) == 2 else [whole]
        parts = [(source, count) for source, count in zip(sources, counts, strict=True) if count]
        return Batches(parts, self._encoder, self.seed, self.ranks)

    def training_step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Compiling for each of the other boards would take longer than their steps do."""
        planes = self.hardware.planes(batch["planes"])
        is_main = planes.shape[2] == self._archives[0].size
        return (self._run if is_main else self._losses)(planes, batch)

    def measure(self) -> dict[str, float]:
        self.network.eval()
        figures = {
            f"{prefix}_{name}": figure
            for prefix, positions in self._held_out.items()
            for name, figure in self._mean_losses(positions).items()
        }
        self.network.train()
        return figures

    def _mean_losses(self, positions: PositionDataset) -> dict[str, float]:
        found: dict[str, list[float]] = {}
        for sample in positions.samples(positions.spread(self.settings.validation_positions)):
            arrays = self._encoder(sample, np.zeros(len(sample.games), np.uint8))
            batch = {name: self.hardware.send(torch.from_numpy(a)) for name, a in arrays.items()}
            with torch.no_grad():
                for name, loss in self._losses(batch["planes"].float(), batch).items():
                    found.setdefault(name, []).append(float(loss))
        return {name: float(np.mean(losses)) for name, losses in found.items()}
