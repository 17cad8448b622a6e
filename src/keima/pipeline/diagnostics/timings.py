"""The speeds of single pieces of work: a network alone, encoding positions, and rollouts."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils.benchmark import Timer

from keima.base.settings import Resources
from keima.data.positions import PositionDataset
from keima.games.go import GO
from keima.go import Game
from keima.networks.hardware import Hardware
from keima.networks.model_files import Description
from keima.networks.rollout import RolloutPolicy
from keima.networks.torch_backend import TorchBackend, network_evaluator
from keima.pipeline.diagnostics.sizes import build_network
from keima.training.batches import Batches, PlaneEncoder
from keima.training.optimizers import make_optimizer
from keima.training.ranks import Ranks
from keima.training.settings import Optimisation


def seconds_per_call(work: Callable[[], object], seconds: float) -> float:
    """Call `work` repeatedly for about `seconds`, and return the median time of a call."""
    timer = Timer("work()", globals={"work": work}, num_threads=torch.get_num_threads())
    return float(timer.blocked_autorange(min_run_time=seconds).median)


def bare_seconds(
    description: Description,
    batch: int,
    resources: Resources,
    optimizer: str | None,
    seconds: float,
) -> float:
    """Return a network's seconds per position, on a constant batch that is already on the device.

    If `optimizer` names an optimiser, training steps are timed. If it is None, inference is timed.
    The measurement lasts about `seconds`.
    """
    network, hardware = build_network(description), Hardware.for_play(resources)
    size = (batch, network.architecture.planes, description.size, description.size)
    planes = (torch.rand(size, device=hardware.device) < 0.2).to(hardware.dtype)
    planes = planes.contiguous(memory_format=torch.channels_last)
    if optimizer is None:
        backend = network_evaluator(network, hardware).backend
        if isinstance(backend, TorchBackend):
            return seconds_per_call(lambda: backend.forward(planes), seconds) / batch
        encoded = planes.to(torch.uint8).numpy()
        return seconds_per_call(lambda: backend(encoded), seconds) / batch

    network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    settings = {"steps": 1, "batch_size": batch, "optimizer": optimizer, "learning_rate": 1e-6}
    updater = make_optimizer(network, Optimisation.model_validate(settings))
    is_mixed = hardware.dtype != torch.float32

    def train() -> None:
        updater.zero_grad()
        with torch.autocast(hardware.device.type, torch.bfloat16, enabled=is_mixed):
            losses = [part.square().mean() for part in network.outputs(planes).values()]
        torch.stack(losses).sum().backward()
        updater.step()

    return seconds_per_call(train, seconds) / batch


def planes_per_second(positions: PositionDataset, seconds: float) -> float:
    """Return how many training positions a second can be prepared for the policy network.

    Each is sampled from `positions`, reached by replaying its game, and encoded as input planes.
    """
    batches = Batches([(positions, 128)], PlaneEncoder(GO.encoder("features")), 0, Ranks())
    steps = itertools.count()
    return 128 / seconds_per_call(lambda: batches[next(steps)], seconds)


def rollouts_per_second(policy: RolloutPolicy, size: int, seconds: float) -> tuple[float, float]:
    """Return the rollouts per second from the empty board, and their mean number of moves."""
    boards, lengths = [Game(size)] * 16, list[Any]()

    def play() -> None:
        seeds = np.arange(16, dtype=np.uint64) + 16 * len(lengths)
        lengths.append(policy.native.rollouts(boards, seeds)[1])

    return len(boards) / seconds_per_call(play, seconds), float(np.mean(lengths))
