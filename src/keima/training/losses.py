"""Functions that the losses of several trainers share."""

from collections.abc import Callable

from torch import Tensor

from keima.base.plugins import load_plugin
from keima.training.settings import LossSettings

Loss = Callable[[dict[str, Tensor], dict[str, Tensor]], Tensor]
"""A function that computes a scalar loss from the network's outputs and the batch."""


def plugin_loss(settings: LossSettings) -> Loss | None:
    return load_plugin(settings.loss, settings.loss_settings) if settings.loss else None


def entropy(logits: Tensor) -> Tensor:
    """Return the policy's mean entropy over a batch, in nats."""
    logs = logits.detach().log_softmax(1)
    return -(logs.exp() * logs).sum(1).mean()
