"""A timer for small pieces of work, and the work that several commands time."""

import itertools
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from keima.base.settings import Resources
from keima.data.positions import PositionDataset
from keima.games.go import GO
from keima.go import Game
from keima.networks.hardware import Hardware
from keima.networks.rollout import RolloutPolicy
from keima.networks.torch_backend import TorchBackend, network_evaluator
from keima.pipeline.diagnostics.sizes import Shape
from keima.training.batches import Batches, PlaneEncoder
from keima.training.optimizers import make_optimizer
from keima.training.ranks import Ranks
from keima.training.settings import Optimisation

Work = Callable[[], float]
"""Does a small piece of work, and returns the number of positions that it covered."""


def seconds_each(work: Work, seconds: float = 0.08) -> float:
    """The median seconds per position over repeated calls, after one warm-up call."""
    work()
    times: list[float] = []
    started = time.perf_counter()
    while (before := time.perf_counter()) - started < seconds * (1 if len(times) >= 3 else 5):
        count = work()
        times.append((time.perf_counter() - before) / count)
    return float(np.median(times))


def bare_network(
    shape: Shape, batch: int, hardware: Hardware, training: Optimisation | None
) -> Work:
    """Inference or training steps on a constant batch that is already on the device."""
    network = shape.build()
    size = (batch, network.architecture.planes, *[shape.description.size] * 2)
    planes = (torch.rand(size, device=hardware.device) < 0.2).to(hardware.dtype)
    planes = planes.contiguous(memory_format=torch.channels_last)

    def total(outputs: Any) -> torch.Tensor:
        return torch.stack([part.square().mean() for part in outputs.values()]).sum()

    if training is None:
        quantises = Hardware.for_play(Resources(device="cpu")).quantises
        backend = network_evaluator(network, replace(hardware, quantises=quantises)).backend
        encoded = planes.to("cpu", torch.uint8).numpy()

        def infer() -> float:
            if isinstance(backend, TorchBackend):
                total(backend.forward(planes)).item()  # reading it waits for the device
            else:
                backend(encoded)
            return batch

        return infer

    network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = make_optimizer(network, training.model_copy(update={"learning_rate": 1e-6}))
    is_mixed, steps = hardware.dtype != torch.float32, 1 if hardware.device.type == "cpu" else 4

    def train() -> float:
        for _ in range(steps):
            optimizer.zero_grad()
            with torch.autocast(hardware.device.type, torch.bfloat16, enabled=is_mixed):
                loss = total(network.outputs(planes))
            loss.backward()
            optimizer.step()
        loss.item()
        return batch * steps

    return train


def training_batches(positions: PositionDataset) -> Batches:
    """Batches of 128 for the SL policy: shuffled, replayed and encoded under a symmetry."""
    return Batches([(positions, 128)], PlaneEncoder(GO.encoder("features")), 0, Ranks())


def planes_per_second(positions: PositionDataset, seconds: float) -> float:
    batches, steps = training_batches(positions), itertools.count()
    return 1 / seconds_each(lambda: len(batches[next(steps)]["planes"]), seconds)


def rollouts_per_second(policy: RolloutPolicy, size: int, seconds: float) -> tuple[float, float]:
    """Return the rate of whole rollouts from the empty board, and their mean length."""
    boards, lengths = [Game(size)] * 16, list[Any]()

    def play() -> float:
        seeds = np.arange(16, dtype=np.uint64) + 16 * len(lengths)
        lengths.append(policy.native.rollouts(boards, seeds)[1])
        return len(boards)

    return 1 / seconds_each(play, seconds), float(np.mean(lengths))
