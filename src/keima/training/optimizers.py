"""Optimisers. `fit` sets the learning rate at each step."""

from typing import Any

import torch
from torch import Tensor, nn

from keima.training.settings import Optimisation
from keima.training.shampoo import Shampoo


def make_optimizer(module: nn.Module, settings: Optimisation) -> torch.optim.Optimizer:
    weights, rate, decay = list(module.parameters()), settings.learning_rate, settings.weight_decay
    if settings.optimizer == "sgd":
        return torch.optim.SGD(weights, rate, settings.momentum, weight_decay=decay)
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(weights, rate, weight_decay=decay)
    if settings.optimizer == "shampoo":
        return Shampoo(module, rate, decay)
    return Muon(weights, rate, decay)


class Muon(torch.optim.Optimizer):
    """An optimiser that uses Muon (Jordan et al., 2024) for convolution filters, and else AdamW.

    torch's own Muon is not used, because it takes only matrices and computes in bf16, which most
    CPUs must emulate. Muon's updates are scaled to the size of AdamW's, so that one learning rate
    serves both.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        """Update the weights.

        Each operation acts on a list of tensors, since kernel launches dominate a GPU's time.
        """
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                alike: dict[torch.Size | None, list[Tensor]] = {}
                for weights in group["params"]:
                    if weights.grad is not None:
                        is_filter = weights.ndim == 4 and len(weights) > 1
                        alike.setdefault(weights.shape if is_filter else None, []).append(weights)
                for shape, tensors in alike.items():
                    gradients, states = [t.grad for t in tensors], [self.state[t] for t in tensors]
                    updates = (_muon if shape else _adam)(gradients, states)
                    torch._foreach_mul_(tensors, 1 - group["lr"] * group["weight_decay"])
                    torch._foreach_sub_(tensors, updates, alpha=group["lr"])
        return loss


def _muon(gradients: list[Any], states: list[dict[str, Any]]) -> list[Tensor]:
    momenta = _averages("momentum", gradients, states, 0.05)
    nesterov = torch._foreach_lerp(gradients, momenta, 0.95)
    if gradients[0].is_cpu:  # processed one at a time, the matrices stay in the cache
        return [_orthogonalised(each.flatten(1)).view(each.shape) for each in nesterov]
    stack = torch.stack(nesterov)
    updates = _orthogonalised(stack.flatten(2)).view(-1, *stack.shape[2:])
    # Match the weights' channels-last layout, or torch would update the tensors one by one.
    return list(updates.contiguous(memory_format=torch.channels_last).chunk(len(stack)))


def _orthogonalised(matrix: Tensor) -> Tensor:
    matrix = matrix / (torch.linalg.vector_norm(matrix, dim=(-2, -1), keepdim=True) + 1e-12)
    with torch.autocast(matrix.device.type, enabled=False):
        for _ in range(5):  # Newton-Schulz steps push every singular value towards 1
            gram = matrix @ matrix.mT
            matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    update: Tensor = matrix * 0.2 * max(matrix.shape[-2:]) ** 0.5
    return update


def _adam(gradients: list[Any], states: list[dict[str, Any]]) -> list[Tensor]:
    for state in states:
        state["count"] = state.get("count", 0) + 1
    means = _averages("mean", gradients, states, 0.1)
    squares = _averages("square", list(torch._foreach_pow(gradients, 2)), states, 0.01)
    mean = torch._foreach_div(means, [1 - 0.9 ** state["count"] for state in states])
    square = torch._foreach_div(squares, [1 - 0.99 ** state["count"] for state in states])
    return list(torch._foreach_div(mean, torch._foreach_add(torch._foreach_sqrt(square), 1e-8)))


def _averages(
    name: str, values: list[Tensor], states: list[dict[str, Any]], rate: float
) -> list[Tensor]:
    """Move an exponential moving average towards each of `values`, and return the averages.

    The average of `values[i]` is kept in `states[i][name]`. `rate` is the weight of the new value.
    """
    for value, state in zip(values, states, strict=True):
        if name not in state:
            state[name] = torch.zeros_like(value)
    averages = [state[name] for state in states]
    torch._foreach_lerp_(averages, values, rate)
    return averages
