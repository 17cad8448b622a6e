"""A 3x3 convolution layer for torch.

On a CPU, Keima's C++ code computes it by Winograd's method, which torch lacks.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from keima._native import convolution as native
from keima.networks.core_backend import TAPS_TO_TERMS, core_filters

_TAPS_TO_TERMS = torch.from_numpy(TAPS_TO_TERMS)


class Convolution(nn.Conv2d):
    """A 3x3 convolution that keeps the board's size, with an optional skip connection and ReLU."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=bias)
        self._frozen: tuple[native.Filters, NDArray[np.float32] | None] | None = None

    def freeze(self) -> None:
        """Speed up CPU inference by applying Winograd's transform to the weights now, only once.

        The weights must not change afterwards.
        """
        if self.suits_the_core(self.weight):
            bias = None if self.bias is None else self.bias.detach().numpy()
            self._frozen = transformed(padded(self.weight)), bias

    def forward(self, features: Tensor, skip: Tensor | None = None, relu: bool = False) -> Tensor:
        if self._frozen:
            return convolve(padded(features), *self._frozen, skip, relu)
        if not self.suits_the_core(features):
            return finish(super().forward(features), skip, relu)
        result: Tensor = _Winograd.apply(  # type: ignore[no-untyped-call]
            padded(features), padded(self.weight), self.bias, skip, relu
        )
        return result

    def suits_the_core(self, tensor: Tensor) -> bool:
        fits = self.out_channels % native.CHANNEL_STEP == 0 and tensor.dtype == torch.float32
        is_torchs = torch.is_autocast_enabled("cpu") or torch.compiler.is_exporting()
        return fits and tensor.is_cpu and not is_torchs


def finish(result: Tensor, skip: Tensor | None, relu: bool) -> Tensor:
    result = result if skip is None else result.add_(skip)
    return result.relu_() if relu else result


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        skip: Tensor | None,
        relu: bool,
    ) -> Tensor:
        biases = None if bias is None else bias.detach().numpy()
        result = convolve(features, transformed(weight), biases, skip, relu)
        context.save_for_backward(features, weight, result if relu else None)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, weight, rectified = context.saved_tensors
        for_features, _, for_bias, for_skip, _ = context.needs_input_grad
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        if rectified is not None:
            gradient = torch.ops.aten.threshold_backward(gradient, rectified, 0)
        backward = BackwardPass(weight)
        backward.add(features, gradient)
        return (
            backward.to_inputs(gradient) if for_features else None,
            backward.weight_gradient(),
            backward.bias_gradient() if for_bias else None,
            gradient if for_skip else None,
            None,
        )


class BackwardPass:
    """The backward pass of one 3x3 convolution, for a batch that may be given in several pieces.

    With `quantises`, the products have 16-bit factors where that is faster: integers for the
    input's gradient, and bf16 for that of the filters.
    """

    def __init__(self, weight: Tensor, quantises: bool = False) -> None:
        self._reversed = transformed(weight.flip(2, 3).transpose(0, 1), quantises)
        self._in_bf16 = quantises and native.HAS_FAST_BF16
        threads = min(torch.get_num_threads(), 8)  # each thread has its own gradient sums
        self._sums = torch.zeros(threads, len(_TAPS_TO_TERMS), weight.shape[1], len(weight))
        self._biases = torch.zeros(threads, len(weight))

    def add(self, features: Tensor, gradient: Tensor) -> None:
        """Accumulate the weights' gradient, from the layer's input and its output's gradient."""
        arrays = _as_array(features), _as_array(gradient), self._sums.numpy(), self._biases.numpy()
        native.add_weight_gradients(*arrays, native.LANES, self._in_bf16)

    def to_inputs(
        self, gradient: Tensor, skip: Tensor | None = None, gate: Tensor | None = None
    ) -> Tensor:
        """Return the gradient of the convolution's input, given the `gradient` of its output.

        `skip` is a gradient from a skip connection, which is added. The sum is then set to zero
        where `gate` is not positive, which backpropagates through a ReLU whose output was `gate`.
        """
        return convolve(gradient, self._reversed, skip=skip, gate=gate)

    def weight_gradient(self) -> Tensor:
        terms = self._sums.sum(0)
        taps = (_TAPS_TO_TERMS.T @ terms.flatten(1)).view(3, 3, *terms.shape[1:])
        return taps.permute(3, 2, 0, 1)

    def bias_gradient(self) -> Tensor:
        return self._biases.sum(0)


def convolve(
    features: Tensor,
    filters: native.Filters,
    bias: NDArray[np.float32] | None = None,
    skip: Tensor | None = None,
    relu: bool = False,
    gate: Tensor | None = None,
) -> Tensor:
    shape = (len(features), filters.outputs, *features.shape[2:])
    result = torch.empty(shape, memory_format=torch.channels_last)
    arrays = _as_array(features), filters, _as_array(result)
    added, gates = (None if each is None else _as_array(each) for each in (skip, gate))
    native.convolve(*arrays, bias, added, relu, gates, torch.get_num_threads())
    return result


def transformed(weight: Tensor, quantises: bool = False) -> native.Filters:
    """Apply Winograd's transform, which turns each 3x3 filter of `weight` into 36 numbers."""
    terms = _TAPS_TO_TERMS @ weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
    return core_filters(terms.view(-1, weight.shape[1], weight.shape[0]).numpy(), quantises)


def padded(tensor: Tensor) -> Tensor:
    """Append channels of zeros until their number is a multiple of 16, as the C++ code needs."""
    missing = -tensor.shape[1] % native.CHANNEL_STEP
    if not missing:
        return tensor
    return F.pad(tensor.permute(0, 2, 3, 1), (0, missing)).permute(0, 3, 1, 2)


def _as_array(features: Tensor) -> NDArray[np.float32]:
    return np.ascontiguousarray(features.detach().numpy().transpose(0, 2, 3, 1))
