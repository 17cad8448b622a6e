"""The throughput of each stage on a device, compared with that of its network alone."""

import multiprocessing
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Barrier
from typing import Any

import torch

from keima.base.seeds import stream
from keima.base.workers import map_in_order
from keima.games.go import GO
from keima.networks.hardware import Hardware, game_workers
from keima.networks.inference import NetworkEvaluator
from keima.networks.model_files import describe
from keima.networks.networks import PolicyNetwork
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.pipeline.diagnostics import stand_ins
from keima.pipeline.diagnostics.device_check import DeviceCheck
from keima.pipeline.diagnostics.sizes import Shape
from keima.pipeline.diagnostics.timings import bare_network, seconds_each
from keima.players.player import Player, play_out, seats
from keima.players.policy import PolicyPlayer
from keima.players.variants import Models
from keima.stages.recipe import Recipe, load_recipe
from keima.training.reinforce import ReinforceModule
from keima.training.selfplay.resignation import NEVER
from keima.training.selfplay.zero import SelfPlay

_MODELS = {"value-games": "sl-policy", "tournament": "value", "zero": "zero-start"}
_CPU_BATCH, _GPU_BATCH = 128, 1024


@dataclass(frozen=True)
class Pace:
    """The throughput of a stage's network, in positions per second."""

    stage: str
    positions: float
    """The throughput within the stage."""
    bare: float
    """The throughput of the network alone, on a constant batch."""


def paces(check: DeviceCheck, seconds: float) -> list[Pace]:
    """Measure the throughput of each stage, using the networks of a check that has passed.

    Each kind of game is timed for `seconds`.
    """
    recipe, cores = check.recipe, game_workers(check.recipe.resources)

    def bare(model: str, training: Any = None) -> float:
        torch.set_num_threads(cores)
        batch = _CPU_BATCH if check.hardware.device.type == "cpu" else _GPU_BATCH
        batch = training.batch_size if training else batch
        shape = Shape.of(describe(check.out(model)))
        # As in the stages, cuDNN times its kernels only for training.
        with torch.backends.cudnn.flags(enabled=True, benchmark=bool(training)):
            return 1 / seconds_each(
                bare_network(shape, batch, check.hardware, training), seconds / 3
            )

    trainers = {
        "sl-policy": recipe.sl_policy,
        "value": recipe.value,
        "zero-start": check.zero.zero_start,
    }
    found = [Pace(s, check.training_paces[s], bare(s, each)) for s, each in trainers.items()]
    found.append(Pace("rl-policy games", _rl_games(check, seconds), bare("sl-policy")))
    with multiprocessing.get_context("spawn").Manager() as manager:
        worker = partial(
            _worker, recipe, check.out(""), check.size, seconds, manager.Barrier(cores)
        )
        rates = list(map_in_order(worker, range(cores), cores))
    for stage, model in _MODELS.items():
        # On a CPU, each worker has its own core, so the workers' throughputs are summed. Workers
        # share a GPU, so there the network alone is timed in one process.
        own = sum(each.get(f"bare {stage}", 0) for each in rates)
        found.append(Pace(stage, sum(each[stage] for each in rates), own or bare(model)))
    return found


class _TimeIsUpError(Exception):
    pass


def _rate(work: Callable[[], object], seconds: float) -> float:
    """Repeat `work` for `seconds`, and return the positions per second that networks evaluated.

    Timing starts at the first batch. When the time is up, an exception interrupts the work.
    """
    counts: list[tuple[float, int]] = []

    def count(positions: int) -> None:
        counts.append((time.perf_counter(), positions))
        if counts[-1][0] - counts[0][0] > seconds:
            raise _TimeIsUpError

    NetworkEvaluator.observers.append(count)
    try:
        while True:
            if isinstance(batch := work(), int):  # a bare network has no evaluator
                count(batch)
    except _TimeIsUpError:
        pass
    finally:
        NetworkEvaluator.observers.remove(count)
    return sum(positions for _, positions in counts[1:]) / (counts[-1][0] - counts[0][0])


def _rl_games(check: DeviceCheck, seconds: float) -> float:
    recipe, network = check.recipe, PolicyNetwork.load(check.out("sl-policy"))
    module = ReinforceModule(network, None, recipe.komi, recipe.rl_policy, recipe.resources, 0)
    module.to(check.hardware.device)
    play = partial(module.play, module.pool[0], recipe.rl_policy.batch_size, "bench")
    _rate(play, seconds / 10)  # warms up
    return _rate(play, seconds)


def _worker(
    recipe: Recipe, out: Path, size: int, seconds: float, barrier: Barrier, number: int
) -> dict[str, float]:
    """Return one worker's throughput in each stage that plays games.

    All workers play at the same time, as they do in a real stage. Their games start from positions
    in all phases of a game.
    """
    torch.set_num_threads(1)
    hardware, models = Hardware.for_play(recipe.resources), Models(out, size, recipe.resources)
    models.rollout = stand_ins.shipped_rollouts(size)
    positions = stand_ins.open_positions(models.rollout, size, 64, moves=size**2)
    zero = load_recipe("zero-paper" if size == 19 else "zero-quick").zero
    self_play = SelfPlay(zero.search, zero.self_play, number, 1, NEVER, needs_owners=False)
    evaluator = network_evaluator(ZeroNetwork.load(out / "zero-start"), hardware, symmetries=8)

    def play(player: Player, count: int) -> None:
        games = [positions[n * 7 % len(positions)].after([]) for n in range(count)]
        rngs = [stream(number, "bench", n) for n in range(count)]
        play_out(games, [seats(player, player)] * count, rngs)

    def play_zero() -> None:
        numbers = range(zero.self_play.games_per_block)
        self_play.play(numbers, GO, lambda rng: positions[rng.integers(len(positions))], evaluator)

    searching = max(recipe.tournament.games_per_block // len(recipe.tournament.players), 1)
    works: dict[str, Callable[[], object]] = {
        "value-games": partial(
            play,
            PolicyPlayer(models.evaluator("sl-policy")),
            recipe.value_games.games_per_block // 2,
        ),
        "tournament": partial(play, models.player("rvp", recipe.search), searching),
        "zero": play_zero,
    }
    if hardware.device.type == "cpu":
        for stage, model in _MODELS.items():
            works[f"bare {stage}"] = bare_network(
                Shape.of(describe(out / model)), _CPU_BATCH, hardware, None
            )
    rates = {}
    for stage, work in works.items():
        _rate(work, seconds / 10)  # warms up
        barrier.wait(timeout=120)
        rates[stage] = _rate(work, seconds)
    return rates
