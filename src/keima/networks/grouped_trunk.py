"""Training a residual trunk on a CPU, with a few boards at a time going through all its layers.

Autograd takes the whole batch through one layer after another, so every feature map makes many
trips to main memory, and those take as long as the arithmetic. Here the batch is split into small
groups of boards, whose features and gradients stay in the CPU's cache. The trunk is the residual
one of trunks.py, without batch norm.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from keima.networks.convolution import BackwardPass, convolve, padded, transformed

_POINTS_PER_THREAD = 6_000  # in a group: sixteen boards of 19x19
_STEM = "0.0"


def run_in_groups(planes: Tensor, weights: Mapping[str, Tensor], quantises: bool) -> Tensor:
    """Run a residual trunk without batch norm on a few boards at a time, and return its features.

    `weights` has the trunk's parameters by name. Gradients flow back to them, but not to `planes`.
    With `quantises`, the products have 16-bit factors where that is faster.
    """
    weights = {**weights, f"{_STEM}.weight": padded(weights[f"{_STEM}.weight"])}
    features: Tensor = _Grouped.apply(padded(planes), list(weights), quantises, *weights.values())  # type: ignore[no-untyped-call]
    return features


@dataclass(frozen=True)
class _Activations:
    """The tensors that a residual block's forward pass on a few boards saves for gradients."""

    inputs: Tensor
    inner: Tensor
    pooled: Tensor | None = None
    """Each channel's mean and scaled maximum over the board, as [board, 2 * width].

    It is None unless the residual block has global pooling.
    """
    highest_points: Tensor | None = None
    """For global pooling, the point at which each channel has its maximum, as [board, width, 1]."""


class _Pass:
    """The forward and backward pass of a batch through a residual trunk, a few boards at a time."""

    def __init__(self, weights: Mapping[str, Tensor], quantises: bool) -> None:
        self._weights = weights
        self._blocks = [name.split(".")[0] for name in weights if name.endswith("first.0.weight")]
        layers = [name.removesuffix(".bias") for name in weights if name.endswith(".bias")]
        self._filters = {n: transformed(weights[f"{n}.weight"], quantises) for n in layers}
        self._backward = {n: BackwardPass(weights[f"{n}.weight"], quantises) for n in layers}
        self._gradients = {name: torch.zeros_like(tensor) for name, tensor in weights.items()}

    def forward(self, planes: Tensor) -> tuple[Tensor, list[_Activations]]:
        features, kept = self._convolve(_STEM, planes), []
        for block in self._blocks:
            inner, skip = self._convolve(f"{block}.first.0", features), features
            if (shift := self._weights.get(f"{block}.shift.weight")) is None:
                kept.append(_Activations(features, inner))
            else:
                highest, points = F.max_pool2d(inner, inner.shape[2:], return_indices=True)
                pooled = torch.cat([inner.mean((2, 3)), highest.flatten(1) / 4], 1)
                kept.append(_Activations(features, inner, pooled, points.flatten(2)))
                skip = features + F.linear(pooled, shift)[:, :, None, None]
            features = self._convolve(f"{block}.second.0", inner, skip)
        return features, kept

    def backward(self, planes: Tensor, kept: list[_Activations], gradient: Tensor) -> None:
        """Backpropagate a few boards through the trunk, and add to the weights' gradients.

        `kept` has the activations that `forward` returned for these boards. `gradient` is the
        gradient of the trunk's output before its last ReLU.
        """
        for block, own in zip(reversed(self._blocks), reversed(kept), strict=True):
            second = self._learn(f"{block}.second.0", own.inner, gradient)
            by_pooling = None if own.pooled is None else self._unpool(block, own, gradient)
            inner = second.to_inputs(gradient, by_pooling, gate=own.inner)
            first = self._learn(f"{block}.first.0", own.inputs, inner)
            gradient = first.to_inputs(inner, gradient, gate=own.inputs)
        self._learn(_STEM, planes, gradient)

    def gradients(self) -> list[Tensor]:
        """Return each weight tensor's gradient over the whole batch, in the weights' order."""
        for name, backward in self._backward.items():
            self._gradients[f"{name}.weight"] = backward.weight_gradient()
            self._gradients[f"{name}.bias"] = backward.bias_gradient()
        return list(self._gradients.values())

    def _convolve(self, layer: str, features: Tensor, skip: Tensor | None = None) -> Tensor:
        bias = self._weights[f"{layer}.bias"].numpy()
        return convolve(features, self._filters[layer], bias, skip, relu=True)

    def _learn(self, layer: str, features: Tensor, gradient: Tensor) -> BackwardPass:
        """Add a few boards' contribution to the gradients of a convolution's filters and biases.

        `features` is the layer's input, and `gradient` is its output's gradient. The object that is
        returned can compute the input's gradient.
        """
        self._backward[layer].add(features, gradient)
        return self._backward[layer]

    def _unpool(self, block: str, own: _Activations, gradient: Tensor) -> Tensor:
        """Backpropagate through a residual block's global pooling.

        Return the gradient of the pooling's input, `own.inner`. Also add to the gradient of the
        linear layer that reads the pooled features.
        """
        assert own.pooled is not None
        assert own.highest_points is not None
        name, of_shift = f"{block}.shift.weight", gradient.sum((2, 3))
        self._gradients[name] += of_shift.T @ own.pooled
        of_means, of_highest = (of_shift @ self._weights[name])[:, :, None].chunk(2, 1)
        passed = torch.empty_like(own.inner)
        points = passed.flatten(2)  # a view
        points.copy_(of_means / points.shape[2]).scatter_add_(2, own.highest_points, of_highest / 4)
        return passed


class _Grouped(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, planes: Tensor, names: list[str], quantises: bool, *weights: Tensor
    ) -> Tensor:
        points = _POINTS_PER_THREAD * torch.get_num_threads()
        context.boards = max(points // planes.shape[2] ** 2, 1)
        named = {name: each.detach() for name, each in zip(names, weights, strict=True)}
        context.trunk = _Pass(named, quantises)
        groups = [context.trunk.forward(group) for group in planes.split(context.boards)]
        context.kept = [kept for _, kept in groups]
        features = torch.cat([result for result, _ in groups])
        context.save_for_backward(planes, features)
        return features

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        tensors = (*context.saved_tensors, gradient.contiguous(memory_format=torch.channels_last))
        groups = list(zip(*(each.split(context.boards) for each in tensors), strict=True))
        for planes, features, own_gradient in reversed(groups):  # the last is still in the cache
            before_relu = torch.ops.aten.threshold_backward(own_gradient, features, 0)
            context.trunk.backward(planes, context.kept.pop(), before_relu)
        return None, None, None, *context.trunk.gradients()
