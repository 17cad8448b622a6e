"""`keima estimate`: the work that a recipe asks for, at the speeds of this machine."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from keima.config.recipe import Recipe
from keima.diagnostics.footprint import footprints
from keima.diagnostics.gpus import AbsentGpu, all_reduce_seconds, busy_share, launch_seconds
from keima.diagnostics.machines import Machine, Machines
from keima.diagnostics.sizes import Sizes
from keima.diagnostics.speeds import Speeds
from keima.diagnostics.workload import Phase, phases
from keima.stages.table import Stage, stage_table

_STARTS = 1.6
"""A stage also imports MLflow and logs to it, so it starts in this many of our own start-ups."""
_STEP_SECONDS = 1e-3  # Lightning's own
_DDP_ON_CORES = 1.15  # each step waits for the slower rank, and for gloo
_GENERATION_SECONDS = 0.5  # to store its games and its network, and to start a trainer


@dataclass(frozen=True)
class StageEstimate:
    stage: str
    runs_on: str
    seconds: float
    gpu_hours: float
    memory_bytes: int
    disk_bytes: int
    gpu_pace: dict[str, float]
    """For batches, self-play and search: the share of the bare network's pace that they reach."""


def estimate(
    recipe: Recipe, root: Path | None, gpu: AbsentGpu | None, start_seconds: float
) -> list[StageEstimate]:
    """With `gpu`, for the recipe's pods. `start_seconds` is what importing Lightning took."""
    machines = Machines.pods(recipe) if gpu else Machines.here(recipe)
    sizes, needs, estimates = Sizes.of(recipe, root), footprints(recipe, machines, root), []
    with tempfile.TemporaryDirectory() as scratch:
        timer = Timer(Speeds(sizes, Path(scratch)), gpu)
        for stage in stage_table(recipe):
            machine, need = machines.of(stage), needs[stage.name]
            seconds, pace = timer.stage(phases(sizes, stage, machine), machine)
            seconds += start_seconds * _starts(stage, machine)
            seconds += _GENERATION_SECONDS * len(stage.generations)
            gpu_hours = seconds * machine.count * machine.gpus / 3600
            memory, disk = round(need.memory), round(need.disk)
            estimates.append(
                StageEstimate(stage.name, str(machine), seconds, gpu_hours, memory, disk, pace)
            )
    return estimates


def _starts(stage: Stage, machine: Machine) -> float:
    """torchrun and workers each import torch again. Zero starts its workers in each generation."""
    has_workers = stage.shards or (stage.generations and machine.cores >= 2 * machine.ranks)
    again = (machine.ranks > 1) + bool(has_workers) * max(len(stage.generations), 1)
    return (_STARTS if stage.name != "ingest" else 1) + 0.6 * again


@dataclass(frozen=True)
class Timer:
    speeds: Speeds
    gpu: AbsentGpu | None

    def stage(self, parts: list[Phase], machine: Machine) -> tuple[float, dict[str, float]]:
        """Its seconds, and the pace of its GPUs."""
        whole, busy = defaultdict[str, float](float), defaultdict[str, float](float)
        for phase in parts:
            if machine.gpus and phase.passes:
                seconds, on_gpus = self._with_gpus(phase, machine)
                busy[phase.activity] += on_gpus / (machine.count * machine.gpus)
            else:
                seconds = self._on_cores(phase)
            whole[phase.activity] += seconds
        pace = {name: busy[name] / whole[name] for name in busy if name != "other"}
        return sum(whole.values()), pace

    def _host_seconds(self, phase: Phase) -> float:
        return sum(self.speeds.call(name) * count for name, count in phase.calls.items() if count)

    def _on_cores(self, phase: Phase) -> float:
        seconds = self._host_seconds(phase) + sum(
            work.positions
            * self.speeds.network(work.network, work.batch, work.optimisation, False, phase.threads)
            for work in phase.passes
        )
        crowding = self.speeds.crowding if phase.processes > 1 else 1
        seconds *= crowding * phase.rounds / phase.processes
        if steps := sum(work.steps for work in phase.passes):
            return seconds * (_DDP_ON_CORES if phase.processes > 1 else 1) + steps * _STEP_SECONDS
        return seconds

    def _with_gpus(self, phase: Phase, machine: Machine) -> tuple[float, float]:
        """The phase's seconds, and those that its bare networks need of one GPU."""
        bare = sum(
            work.positions
            * (
                self.gpu.seconds(work)
                if self.gpu
                else self.speeds.network(work.network, work.batch, work.optimisation, True, 1)
            )
            for work in phase.passes
        )
        processes, host = phase.processes, self._host_seconds(phase) * self.speeds.crowding
        launches = sum(launch_seconds(work, processes) for work in phase.passes)
        gpus = min(machine.count * machine.gpus, processes)
        helpers = min(phase.helpers, max(machine.cores // machine.ranks - 1, 1))
        if phase.activity == "batches":
            # Loading, launching and the all-reduce run beside the GPU, which needs the slowest.
            feeding = max(host / helpers, launches) if helpers else host + launches
            exchange = sum(all_reduce_seconds(work, processes) for work in phase.passes)
            forward = bare / gpus / 3
            seconds = max(
                bare / gpus, feeding / processes, forward + exchange * (machine.count > 1)
            )
            return seconds, bare
        workers = max(processes * (helpers or 1) // gpus, 1)
        seconds = bare / gpus / busy_share(workers, host + launches, bare)
        if helpers:  # they are threads, and choosing a move holds the GIL
            locked = self.speeds.call("move") * phase.calls["move"] + launches
            seconds = max(seconds, locked / processes)
        return seconds * phase.rounds, bare
