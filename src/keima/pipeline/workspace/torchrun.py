"""Distributed training: how many processes (ranks) train a stage, and starting them by torchrun."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from keima.base.errors import KeimaError
from keima.stages.recipe import Recipe
from keima.stages.table import Stage


def is_under_torchrun() -> bool:
    return "WORLD_SIZE" in os.environ


def check_batch(recipe: Recipe, stage: Stage, ranks: int) -> None:
    """Raise KeimaError if a stage's batch size does not divide evenly among `ranks` processes.

    The shares must be equal, since PyTorch's DDP gives the gradient of each process equal weight.
    """
    section = stage.training
    if not section or stage.name == "rl-policy":  # its games need not divide evenly
        return
    settings = recipe.section(section)
    batch, length = settings.batch_size, settings.sequence_length
    if batch % (least := ranks * length):
        sequences = f" in sequences of {length}" if length > 1 else ""
        raise KeimaError(
            f"{section}.batch_size is {batch}, which does not divide among {ranks} ranks"
            f"{sequences}. Make it {(batch // least + 1) * least}, say."
        )


def count_devices(recipe: Recipe, stage: Stage) -> int:
    """Return the number of processes (ranks) that train a stage on this machine.

    It is the setting `resources.devices`, unless that is `auto`. On a CPU, `auto` gives up to four
    processes, since up to four processes are faster than one with the same number of threads. It
    gives one process on other devices, and for a network with batch norm.
    """
    resources = recipe.resources
    if resources.devices != "auto":
        return resources.devices

    from keima.networks.hardware import Hardware

    network = recipe.sl_policy.network
    has_norm = network.trunk != "plain" and network.batch_norm  # its statistics are per rank
    if recipe.graph == "zero":
        has_norm = recipe.zero.network.batch_norm
    elif recipe.trains_one_network:
        has_norm = False
    if has_norm or Hardware.choose(resources).device.type != "cpu":
        return 1
    settings = recipe.section(stage.training)
    batch = settings.batch_size // settings.sequence_length
    return max(n for n in (1, 2, 4) if n <= resources.core_count() and batch % n == 0)


def ranks_per_pod(recipe: Recipe, stage: Stage) -> int:
    if not stage.network:
        return 1
    devices = recipe.resources.devices
    return recipe.cluster.pod(stage.kind).gpus or (1 if devices == "auto" else devices)


def check_devices(recipe: Recipe, devices: int) -> None:
    """Raise KeimaError if torch finds fewer than `devices` GPUs. A CPU always passes."""
    import torch

    from keima.networks.hardware import Hardware

    kind = Hardware.choose(recipe.resources).device.type
    if kind != "cpu" and devices > (found := getattr(torch, kind).device_count()):
        raise KeimaError(f"torch finds {found} {kind} devices. Lower resources.devices to that.")


def become_torchrun(recipe: Recipe, devices: int, arguments: Sequence[str]) -> NoReturn:
    """Replace this process by torchrun, which runs `keima ARGUMENTS` on each device."""
    check_devices(recipe, devices)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    options = ["--local-addr", "127.0.0.1", "--nproc-per-node", str(devices), "--module"]
    # Keima sets each rank's thread count itself, but torchrun warns if this variable is unset.
    environment = {"OMP_NUM_THREADS": "1"} | dict(os.environ)
    os.execve(sys.executable, [*torchrun, *options, "keima", *arguments], environment)
