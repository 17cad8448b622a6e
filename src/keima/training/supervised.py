"""The SL policy and the value network: both learn from stored positions."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from keima.base.settings import Resources
from keima.data.positions import Positions
from keima.networks.accuracy import move_scores, summarise_moves, summarise_values, value_scores
from keima.networks.networks import Network
from keima.training.batches import Batches, PlaneEncoder
from keima.training.settings import SupervisedSettings
from keima.training.trainee import Trainee


class _Supervised(Trainee):
    has_fixed_shapes = True

    def __init__(
        self,
        network: Network,
        train: Sequence[tuple[Positions, int]],
        validation: Positions,
        settings: SupervisedSettings,
        resources: Resources,
        seed: int,
    ) -> None:
        """`train` pairs each source of positions with its part of a batch."""
        super().__init__(settings, resources, seed)
        self.network: Network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A function is no submodule, so checkpoints are the same either way.
        self._run = torch.compile(network.forward) if resources.compile else network.forward
        self._train, self._validation = train, validation
        self._held_out = validation.spread(settings.validation_positions)[self.ranks.share]

    def batches(self) -> Batches:
        encoder = PlaneEncoder(self.network.architecture.planes)
        return Batches(self._train, encoder, self.seed, self.ranks)


class PolicyTrainee(_Supervised):
    """Maximises the likelihood of the moves played."""

    def training_step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits = self._run(self.hardware.planes(batch["planes"]))
        return {
            "loss": F.cross_entropy(logits, batch["moves"]),
            "train_top1": (logits.argmax(1) == batch["moves"]).float().mean(),
        }

    def measure(self) -> dict[str, float]:
        scores = move_scores(self.frozen(self.network), self._validation.samples(self._held_out))
        summary = summarise_moves(self.ranks.pool(scores))
        return {f"validation_{name}": figure for name, figure in summary.items()}


class ValueTrainee(_Supervised):
    """Minimises the squared error of the outcomes."""

    def training_step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        values = self._run(self.hardware.planes(batch["planes"]))
        return {"loss": F.mse_loss(values, batch["outcomes"])}

    def measure(self) -> dict[str, float]:
        scores = value_scores(self.frozen(self.network), self._validation.samples(self._held_out))
        summary = summarise_values(self.ranks.pool(scores))
        return {f"validation_{name}": figure for name, figure in summary.items()}
