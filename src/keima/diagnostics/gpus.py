"""A GPU that is not here: its time is worked out from operations. None of this was measured."""

from dataclasses import dataclass

from keima.diagnostics.workload import Pass

TERAFLOPS = {"h100": 989, "h200": 989, "a100": 312, "l40s": 362, "l4": 121, "rtx4090": 165}
"""The makers' peaks for dense bf16."""
UTILISATION = 0.4
"""Of that peak, for a network that is never kept waiting."""

_LAUNCH_SECONDS = 10e-6  # of a core, for each kernel
_KERNELS = {"forward": 3, "backward": 9, "sgd": 1, "adamw": 3, "muon": 45}  # for each layer
_NETWORK_BYTES_PER_SECOND, _HOP_SECONDS = 12.5e9, 30e-6  # between nodes


@dataclass(frozen=True)
class AbsentGpu:
    name: str
    utilisation: float = UTILISATION

    def seconds(self, work: Pass) -> float:
        """For a position."""
        operations = work.network.operations * (3 if work.optimisation else 1)
        return operations / (TERAFLOPS[self.name] * 1e12 * self.utilisation)


def launch_seconds(work: Pass, ranks: int) -> float:
    """What the cores spend on starting the kernels of all its batches."""
    kernels = _KERNELS["forward"] + _KERNELS["backward"] * bool(work.optimisation)
    launches = kernels * work.positions / max(work.batch, 1)
    if work.optimisation:
        launches += _KERNELS[work.optimisation.optimizer] * work.steps * ranks
    return launches * work.network.layers * _LAUNCH_SECONDS


def all_reduce_seconds(work: Pass, ranks: int) -> float:
    """Of all its steps. In a ring, each gradient goes round twice."""
    transfer = 2 * 4 * work.network.parameters / _NETWORK_BYTES_PER_SECOND
    return work.steps * (transfer + 2 * ranks * _HOP_SECONDS)


def busy_share(workers: int, host_seconds: float, gpu_seconds: float) -> float:
    """Of a GPU whose workers each prepare a batch and then wait for it, by Erlang's B formula."""
    idle, load = 1.0, host_seconds / gpu_seconds
    for count in range(1, workers + 1):
        idle = load * idle / (count + load * idle)
    return 1 - idle
