"""What the trainers' losses have in common."""

from collections.abc import Callable

from torch import Tensor

from keima.base.plugins import load_plugin
from keima.training.settings import LossSettings

Loss = Callable[[dict[str, Tensor], dict[str, Tensor]], Tensor]
"""Takes the network's outputs and the batch, and gives one number."""


def plugin_loss(settings: LossSettings) -> Loss | None:
    return load_plugin(settings.loss, settings.loss_settings) if settings.loss else None


def entropy(logits: Tensor) -> Tensor:
    """The mean over a batch, in nats."""
    logs = logits.detach().log_softmax(1)
    return -(logs.exp() * logs).sum(1).mean()
