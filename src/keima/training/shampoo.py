"""The Shampoo optimiser, which whitens the gradient of each layer on both of its sides.

Shampoo (Gupta et al., 2018) keeps two covariance matrices for a layer's gradient: one over the
layer's outputs and one over its inputs. As in KL-Shampoo (Lin et al., 2025), each is estimated from
gradients that the other has already whitened. A step costs a little more than Muon's, and gains
a little more: docs/distillation.md has the comparison.
"""

from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_COVARIANCE_RATE = 0.015  # the weight of one step in the covariances' moving averages
_STEPS_PER_REFRESH = 25  # eigendecompositions are too slow for every step
_DAMPING = 1e-5  # it is added to the eigenvalues, whose mean is 1
_UPDATE_SIZE = 0.2  # the root mean square of an update, which is about that of AdamW's


class Shampoo(torch.optim.Optimizer):
    """An optimiser that preconditions each convolution or linear layer as one matrix.

    A layer's bias is the matrix's last column. Whitening then also centres the layer's inputs,
    which a network without batch norm needs. Any other tensor is a matrix of its own.
    """

    def __init__(self, module: nn.Module, lr: float, weight_decay: float) -> None:
        groups: list[dict[str, list[nn.Parameter]]] = []
        for part in module.modules():
            own = list(part.parameters(recurse=False))
            is_layer = isinstance(part, nn.Conv2d | nn.Linear)
            groups += [{"params": own}] if is_layer else [{"params": [each]} for each in own]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        """Update the weights."""
        loss = closure() if closure else None
        for group in self.param_groups:
            if group["params"][0].grad is not None:
                self._step_layer(group["params"], group["lr"], group["weight_decay"])
        return loss

    @torch.no_grad()
    def _step_layer(self, tensors: list[Any], rate: float, decay: float) -> None:
        weights = tensors[0]
        gradients = [tensor.grad.reshape(len(weights), -1) for tensor in tensors]
        with torch.autocast(weights.device.type, enabled=False):
            update = _update(torch.cat(gradients, 1), self.state[weights])
        weights.mul_(1 - rate * decay)
        columns = [gradient.shape[1] for gradient in gradients]
        for tensor, own in zip(tensors, update.split(columns, 1), strict=True):
            tensor.sub_(own.reshape(tensor.shape), alpha=rate)


def _update(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    """Return the update for an [output, input] gradient, and add the gradient to `state`."""
    if not state:
        state |= {"count": 0, "momentum": torch.zeros_like(gradient)}
        for side, size in zip(("outputs", "inputs"), gradient.shape, strict=True):
            state[f"{side}_covariance"] = torch.eye(size, device=gradient.device)
            state[f"{side}_whitener"] = torch.eye(size, device=gradient.device)
    state["count"] += 1
    _estimate_whiteners(gradient, state)
    nesterov = gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
    whitened = state["outputs_whitener"] @ nesterov @ state["inputs_whitener"]
    return _UPDATE_SIZE * _normalised(whitened)


def _estimate_whiteners(gradient: Tensor, state: dict[str, Any]) -> None:
    """Add a gradient to both covariances, and now and then compute their inverse square roots."""
    count = state["count"]
    rate = max(_COVARIANCE_RATE, 4 / (4 + count))  # the first steps soon outweigh the identity
    samples = {
        "outputs": _normalised(gradient @ state["inputs_whitener"]),
        "inputs": _normalised(state["outputs_whitener"] @ gradient).T,
    }
    for side, sample in samples.items():
        covariance = state[f"{side}_covariance"]
        covariance.addmm_(sample, sample.T, beta=1 - rate, alpha=rate / sample.shape[1])
        if count < _STEPS_PER_REFRESH or count % _STEPS_PER_REFRESH == 0:
            state[f"{side}_whitener"] = _inverse_root(covariance)


def _inverse_root(covariance: Tensor) -> Tensor:
    # If training has diverged, `fit` reports it after this step, so this must not raise.
    damped = covariance.nan_to_num()
    damped.diagonal().add_(_DAMPING)
    values, vectors = torch.linalg.eigh(damped)
    root: Tensor = (vectors * values.clamp_min(_DAMPING).rsqrt()) @ vectors.T
    return root


def _normalised(matrix: Tensor) -> Tensor:
    """Scale a matrix to a root mean square of 1. A matrix of zeros stays as it is."""
    return matrix / (matrix.square().mean().sqrt() + 1e-20)
