"""`keima estimate`: a recipe's workload, divided by measured or computed speeds."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch

from keima.base.errors import KeimaError
from keima.pipeline.diagnostics.footprint import footprints
from keima.pipeline.diagnostics.machines import Machine, Machines
from keima.pipeline.diagnostics.sizes import Sizes
from keima.pipeline.diagnostics.speeds import Speeds
from keima.pipeline.diagnostics.workload import Pass, Phase, phases
from keima.stages.recipe import Recipe
from keima.stages.table import Stage, stage_table

TERAFLOPS = {"h100": 989, "h200": 989, "a100": 312, "l40s": 362, "l4": 121, "rtx4090": 165}
"""The manufacturers' peak rates for dense bf16."""
UTILISATION = 0.4
"""The share of that peak that a network reaches if it never waits for input."""

_LAUNCH_SECONDS = 10e-6  # CPU time to launch one kernel
_KERNELS = {"forward": 3, "backward": 9, "sgd": 1, "adamw": 3, "muon": 45}  # per layer
_NETWORK_BYTES_PER_SECOND, _HOP_SECONDS = 12.5e9, 30e-6  # between nodes

_STARTS = 1.6
"""A stage's start-up time, as a multiple of this command's: it also imports MLflow and logs."""
_STEP_SECONDS = 1e-3  # Lightning's overhead per step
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
    """For training batches, self-play and search: the share of the time that the GPUs are busy."""


@dataclass(frozen=True)
class AbsentGpu:
    """A GPU that this machine lacks. Its times are computed from FLOPs, and are not measured."""

    name: str
    utilisation: float = UTILISATION

    def seconds(self, work: Pass) -> float:
        """The seconds per position."""
        operations = work.network.operations * (3 if work.optimisation else 1)
        return operations / (TERAFLOPS[self.name] * 1e12 * self.utilisation)


def choose_gpu(recipe: Recipe, on: str | None, utilisation: float | None) -> AbsentGpu | None:
    """The GPU to estimate for, or None for this machine."""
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


def estimate(
    recipe: Recipe, root: Path | None, gpu: AbsentGpu | None, start_seconds: float
) -> list[StageEstimate]:
    """Estimate for the recipe's pods if `gpu` is given. `start_seconds` is our own import time."""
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
    """Start-ups per stage. torchrun and workers import torch again, Zero's in each generation."""
    has_workers = stage.shards or (stage.generations and machine.cores >= 2 * machine.ranks)
    again = (machine.ranks > 1) + bool(has_workers) * max(len(stage.generations), 1)
    return (_STARTS if stage.name != "ingest" else 1) + 0.6 * again


@dataclass(frozen=True)
class Timer:
    speeds: Speeds
    gpu: AbsentGpu | None

    def stage(self, parts: list[Phase], machine: Machine) -> tuple[float, dict[str, float]]:
        """Return a stage's seconds, and its GPU utilisation by activity."""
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
        """Return the phase's wall-clock seconds, and the GPU-seconds of its networks alone."""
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
        launches = sum(_launch_seconds(work, processes) for work in phase.passes)
        gpus = min(machine.count * machine.gpus, processes)
        helpers = min(phase.helpers, max(machine.cores // machine.ranks - 1, 1))
        if phase.activity == "batches":
            # Loading, kernel launches and the all-reduce overlap with compute: the slowest counts.
            feeding = max(host / helpers, launches) if helpers else host + launches
            exchange = sum(_all_reduce_seconds(work, processes) for work in phase.passes)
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


def _launch_seconds(work: Pass, ranks: int) -> float:
    """The CPU time spent launching the kernels of all its batches."""
    kernels = _KERNELS["forward"] + _KERNELS["backward"] * bool(work.optimisation)
    launches = kernels * work.positions / max(work.batch, 1)
    if work.optimisation:
        launches += _KERNELS[work.optimisation.optimizer] * work.steps * ranks
    return launches * work.network.layers * _LAUNCH_SECONDS


def _all_reduce_seconds(work: Pass, ranks: int) -> float:
    """The time of a ring all-reduce, which sends each gradient twice, summed over all steps."""
    transfer = 2 * 4 * work.network.parameters / _NETWORK_BYTES_PER_SECOND
    return work.steps * (transfer + 2 * ranks * _HOP_SECONDS)


def busy_share(workers: int, host_seconds: float, gpu_seconds: float) -> float:
    """A GPU's utilisation when each worker prepares a batch and then waits for it (Erlang B)."""
    idle, load = 1.0, host_seconds / gpu_seconds
    for count in range(1, workers + 1):
        idle = load * idle / (count + load * idle)
    return 1 - idle
