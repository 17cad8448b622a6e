"""The base class of the Lightning modules that `fit` trains."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Protocol

import pytorch_lightning as pl
import torch
from torch import Tensor

from keima.base.plugins import load_plugin
from keima.base.settings import Resources
from keima.networks.hardware import Hardware
from keima.networks.inference import NetworkEvaluator
from keima.networks.networks import Network
from keima.networks.torch_backend import network_evaluator
from keima.networks.trunks import train_in_16_bits
from keima.training.optimizers import make_optimizer
from keima.training.ranks import Ranks
from keima.training.settings import LossSettings, Optimisation


class Steps(Protocol):
    def __getitem__(self, step: int, /) -> Any:
        """Return the batch for a step. This may be called in another process."""


class TrainingModule(pl.LightningModule, ABC):
    """A module that `fit` can train. Subclasses define `batches`, `training_step` and `measure`.

    `training_step` returns {"loss": ...}, with any other metrics to average for the learning
    curves.
    """

    has_fixed_shapes = False
    """Whether every training step is quick, and has the same tensor shapes as the others.

    If so, cuDNN may benchmark its kernels, and several steps may be queued on a GPU before their
    metrics are read.
    """
    updates_per_step = 1
    """The number of optimiser updates for each step that the user's `steps` setting counts."""
    network: Network

    def __init__(self, settings: Optimisation, resources: Resources, seed: int) -> None:
        super().__init__()
        self.settings, self.resources, self.seed = settings, resources, seed
        self.ranks = Ranks.from_environment()
        self.precision = Hardware.choose(resources).dtype

    @abstractmethod
    def batches(self) -> Steps: ...

    @abstractmethod
    def measure(self) -> dict[str, float]:
        """Return the metrics on held-out data, for one point of the learning curves.

        If several processes train together, they all call this method.
        """

    def save(self, folder: Path, **description: Any) -> None:
        """Save the trained model in `folder`, with `description` as fields of its metadata."""
        self.network.annotate(**description)
        self.network.save(folder)

    def on_fit_start(self) -> None:
        if self.resources.chosen_precision() == "auto":
            train_in_16_bits(self)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimizer(self, self.settings)

    @property
    def hardware(self) -> Hardware:
        return Hardware(self.device, self.precision)

    @property
    def threads(self) -> int:
        """This process's share of the machine's cores."""
        return max(self.resources.core_count() // self.ranks.on_this_node, 1)

    @property
    def steps_between_reads(self) -> int:
        """How many steps run before their metrics are copied from the device to the CPU.

        Each copy makes the CPU wait for the GPU, so it is done for several steps at once.
        """
        return 32 if self.has_fixed_shapes and self.device.type != "cpu" else 1

    def evaluator(self, network: Network) -> NetworkEvaluator:
        return network_evaluator(network, self.hardware)


class StoredPositionsModule(TrainingModule):
    """A module that trains a network on stored positions. Subclasses define `_losses`."""

    has_fixed_shapes = True

    def __init__(
        self, network: Network, settings: LossSettings, resources: Resources, seed: int
    ) -> None:
        super().__init__(settings, resources, seed)
        self.network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A compiled function is not a submodule, so compiling does not change the checkpoints.
        self._run = torch.compile(self._losses) if resources.compile else self._losses
        self._plugin = load_plugin(settings.loss, settings.loss_settings) if settings.loss else None

    def training_step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return self._run(self.hardware.planes(batch["planes"]), batch)

    @abstractmethod
    def _losses(self, planes: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the batch's `loss`, and any other metrics for the learning curves."""


def entropy(logits: Tensor) -> Tensor:
    """Return the policy's mean entropy over a batch, in nats."""
    logs = logits.detach().log_softmax(1)
    return -(logs.exp() * logs).sum(1).mean()
