"""Training a residual trunk on a CPU, with a few boards at a time going through all its layers.

Autograd takes the whole batch through one layer after another, so every feature map makes many
trips to main memory, and those take as long as the arithmetic. Here the batch is split into small
groups of boards, whose features and gradients stay in the CPU's cache. Each thread takes its own
groups through all the layers, since one layer of one group is too little work to divide. The trunk
is the residual one of trunks.py, without batch norm.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from keima.networks.convolution import BackwardPass, convolve, padded, transformed

_POINTS_PER_GROUP = 6_000  # sixteen boards of 19x19
_POINTS_PER_THREAD = 3_000  # fewer are not worth another thread
_MOST_THREADS = 8  # each has its own sums of the gradients, and they share the GIL
_STEM = "0.0"
_Result = TypeVar("_Result")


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
    """One thread's forward and backward pass through a residual trunk, a few boards at a time."""

    def __init__(self, weights: Mapping[str, Tensor], quantises: bool, planes: Tensor) -> None:
        self._weights = weights
        self._groups = planes.tensor_split(_parts(planes, _POINTS_PER_GROUP))
        self._kept: list[list[_Activations]] = []
        self._blocks = [name.split(".")[0] for name in weights if name.endswith("first.0.weight")]
        layers = [name.removesuffix(".bias") for name in weights if name.endswith(".bias")]
        self._filters = {n: transformed(weights[f"{n}.weight"], quantises) for n in layers}
        self._backward = {n: BackwardPass(weights[f"{n}.weight"], quantises) for n in layers}
        self._gradients = {name: torch.zeros_like(tensor) for name, tensor in weights.items()}

    def forward(self) -> list[Tensor]:
        """Return the trunk's features for each group of boards."""
        return [self._forward(group) for group in self._groups]

    def backward(self, features: Tensor, gradient: Tensor) -> list[Tensor]:
        """Return the weights' gradients in their order, given the `gradient` of the `features`."""
        count = len(self._groups)
        parts = (features.tensor_split(count), gradient.tensor_split(count))
        # The last group goes first, because it is still in the cache.
        for planes, outputs, own in reversed(list(zip(self._groups, *parts, strict=True))):
            before_relu = torch.ops.aten.threshold_backward(own, outputs, 0)
            self._backpropagate(planes, self._kept.pop(), before_relu)
        for name, backward in self._backward.items():
            self._gradients[f"{name}.weight"] = backward.weight_gradient()
            self._gradients[f"{name}.bias"] = backward.bias_gradient()
        return list(self._gradients.values())

    def _forward(self, planes: Tensor) -> Tensor:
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
        self._kept.append(kept)
        return features

    def _backpropagate(self, planes: Tensor, kept: list[_Activations], gradient: Tensor) -> None:
        """Backpropagate a few boards through the trunk, and add to the weights' gradients.

        `kept` has the activations that `_forward` saved for these boards. `gradient` is the
        gradient of the trunk's output before its last ReLU.
        """
        for block, own in zip(reversed(self._blocks), reversed(kept), strict=True):
            second = self._learn(f"{block}.second.0", own.inner, gradient)
            by_pooling = None if own.pooled is None else self._unpool(block, own, gradient)
            inner = second.to_inputs(gradient, by_pooling, gate=own.inner)
            first = self._learn(f"{block}.first.0", own.inputs, inner)
            gradient = first.to_inputs(inner, gradient, gate=own.inputs)
        self._learn(_STEM, planes, gradient)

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
        named = {name: each.detach() for name, each in zip(names, weights, strict=True)}
        threads = min(torch.get_num_threads(), _MOST_THREADS, _parts(planes, _POINTS_PER_THREAD))

        def run(share: Tensor) -> tuple[_Pass, list[Tensor]]:
            own = _Pass(named, quantises, share)
            return own, own.forward()

        context.passes, results = zip(*_in_threads(run, planes.tensor_split(threads)), strict=True)
        features = torch.cat([group for groups in results for group in groups])
        context.save_for_backward(features)
        return features

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        tensors = (*context.saved_tensors, gradient.contiguous(memory_format=torch.channels_last))
        shares = (each.detach().tensor_split(len(context.passes)) for each in tensors)
        results = _in_threads(_Pass.backward, context.passes, *shares)
        return None, None, None, *(reduce(torch.add, each) for each in zip(*results, strict=True))


def _parts(planes: Tensor, points: int) -> int:
    """Return how many parts of about this many `points` a batch of boards makes."""
    return min(math.ceil(len(planes) * planes.shape[2] ** 2 / points), len(planes))


def _in_threads(work: Callable[..., _Result], *arguments: Sequence[Any]) -> list[_Result]:
    """Map `work` over `arguments`, with a thread for each call and torch's threads shared out."""
    calls, threads = len(arguments[0]), torch.get_num_threads()
    if calls == 1:
        return list(map(work, *arguments))
    try:
        return list(_pool(os.getpid(), calls, threads // calls).map(work, *arguments))
    finally:
        torch.set_num_threads(threads)  # the last value set is the default of later threads


@cache
def _pool(_process: int, workers: int, threads_each: int) -> ThreadPoolExecutor:
    """Return a process's lasting pool of threads. Fresh threads would cost a fifth of the speed."""

    def start() -> None:
        torch.get_num_threads()  # a thread's first call applies the default, so it must come first
        torch.set_num_threads(threads_each)

    return ThreadPoolExecutor(workers, initializer=start)
