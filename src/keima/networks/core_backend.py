"""Inference on a CPU in Keima's C++ code, without torch.

It supports residual Go networks whose heads apply one linear layer to each point of the board.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keima._native import convolution as native
from keima.networks.evaluator import Floats
from keima.networks.model_files import Description
from keima.networks.settings import ENCODER_NAMES

_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32)
TAPS_TO_TERMS = np.kron(_G / 24, _G / 24)
"""The [36, 9] matrix of Winograd's transform, which maps a 3x3 filter's 9 weights to 36 numbers."""
LEAST_VARIANCE = 0.5
"""The lower limit on the squared scale of the logistic distribution of a predicted score.

No prediction can be certain, since rule sets can score the same game a point apart.
"""

_HEADS = {
    ("policy", None, None),
    ("value", "territory", None),
    ("zero", "territory", "pointwise"),
    ("zero", "score", "pointwise"),
}
_NORM_EPSILON = 1e-5


def suits_the_core(description: Description) -> bool:
    """Return whether `CoreBackend`, the C++ inference code, supports this model's architecture."""
    shape = description.architecture
    return (
        shape is not None
        and (description.game, shape.trunk) == ("go", "residual")
        and shape.width % native.CHANNEL_STEP == 0
        and (description.kind, description.head, description.policy_head) in _HEADS
        and description.encoder in (None, *ENCODER_NAMES)
        and not description.separate_trunks
    )


def core_filters(terms: Floats, quantises: bool) -> native.Filters:
    """Prepare filters for the C++ code, from their [36, input, output] Winograd terms.

    With `quantises`, their products are of 16-bit integers, provided that the processor's vectors
    are as wide for integers as for floats.
    """
    return native.Filters(terms, quantises and native.QUANTISED_LANES == native.LANES, native.LANES)


class CoreBackend:
    """A callable that runs a network on input planes in Keima's C++ code, without torch.

    With `quantises`, it multiplies 16-bit integers instead of floats where that is faster.
    """

    def __init__(
        self,
        description: Description,
        weights: Mapping[str, NDArray[Any]],
        threads: int = 1,
        quantises: bool = False,
    ) -> None:
        assert description.architecture
        _check_shape(description, weights)
        self._description, self._threads, shape = description, threads, description.architecture
        self._weights = {name: array.astype(np.float32) for name, array in weights.items()}
        self._value = "value" if description.kind == "zero" else "head"
        # The outputs for each point: the policy's logit, and then those of the value head.
        head = np.zeros((native.POINT_OUTPUTS, shape.width), np.float32)
        if description.kind != "value":
            name = "policy.stones" if description.kind == "zero" else "head"
            head[0] = self._weights[f"{name}.weight"].ravel()
        if description.head:
            owners = self._weights[f"{self._value}.points.weight"]
            head[1 : 1 + len(owners)] = owners
        elif "critic.weight" in weights:  # the critic of RL training by `gae`
            head[1] = self._weights["critic.weight"]
        self._quantises = quantises
        self._trunk = native.Trunk(shape.planes, shape.width, head.T.ravel())
        self._add("trunk.0")
        for block in range(2, 2 + shape.depth):
            self._add(f"trunk.{block}.first")
            self._add(f"trunk.{block}.second", self._weights.get(f"trunk.{block}.shift.weight"))

    def __call__(self, planes: NDArray[Any]) -> dict[str, Floats]:
        last = np.ascontiguousarray(planes.transpose(0, 2, 3, 1))
        points, means = self._trunk.run(last, self._threads)
        kind, weights = self._description.kind, self._weights
        if kind == "policy":
            critic = (
                {"ownership": np.tanh(points[:, :, 1] / 2)} if "critic.weight" in weights else {}
            )
            return {"policy": points[:, :, 0] + weights["point_bias"], **critic}
        biases = weights[f"{self._value}.points.bias"]
        outputs = {"ownership": np.tanh((points[:, :, 1] + biases[0]) / 2)}
        if self._description.head == "score":
            variances = _softplus(points[:, :, 3] + biases[2])
            outputs["scale"] = np.sqrt(variances.sum(1) + LEAST_VARIANCE)
        else:
            hidden = self._linear(f"{self._value}.outlook.0", means).clip(0)
            offset, sureness = self._linear(f"{self._value}.outlook.2", hidden).T
            lead = outputs["ownership"].sum(1) / self._description.size
            outputs["value"] = np.tanh((lead + offset) * _softplus(sureness))
        if kind == "value":
            return {"value": outputs["value"]}
        stones = points[:, :, 0] + weights["policy.stones.bias"]
        return outputs | {"policy": np.hstack([stones, self._linear("policy.passing", means)])}

    def _add(self, name: str, shift: Floats | None = None) -> None:
        weights = self._weights
        filters = weights[f"{name}.0.weight"]
        if f"{name}.1.weight" in weights:  # batch norm
            deviation = np.sqrt(weights[f"{name}.1.running_var"] + _NORM_EPSILON)
            gain = weights[f"{name}.1.weight"] / deviation
            filters = filters * gain[:, None, None, None]
            bias = weights[f"{name}.1.bias"] - gain * weights[f"{name}.1.running_mean"]
        else:
            bias = weights[f"{name}.0.bias"]
        taps = filters.transpose(2, 3, 1, 0).reshape(9, -1, len(filters))
        taps = np.pad(taps, ((0, 0), (0, -taps.shape[1] % native.CHANNEL_STEP), (0, 0)))
        terms = np.einsum("tk,kio->tio", TAPS_TO_TERMS, np.ascontiguousarray(taps))
        rows = np.empty(0, np.float32) if shift is None else shift.T.copy()
        rows[len(rows) // 2 :] /= 4  # `PoolingBlock` divides the channels' maxima by 4
        self._trunk.add(core_filters(terms, self._quantises), bias, rows.ravel())

    def _linear(self, name: str, inputs: Floats) -> Floats:
        """Apply the network's linear layer called `name` to `inputs`, without using a BLAS library.

        BLAS's threads would busy-wait, and its rounding would depend on the rest of the batch.
        """
        products: Floats = np.einsum("bi,oi->bo", inputs, self._weights[f"{name}.weight"])
        return products + self._weights[f"{name}.bias"]


def _check_shape(description: Description, weights: Mapping[str, NDArray[Any]]) -> None:
    """Raise ValueError if the weights are not those of the network that the description gives."""
    shape = description.architecture
    assert shape
    blocks = {name.split(".")[1] for name in weights if name.endswith(".first.0.weight")}
    agreements = (
        len(blocks) == shape.depth,
        weights["trunk.0.0.weight"].shape[:2] == (shape.width, shape.planes),
        ("trunk.0.1.weight" in weights) == shape.batch_norm,
        shape.global_pooling or not any(name.endswith(".shift.weight") for name in weights),
        not any(name.startswith("value_trunk.") for name in weights),
        description.kind != "policy" or len(weights["point_bias"]) == description.size**2,
    )
    if not all(agreements):
        raise ValueError("the weights do not fit the architecture")


def _softplus(values: Floats) -> Floats:
    result: Floats = values.clip(0) + np.log1p(np.exp(-np.abs(values)))
    return result
