"""Measuring each stage's positions per second, and comparing them with its network's top speed."""

import itertools
import multiprocessing
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Barrier

import torch

from keima.base.workers import map_in_order
from keima.networks.hardware import game_workers
from keima.networks.model_files import describe
from keima.pipeline.diagnostics.device_check import DeviceCheck
from keima.pipeline.diagnostics.timings import bare_seconds
from keima.pipeline.diagnostics.trial import Recorder, observing_batches, run_stage
from keima.stages.recipe import Recipe, changed, load_recipe

_CPU_BATCH, _GPU_BATCH = 128, 1024


@dataclass(frozen=True)
class Pace:
    """The throughput of a stage's network, in positions per second."""

    stage: str
    positions: float
    """The positions per second that the network handles while the real stage runs."""
    bare: float
    """The positions per second of the network alone, when it is fed the same batch repeatedly."""


def paces(check: DeviceCheck, seconds: float) -> list[Pace]:
    """Measure the positions per second of each stage that trains a network or plays games.

    `check` must have run and passed, since its trained networks and training times are used. Each
    stage that plays games is timed for `seconds`, with all its worker processes playing at once as
    in a real run.
    """
    recipe, cores = check.recipe, game_workers(check.recipe.resources)

    def bare(model: str, batch: int, optimizer: str | None, threads: int) -> float:
        torch.set_num_threads(threads)
        network = describe(check.out(model))
        # As in the stages, cuDNN times its kernels only for training.
        with torch.backends.cudnn.flags(enabled=True, benchmark=bool(optimizer)):
            return 1 / bare_seconds(network, batch, recipe.resources, optimizer, seconds / 3)

    def playing(name: str, stage: str, settings: Recipe, model: str, workers: int) -> Pace:
        with multiprocessing.get_context("spawn").Manager() as manager:
            play = partial(_rate, settings, stage, check.scratch, seconds, manager.Barrier(workers))
            rate = sum(map_in_order(play, range(workers), workers))
        if check.hardware.device.type == "cpu":
            return Pace(name, rate, cores * bare(model, _CPU_BATCH, None, threads=1))
        return Pace(name, rate, bare(model, _GPU_BATCH, None, threads=1))

    found = []
    for stage, own in (("sl-policy", recipe), ("value", recipe), ("zero-start", check.zero)):
        trainer = own.section(stage.replace("-", "_"))
        alone = bare(stage, trainer.batch_size, trainer.optimizer, cores)
        found.append(Pace(stage, check.training_paces[stage], alone))
    one_core = {"resources.cores": 1}  # so that each worker plays its blocks itself
    games = changed(recipe, one_core | {"tournament.players": ["rvp", "p"]})
    model = load_recipe("zero-paper" if check.size == 19 else "zero-quick").zero
    search = {"zero": model.model_dump(mode="json", include={"search", "self_play"})}
    return [
        *found,
        playing("rl-policy games", "rl-policy", recipe, "sl-policy", 1),
        playing("value-games", "value-games", games, "sl-policy", cores),
        playing("tournament", "tournament", games, "value", cores),
        playing("zero", "zero-1-1", changed(check.zero, one_core | search), "zero-start", cores),
    ]


class _TimeIsUpError(Exception):
    pass


def _rate(
    recipe: Recipe, stage: str, root: Path, seconds: float, barrier: Barrier, worker: int
) -> float:
    """Run a stage for `seconds`, and return the positions per second that its networks evaluated.

    Only the time that the stage spends playing games counts. Several workers call this at once, and
    each starts timing when all have evaluated a batch and reached `barrier`. A stage that ends
    early is run again.
    """
    recorder, has_started = Recorder(), False
    games = recorder.parts["playing"]

    def watch(*_: object) -> None:
        nonlocal has_started
        if not has_started:
            has_started = True
            barrier.wait(timeout=120)
        if games.seconds > seconds and games.positions:
            raise _TimeIsUpError

    with suppress(_TimeIsUpError), observing_batches(watch), recorder.recording():
        for attempt in itertools.count():
            run_stage(recipe, stage, root, root / f"pace-{stage}-{worker}-{attempt}")
    return sum(games.positions.values()) / games.seconds
