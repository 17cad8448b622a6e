"""A workspace's models, as the parts of a search."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.engine.thinking import Device, Parts
from keima.networks.model_files import describe
from keima.networks.rollout import RolloutPolicy

if TYPE_CHECKING:
    from keima.networks.hardware import Hardware


@cache
def load_parts(out: Path, uses: str, priors: str, devices: str, threads: int) -> Parts:
    """With rollouts alone, it loads no torch."""
    rollout = RolloutPolicy.load(out / "rollout-policy")
    policy = out / f"{priors}-policy" if "p" in uses else None
    value = out / "value" if "v" in uses else None
    if not (network := policy or value):
        return Parts(rollout)

    import torch

    torch.set_num_threads(max(threads - 1, 1))
    size = describe(network).size
    loaded = [_device(_hardware(name), policy, value, size) for name in devices.split("+")]
    return Parts(rollout, loaded, size, describe(value).komi if value else None)


def _hardware(name: str) -> "Hardware":
    import torch

    from keima.networks.hardware import Hardware

    kind, _, index = name.partition(":")
    if kind not in ("auto", "cpu", "cuda", "mps") or not (index.isdecimal() or not index):
        raise KeimaError(f"There is no device {name!r}. Write cpu, mps, or cuda:0+cuda:1.")
    chosen = Hardware.choose(Resources.model_validate({"device": kind}))
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise KeimaError(f"torch finds no device {name}. It finds {torch.cuda.device_count()}.")
    return Hardware(torch.device(name), chosen.dtype) if kind == "cuda" else chosen


def _device(hardware: "Hardware", policy: Path | None, value: Path | None, size: int) -> Device:
    from keima.go.planes import VALUE_PLANES
    from keima.networks.inference import Inference
    from keima.networks.networks import PolicyNetwork, ValueNetwork

    networks = {}
    if policy:
        networks[False] = Inference(PolicyNetwork.load(policy, size), hardware)
    if value:
        networks[True] = Inference(ValueNetwork.load(value, size), hardware)

    def evaluate(is_value: bool, planes: NDArray[np.uint8]) -> NDArray[np.float32]:
        return networks[is_value].read(planes.transpose(0, 3, 1, 2)).ravel()

    for is_value in networks:  # the first call is slow, and must not be on the clock
        evaluate(is_value, np.zeros((1, size, size, VALUE_PLANES), np.uint8))
    return evaluate
