"""The command `keima estimate`, which predicts the time and resources that a full run needs.

It times a much smaller version of the run, called the trial, and scales those times up.
"""

import math
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.networks.model_files import Description
from keima.pipeline.diagnostics.footprint import footprints
from keima.pipeline.diagnostics.machines import Machine, Machines
from keima.pipeline.diagnostics.sizes import Shape, Sizes
from keima.pipeline.diagnostics.synthetic import HUMAN_GAME_LENGTH
from keima.pipeline.diagnostics.timings import bare_seconds
from keima.pipeline.diagnostics.trial import ARCHIVE_GAMES, SMALL_TRUNK, Part, StageTrial, run_trial
from keima.pipeline.workspace import fork_server
from keima.stages.recipe import Recipe
from keima.stages.table import Stage, stage_table
from keima.training.reinforce import chunk_size
from keima.training.settings import Optimisation

TERAFLOPS = {"h100": 989, "h200": 989, "a100": 312, "l40s": 362, "l4": 121, "rtx4090": 165}
"""The peak TFLOPS of each GPU for dense bf16 arithmetic, as its manufacturer states it."""
UTILISATION = 0.4
"""The share of its peak FLOPS that a GPU is assumed to reach if it never waits for input."""

_MOST_CPU_OPERATIONS = 6e10  # a larger batch would take long to time, and be no faster


@dataclass(frozen=True)
class StageEstimate:
    """What one stage of a full run is expected to need."""

    stage: str
    runs_on: str
    seconds: float
    gpu_hours: float
    memory_bytes: int
    disk_bytes: int
    gpu_pace: dict[str, float]
    """The share of the time that the GPUs are busy while the stage plays games.

    The key is `search` for a tournament, and `self-play` for other games. The dictionary is empty
    if the stage plays no games on a GPU.
    """


@dataclass(frozen=True)
class AbsentGpu:
    """A GPU that this machine lacks. Its times are computed from FLOPs, and are not measured."""

    name: str
    utilisation: float = UTILISATION


def choose_gpu(recipe: Recipe, on: str | None, utilisation: float | None) -> AbsentGpu | None:
    """Return the GPU model to make the estimate for, or None to make it for this machine.

    `on` is a GPU's name, such as `h100`, or `here`. If it is None, an H100 is chosen when the
    recipe needs more GPUs than this machine has.
    """
    needed = max(each.count * each.gpus for each in Machines.pods(recipe).by_kind.values())
    name = (on or ("h100" if needed > torch.cuda.device_count() else "here")).lower()
    if name == "here":
        return None
    if name not in TERAFLOPS:
        raise KeimaError(f"There is no GPU {on!r} to estimate. Use here, {', '.join(TERAFLOPS)}.")
    if not needed:
        raise KeimaError(
            f"No pod of the recipe {recipe.name!r} has a GPU. Set cluster.STAGE.gpus, or use `gpu`."
        )
    return AbsentGpu(name, utilisation or UTILISATION)


def estimate(recipe: Recipe, root: Path | None, gpu: AbsentGpu | None) -> list[StageEstimate]:
    """Estimate what each stage of a full run needs, by timing a much smaller run and scaling up.

    If `gpu` is given, the estimate is for the Kubernetes pods that the recipe describes, with that
    GPU. Otherwise it is for this machine. If `root` is given, the amount of training games is taken
    from that workspace, which is not changed.
    """
    machines = Machines.pods(recipe) if gpu else Machines.here(recipe)
    sizes, needs, estimates = Sizes.of(recipe, root), footprints(recipe, machines, root), []
    with tempfile.TemporaryDirectory() as scratch:
        trials = run_trial(sizes, machines, Path(scratch))
    for stage in stage_table(recipe):
        machine, need = machines.of(stage), needs[stage.name]
        seconds, pace = Scaling(sizes, stage, machine, trials[stage.kind], gpu).total()
        may_fork = not machines.are_pods and not (stage.network and recipe.resources.devices != 1)
        seconds += _start_seconds(stage, machine, may_fork and fork_server.IS_SUPPORTED)
        gpu_hours = seconds * machine.count * machine.gpus / 3600
        memory, disk = round(need.memory), round(need.disk)
        estimates.append(
            StageEstimate(stage.name, str(machine), seconds, gpu_hours, memory, disk, pace)
        )
    return estimates


@dataclass(frozen=True)
class Scaling:
    """An estimate of one stage's time in a full run, from a small timed run of it (the trial)."""

    sizes: Sizes
    stage: Stage
    machine: Machine
    trial: StageTrial
    gpu: AbsentGpu | None

    def total(self) -> tuple[float, dict[str, float]]:
        """Return the seconds that the full stage will take, and how busy its GPUs will be.

        The second item maps `self-play` or `search` to the share of the time that the GPUs are busy
        while games are played. It is empty if the stage plays no games on a GPU.
        """
        seconds, pace = 0.0, {}
        repeats, gpus = self.repeats(), self.machine.count * self.machine.gpus
        for name, part in self.trial.parts.items():
            host, network = self._training(part) if name == "steps" else self._playing(part)
            processes = self._processes(name)
            each = (host + network) / processes
            if gpus and network:  # the processes of one GPU take turns on it
                each = max(each, network / min(gpus, processes))
                if name == "playing":
                    activity = "search" if self.stage.name == "tournament" else "self-play"
                    pace[activity] = network / gpus / each
            seconds += each * repeats[name]
        return seconds, pace

    def repeats(self) -> dict[str, float]:
        """Return how many times more work the full stage does than its small timed run did.

        The result has a factor for each activity that was timed, such as `steps` (training),
        `playing` or `validation`.
        """
        sizes, name, metrics = self.sizes, self.stage.name, self.trial.metrics
        recipe, short = sizes.recipe, self.trial.recipe
        found = defaultdict[str, float](lambda: len(self.stage.generations) or 1)

        def ratio(key: str, most: float = math.inf) -> float:
            return float(min(recipe.section(key) or math.inf, most) / short.section(key))

        trial_positions = ARCHIVE_GAMES * HUMAN_GAME_LENGTH * sizes.board**2
        archives = sizes.archive_positions / trial_positions
        if section := self.stage.training:
            settings = recipe.section(section)
            examples = settings.steps * ratio(f"{section}.batch_size") * found["overhead"]
            found["steps"] = examples / (short.section(section).steps - 1)  # the first warms up
            if not self.stage.generations:
                found["validation"] = math.ceil(settings.steps / settings.evaluate_every)
        if name == "ingest":
            found["reading"] = found["overhead"] = archives
        elif name == "ownership":
            found["labelling"] = archives
        elif name == "rl-policy":
            found["steps"] = found["playing"] = examples / short.rl_policy.steps
            found["validation"] *= ratio("rl_policy.validation_games")
            found["testing"] = ratio("rl_policy.test_openings")
        elif name in ("value-games", "policy-value-games"):
            found["playing"] = ratio(f"{name.replace('-', '_')}.games")
        elif name == "labels":
            searched = recipe.labels.teacher_simulations + 1
            found["labelling"] = ratio("labels.positions") * searched
            found["labelling"] /= short.labels.teacher_simulations + 1
        elif name == "tournament":
            simulations = sizes.tournament_simulations / Sizes.of(short).tournament_simulations
            found["playing"] = simulations * sizes.tournament_games / metrics["games"]
        elif name == "report":
            found["evaluating"] = ratio("report.positions", sizes.split("test", name))
        elif self.stage.generations:
            evaluated = sum(self.trial.parts["playing"].positions.values())
            found["playing"] *= sizes.leaves_per_generation / evaluated
        else:
            found["testing"] = ratio(f"{section}.test_positions", sizes.split("test", name))
            if name != "zero-start":
                held_out = sizes.split("validation", name)
                found["validation"] *= ratio(f"{section}.validation_positions", held_out)
            mined = min(recipe.rollout_policy.mining_positions / trial_positions, archives)
            found["mining"] = max(mined, 1)
        return found

    def _processes(self, part: str) -> float:
        """Return how many processes share one activity of the full stage, such as `playing`."""
        machine, stage = self.machine, self.stage
        ranks, cores = machine.count * machine.ranks, machine.count * machine.cores
        if stage.name == "ingest":
            return min(cores, 4)  # one process unpacks and sorts the games for all readers
        if part in ("overhead", "testing", "mining", "evaluating"):
            return 1
        if stage.shards or (stage.generations and part == "playing"):
            games, block = self.sizes.blocks(stage)
            return games / (math.ceil(math.ceil(games / block) / cores) * min(block, games))
        return cores if stage.name == "ownership" else ranks

    def _playing(self, part: Part) -> tuple[float, float]:
        """Return the seconds that one timed activity spends outside networks, and inside them.

        The activity, such as playing games, was timed in a small run that may have used smaller
        networks than the recipe's. The second number is the time that the recipe's full-size
        networks would take for the same positions.
        """
        host, inside = part.seconds - sum(part.network_seconds.values()), 0.0
        for description, positions in part.positions.items():
            real = self._real_network(description)
            if self.machine.gpus or real.parameters != Shape.of(description).parameters:
                inside += positions * self._seconds_each(real, 256, None)
            else:
                inside += part.network_seconds[description]
        return host, inside

    def _training(self, part: Part) -> tuple[float, float]:
        """Return the seconds that the timed training steps spend outside networks, and inside.

        The steps were timed in a small version of the stage. If the full stage has a larger network
        or runs on a GPU, the result is 0 and the time that the full-size network would take for
        those steps. Otherwise it is the measured time and 0.
        """
        short, real = self.trial.recipe, self.sizes.trained_by(self.stage)
        is_own = real.parameters == Sizes.of(short).trained_by(self.stage).parameters
        if not self.stage.network or (is_own and not self.machine.gpus):
            return part.seconds, 0
        settings = short.section(self.stage.training)
        batch, positions = settings.batch_size, (settings.steps - 1) * settings.batch_size
        if self.stage.name == "rl-policy":  # it trains on the learner's moves, or the sampled ones
            share = settings.gae.sampled_share if settings.method == "gae" else 0.5
            positions = share * sum(self.trial.parts["playing"].positions.values())
            batch = chunk_size(self.sizes.board, not self.machine.gpus)
        return 0, positions * self._seconds_each(real, batch, settings)

    def _real_network(self, description: Description) -> Shape:
        """Return the size that a network of the small timed run will have in the full run.

        The two differ only if the network was shrunk to keep the timed run short.
        """
        trunk = description.architecture
        if not trunk or trunk.model_dump(include=set(SMALL_TRUNK)) != SMALL_TRUNK:
            return Shape.of(description)
        return self.sizes.networks[description.kind]

    def _seconds_each(self, shape: Shape, batch: int, training: Optimisation | None) -> float:
        """Return a network's seconds per position: to train if `training` is set, or to infer."""
        operations = shape.operations * (3 if training else 1)
        if self.gpu and self.machine.gpus:
            return operations / (TERAFLOPS[self.gpu.name] * 1e12 * self.gpu.utilisation)
        resources = self.trial.recipe.resources
        if not self.machine.gpus:
            batch = max(min(batch, int(_MOST_CPU_OPERATIONS / operations)), 1)
            resources = resources.model_copy(update={"device": "cpu"})
        threads, optimizer = (resources.core_count(), training.optimizer) if training else (1, None)
        return _bare_seconds(shape, batch, resources, threads, optimizer)


@cache
def _bare_seconds(
    shape: Shape, batch: int, resources: Resources, threads: int, optimizer: str | None
) -> float:
    torch.set_num_threads(threads)
    return bare_seconds(shape.description, batch, resources, optimizer, seconds=0.3)


def _start_seconds(stage: Stage, machine: Machine, is_forked: bool) -> float:
    """Return the time that a stage's processes take to import their libraries.

    The time includes importing torch again in the processes that torchrun starts, and in the
    workers that play games. AlphaGo Zero's self-play starts new workers for each generation.
    A stage that `keima run` forks from its server imports none of them.
    """
    restarts = int(machine.ranks > 1)
    if (stage.shards or stage.generations) and machine.cores_per_rank > 1:
        restarts += len(stage.generations) or 1
    libraries = "pytorch_lightning" if stage.training else "torch"
    own = "keima.pipeline.workspace.runner" if is_forked else f"mlflow, {libraries}"
    return _import_seconds(own) + restarts * _import_seconds("torch")


@cache
def _import_seconds(modules: str) -> float:
    started = time.monotonic()
    subprocess.run([sys.executable, "-P", "-c", f"import {modules}"], capture_output=True)
    return time.monotonic() - started
