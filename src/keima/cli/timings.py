"""The measurements behind `keima bench`."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from keima._native.shuffle import draw
from keima.base.settings import Resources
from keima.data.positions import PositionDataset
from keima.data.store import GameStore
from keima.go import Game
from keima.go.planes import encode
from keima.networks.rollout import Patterns, RolloutPolicy

_BATCH = 128


def planes_per_second(store: GameStore, cache: Path, seconds: float) -> float:
    """All that training does for a position: shuffle, replay, and 48 planes under a symmetry."""
    positions = PositionDataset(store, cache)

    def batch(step: int) -> None:
        indices, symmetries = draw(step * _BATCH + np.arange(_BATCH), len(positions), seed=0)
        encode(positions.take(indices).games, symmetries=symmetries)

    return _BATCH * _rate(batch, seconds)


def rollouts_per_second(policy: RolloutPolicy, size: int, seconds: float) -> tuple[float, float]:
    """From the empty board to the end, and their mean length."""
    boards, lengths = [Game(size)] * 16, []

    def batch(step: int) -> None:
        seeds = np.arange(step * len(boards), (step + 1) * len(boards), dtype=np.uint64)
        lengths.append(policy.native.rollouts(boards, seeds)[1])

    return len(boards) * _rate(batch, seconds), float(np.mean(lengths))


def fit_briefly(store: GameStore, scratch: Path) -> RolloutPolicy:
    """Speed depends on the patterns and weights, so an untrained policy would flatter it."""
    from keima.training.fit import fit
    from keima.training.patterns import PatternModule
    from keima.training.settings import RolloutSettings

    settings = RolloutSettings(steps=200, learning_rate=0.15, validation_positions=1)
    positions = PositionDataset(store, scratch / "fit")
    samples = positions.samples(positions.spread(400_000), "mining patterns")
    patterns = Patterns.mine(samples, settings.patterns.model_dump(), settings.least_count)
    module = PatternModule(patterns, positions, positions, settings, Resources(), seed=0)
    fit(module, scratch)
    return module.policy()


def _rate(work: Callable[[int], None], seconds: float) -> float:
    steps, started = itertools.count(), time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        work(next(steps))
    return next(steps) / elapsed
