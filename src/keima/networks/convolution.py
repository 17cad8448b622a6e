"""The 3x3 convolution. On a CPU the core computes it, by Winograd's method, which torch lacks."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from keima._native import convolution as native
from keima.networks.core_backend import TAPS_TO_TERMS

_TAPS_TO_TERMS = torch.from_numpy(TAPS_TO_TERMS)


class Convolution(nn.Conv2d):
    """It keeps the board's size, and can add a skip and apply ReLU to its result."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=bias)
        self._frozen: tuple[NDArray[np.float32], NDArray[np.float32] | None] | None = None

    def freeze(self) -> None:
        """The weights will not change again, so they need to be transformed only once."""
        if self._suits_the_core(self.weight):
            bias = None if self.bias is None else self.bias.detach().numpy()
            self._frozen = _transform(_padded(self.weight)), bias

    def forward(self, features: Tensor, skip: Tensor | None = None, relu: bool = False) -> Tensor:
        if self._frozen:
            return _convolve(_padded(features), *self._frozen, skip, relu)
        if not self._suits_the_core(features):
            return finish(super().forward(features), skip, relu)
        result: Tensor = _Winograd.apply(  # type: ignore[no-untyped-call]
            _padded(features), _padded(self.weight), self.bias, skip, relu
        )
        return result

    def _suits_the_core(self, tensor: Tensor) -> bool:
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
        result = _convolve(features, _transform(weight), biases, skip, relu)
        context.save_for_backward(features, weight, result if relu else None)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, weight, rectified = context.saved_tensors
        for_features, _, for_bias, for_skip, _ = context.needs_input_grad
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        if rectified is not None:
            gradient = torch.ops.aten.threshold_backward(gradient, rectified, 0)
        threads = min(torch.get_num_threads(), 8)  # each has sums of its own
        arrays = _as_array(features), _as_array(gradient)
        terms = torch.from_numpy(native.filter_gradients(*arrays, threads)).sum(0)
        taps = (_TAPS_TO_TERMS.T @ terms.flatten(1)).view(3, 3, *terms.shape[1:])
        reverse = weight.flip(2, 3).transpose(0, 1)
        return (
            _convolve(gradient, _transform(reverse)) if for_features else None,
            taps.permute(3, 2, 0, 1),
            gradient.sum((0, 2, 3)) if for_bias else None,
            gradient if for_skip else None,
            None,
        )


def _convolve(
    features: Tensor,
    filters: NDArray[np.float32],
    bias: NDArray[np.float32] | None = None,
    skip: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    shape = (len(features), filters.shape[2], *features.shape[2:])
    result = torch.empty(shape, memory_format=torch.channels_last)
    arrays = _as_array(features), filters, _as_array(result)
    added = None if skip is None else _as_array(skip)
    native.convolve(*arrays, bias, added, relu, torch.get_num_threads())
    return result


def _transform(weight: Tensor) -> NDArray[np.float32]:
    terms = _TAPS_TO_TERMS @ weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
    return terms.view(-1, weight.shape[1], weight.shape[0]).numpy()


def _padded(tensor: Tensor) -> Tensor:
    """With channels of zeros, up to a count that the core takes."""
    missing = -tensor.shape[1] % native.CHANNEL_STEP
    if not missing:
        return tensor
    return F.pad(tensor.permute(0, 2, 3, 1), (0, missing)).permute(0, 3, 1, 2)


def _as_array(features: Tensor) -> NDArray[np.float32]:
    return np.ascontiguousarray(features.detach().numpy().transpose(0, 2, 3, 1))
