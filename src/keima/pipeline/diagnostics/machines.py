"""The hardware that each stage runs on: either this machine, or pods of a Kubernetes cluster."""

from dataclasses import dataclass
from typing import Self

from keima.networks.hardware import Hardware, game_workers
from keima.pipeline.workspace.torchrun import count_devices, ranks_per_pod
from keima.stages.recipe import Recipe
from keima.stages.table import Stage, stage_table


@dataclass(frozen=True)
class Machine:
    """The hardware that one stage runs on."""

    count: int
    """The number of machines or pods. The other fields are per machine."""
    cores: int
    gpus: int
    ranks: int
    """The number of training processes on each machine."""

    @property
    def cores_per_rank(self) -> int:
        return max(self.cores // self.ranks, 1)

    def __str__(self) -> str:
        each = "1 core" if self.cores == 1 else f"{self.cores} cores"
        if self.gpus:
            each = f"1 GPU, {each}" if self.gpus == 1 else f"{self.gpus} GPUs, {each}"
        return each if self.count == 1 else f"{self.count} x ({each})"


@dataclass(frozen=True)
class Machines:
    """The hardware for each stage of a run.

    `by_kind` is keyed by stage name, except that all stages of the self-play loop share the key
    `zero`.
    """

    by_kind: dict[str, Machine]
    are_pods: bool

    def of(self, stage: Stage) -> Machine:
        return self.by_kind[stage.kind]

    @classmethod
    def here(cls, recipe: Recipe) -> Self:
        """Return the hardware that each stage would use on this machine."""
        has_gpu = Hardware.choose(recipe.resources).device.type != "cpu"
        machines = {}
        for kind, stage in _kinds(recipe).items():
            ranks = count_devices(recipe, stage) if stage.network else 1
            gpus = ranks if has_gpu and (stage.network or stage.shards) else 0
            cores = recipe.resources.core_count()
            cores = min(cores, ranks * game_workers(recipe.resources, ranks)) if gpus else cores
            machines[kind] = Machine(1, cores, gpus, ranks)
        return cls(machines, are_pods=False)

    @classmethod
    def pods(cls, recipe: Recipe) -> Self:
        """Return the hardware that each stage would use on a cluster."""
        cluster, machines = recipe.cluster, {}
        for kind, stage in _kinds(recipe).items():
            pod, count = cluster.pod(kind), cluster.nodes(kind) * cluster.shards(kind)
            cores = recipe.resources.cores or pod.cpus
            machines[kind] = Machine(count, cores, pod.gpus, ranks_per_pod(recipe, stage))
        return cls(machines, are_pods=True)


def _kinds(recipe: Recipe) -> dict[str, Stage]:
    return {stage.kind: stage for stage in stage_table(recipe)}
