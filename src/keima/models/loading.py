"""Loading a stored model onto a device. Torch is imported only where it is needed."""

import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from keima.base.errors import KeimaError
from keima.base.settings import Precision, Resources
from keima.games import find_game
from keima.networks.core_backend import CoreBackend, suits_the_core
from keima.networks.cuda import driver_cuda
from keima.networks.encoders import encoder_of
from keima.networks.evaluator import Backend
from keima.networks.inference import NetworkEvaluator
from keima.networks.model_files import (
    DESCRIPTION,
    WEIGHTS,
    Description,
    check_model,
    describe,
    read_model,
    refuse_damaged,
)
from keima.networks.rollout import RolloutPolicy

if TYPE_CHECKING:
    from keima.networks.hardware import Hardware
    from keima.networks.networks import Network


@dataclass(frozen=True)
class Placement:
    """The device and the number format in which a network is evaluated."""

    device: str = "auto"
    """The device, such as `cpu` or `cuda:1`."""
    threads: int = 1
    precision: Precision = "auto"
    is_exact: bool = False
    """Whether to forbid inference in 16-bit integers, which is faster but slightly inexact.

    The error is small enough for playing games.
    """


def load_evaluator(
    folder: Path, placement: Placement, symmetries: int = 1, fill_eyes: bool = True
) -> NetworkEvaluator:
    """Return a callable that evaluates batches of positions with the network in `folder`.

    The weights are cached, so a second call for the same network and placement does not load them
    again. `NetworkEvaluator` describes `symmetries` and `fill_eyes`.
    """
    description = describe(folder)
    precision = Resources(precision=placement.precision).chosen_precision()
    backend = _load_backend(folder, _version(folder), replace(placement, precision=precision))
    return NetworkEvaluator(description, backend, symmetries, fill_eyes)


def load_rollout(folder: Path, size: int | None = None) -> RolloutPolicy:
    check_model(folder, "rollout", size)
    return _load_rollout(folder, _version(folder))


def load_network(folder: Path) -> "Network":
    """Return the network in `folder` as a torch module."""
    from keima.networks.networks import PolicyNetwork, ValueNetwork
    from keima.networks.zero import ZeroNetwork

    kinds: dict[str, Any] = {"policy": PolicyNetwork, "value": ValueNetwork, "zero": ZeroNetwork}
    if (kind := describe(folder).kind) not in kinds:
        raise KeimaError("A rollout policy is a table of patterns, and no network. Name a network.")
    network: Network = kinds[kind].load(folder)
    return network


def _version(folder: Path) -> tuple[int, ...]:
    """Return a cache key that changes when the model in `folder` is trained again."""
    with refuse_damaged(folder):
        stats = [(folder / name).stat() for name in (DESCRIPTION, WEIGHTS)]
    return tuple(number for each in stats for number in (each.st_ino, each.st_ctime_ns))


@lru_cache(8)
def _load_rollout(folder: Path, version: tuple[int, ...]) -> RolloutPolicy:
    return RolloutPolicy.load(folder)


@lru_cache(64)
def _load_backend(folder: Path, version: tuple[int, ...], placement: Placement) -> Backend:
    description = describe(folder)
    backend: Backend
    if _runs_in_the_core(description, placement):
        _, weights = read_model(folder, description.kind, None)
        quantises = placement.precision == "auto" and not placement.is_exact
        with refuse_damaged(folder):
            backend = CoreBackend(description, weights, placement.threads, quantises)
    else:
        from keima.networks.torch_backend import network_evaluator

        backend = network_evaluator(load_network(folder), _hardware(placement)).backend
    # The first call is slow, so make it now, before any clock is running.
    start = find_game(description.game).new_state(description.size, 0)
    backend(encoder_of(description)([start], np.zeros(1, np.uint8)))
    return backend


def _runs_in_the_core(description: Description, placement: Placement) -> bool:
    """Return whether this network runs in Keima's C++ code on the CPU, and not in torch.

    Torch is slow to import, so it is asked for a GPU only on a machine that might have one.
    """
    if placement.precision == "bf16" or not suits_the_core(description):
        return False
    if placement.device != "auto":
        return placement.device == "cpu"
    may_have_gpu = sys.platform == "darwin" or driver_cuda() or Path("/dev/kfd").exists()  # ROCm
    return not may_have_gpu or _hardware(placement).device.type == "cpu"


def _hardware(placement: Placement) -> "Hardware":
    import torch

    from keima.networks.hardware import Hardware

    name = placement.device
    kind, _, index = name.partition(":")
    if "+" in name:
        raise KeimaError("This player uses one device. Name only one.")
    if kind not in ("auto", "cpu", "cuda", "mps") or not (index.isdecimal() or not index):
        raise KeimaError(f"There is no device {name!r}. Write cpu, mps, or cuda:0+cuda:1.")
    resources = Resources.model_validate({"device": kind, "precision": placement.precision})
    chosen = Hardware.choose(resources) if placement.is_exact else Hardware.for_play(resources)
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise KeimaError(f"torch finds no device {name}. It finds {torch.cuda.device_count()}.")
    device = torch.device(name) if kind == "cuda" else chosen.device
    return replace(chosen, device=device, threads=placement.threads)
