"""Optimisers. The rate is set from outside at each step."""

from typing import Any

import torch
from torch import Tensor, nn

from keima.training.settings import Optimisation


def make_optimizer(module: nn.Module, settings: Optimisation) -> torch.optim.Optimizer:
    weights, rate, decay = list(module.parameters()), settings.learning_rate, settings.weight_decay
    if settings.optimizer == "sgd":
        return torch.optim.SGD(weights, rate, settings.momentum, weight_decay=decay)
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(weights, rate, weight_decay=decay)
    return Muon(weights, rate, decay)


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024) for the filters of convolutions, and AdamW for all else.

    torch's own Muon takes only matrices and computes in bf16, which most CPUs must emulate.
    Updates are scaled to the size of AdamW's, so that one rate serves both.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weights in group["params"]:
                    if weights.grad is None:
                        continue
                    is_filter = weights.ndim == 4 and len(weights) > 1
                    direction = _muon if is_filter else _adam
                    update = direction(weights.grad, self.state[weights])
                    weights.mul_(1 - group["lr"] * group["weight_decay"])
                    weights.sub_(update, alpha=group["lr"])
        return loss


def _muon(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    momentum = state.setdefault("momentum", torch.zeros_like(gradient)).lerp_(gradient, 0.05)
    matrix = gradient.lerp(momentum, 0.95).flatten(1)
    matrix = matrix / (matrix.norm() + 1e-12)
    with torch.autocast(matrix.device.type, enabled=False):
        for _ in range(5):  # Newton-Schulz steps push every singular value towards 1
            gram = matrix @ matrix.T
            matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    update: Tensor = matrix.view(gradient.shape) * 0.2 * max(matrix.shape) ** 0.5
    return update


def _adam(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    count = state["count"] = state.get("count", 0) + 1
    mean = state.setdefault("mean", torch.zeros_like(gradient)).lerp_(gradient, 0.1)
    square = state.setdefault("square", torch.zeros_like(gradient)).lerp_(gradient**2, 0.01)
    update: Tensor = mean / (1 - 0.9**count) / ((square / (1 - 0.99**count)).sqrt() + 1e-8)
    return update
