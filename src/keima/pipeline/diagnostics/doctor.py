"""`keima doctor`: checks for problems that would stop a run on this machine.

This module imports torch only inside its checks, since torch may be what is broken.
"""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from rich.filesize import decimal

from keima.base.errors import KeimaError
from keima.base.urls import without_login
from keima.models.registry.store import tracking_uri
from keima.pipeline.diagnostics.checks import Caveat, Check, check_core, run_check
from keima.pipeline.workspace import dvc
from keima.stages.recipe import Recipe
from keima.stages.table import DATA, OUT, WORK, reads_games, stage_table

if TYPE_CHECKING:
    from keima.pipeline.diagnostics.footprint import Footprint

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def examine(recipe: Recipe, root: Path, is_workspace: bool = True) -> list[Check]:
    """Check whether this machine can run `recipe`, and return the result of each check.

    If `is_workspace` is False, `root` is used only to choose the disk whose free space is checked.
    """
    run = _Run(recipe, root, is_workspace)
    checks = [run_check("compiler", run.compiler), check_core()]
    checks += [run_check("programs", run.programs), run_check("games", run.games)]
    checks.append(device := run_check("device", run.device))
    if device.state != "problem":
        checks += [run_check("memory", run.memory), run_check("disk", run.disk)]
    return [*checks, run_check("MLflow store", _mlflow), run_check("DVC remote", run.remote)]


def _mlflow() -> str:
    from keima.models.registry.connection import open_experiment

    open_experiment()
    return without_login(tracking_uri())


@dataclass(frozen=True)
class _Run:
    recipe: Recipe
    root: Path
    is_workspace: bool

    def compiler(self) -> str:
        name = os.environ.get("CXX", "c++")
        command = [*name.split(), "-std=c++20", "-fsyntax-only", "-x", "c++", "-"]
        source = b"#include <span>\n"
        if (
            shutil.which(command[0])
            and not subprocess.run(command, input=source, capture_output=True).returncode
        ):
            return f"{name} compiles C++20"
        lack = f"`{name}` is no C++20 compiler. Install g++ 11, clang 14 or later, or set CXX"
        if self.recipe.resources.compile:
            raise KeimaError(f"{lack}, or set resources.compile to false.")
        raise Caveat(f"{lack}. Only building the core needs it.")

    def programs(self) -> str:
        from keima.pipeline.workspace.scaffold import check_git
        from keima.players.engine.external import gnugo_command

        recipe, found = self.recipe, ["git"]
        check_git()
        recipe.zero.spec.check_installed()
        if recipe.zero.spec.move_planes:
            found.append("OpenSpiel")
        is_zero = recipe.graph == "zero"
        if "gnugo" in (recipe.zero_tournament.anchors if is_zero else recipe.tournament.players):
            gnugo_command(level=0, seed=1)
            found.append("GNU Go")
        if program := (recipe.labels.engine or "").strip().partition(" ")[0]:
            if "{teacher}" not in program and not shutil.which(program):
                raise KeimaError(
                    f"There is no program {program}. Install it, or mend labels.engine."
                )
            found.append(Path(program).name)
        return ", ".join(found)

    def games(self) -> str:
        from keima.data.archives import find_sources
        from keima.data.starter import STARTER_SIZE
        from keima.pipeline.workspace.games import choose_games

        if not reads_games(self.recipe):
            return "none needed"
        if not self.is_workspace and (size := self.recipe.ingest.size) not in (None, STARTER_SIZE):
            raise Caveat(f"The run needs {size}x{size} games. Give `keima run` its --games.")
        if not self.is_workspace or choose_games(self.root, self.recipe, ()):
            return "the starter games"
        count = len(find_sources([self.root / DATA]))
        return f"{count} {'files' if count > 1 else 'file'} in {self.root / DATA}"

    def device(self) -> str:
        import torch

        from keima.networks.cuda import driver_cuda, why_no_cuda
        from keima.networks.hardware import Hardware
        from keima.pipeline.workspace.torchrun import check_batch, check_devices, count_devices

        hardware = Hardware.choose(self.recipe.resources)
        for stage in stage_table(self.recipe):
            if stage.network:
                check_devices(self.recipe, devices := count_devices(self.recipe, stage))
                check_batch(self.recipe, stage, devices)
        kind, precision = hardware.device.type, str(hardware.dtype).removeprefix("torch.")
        if kind == "cuda":
            return f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}, {precision}"
        if kind == "cpu" and self.recipe.resources.device == "auto":
            if self.recipe.cluster.has_gpus():
                raise KeimaError(f"The recipe is for GPUs, and torch finds none. {why_no_cuda()}")
            if driver_cuda():
                raise Caveat(f"The run would use the CPU. {why_no_cuda()}")
        return f"{kind}, {precision}"

    def memory(self) -> str:
        stage, need = max(self._footprints.items(), key=lambda entry: entry[1].memory)
        free = psutil.virtual_memory().available
        if (
            _CGROUP_LIMIT.exists()
            and (limit := _CGROUP_LIMIT.read_text(encoding="utf-8").strip()).isdigit()
        ):
            free = min(free, int(limit))
        found = f"{stage} needs about {decimal(int(need.memory))}, and {decimal(free)} is free"
        if need.memory > free:
            raise KeimaError(f"{found}. Lower resources.cores, or its batches or games_per_block.")
        return found

    def disk(self) -> str:
        held = sum(
            file.lstat().st_size
            for name in (DATA, OUT, WORK, ".dvc/cache")
            for file in (self.root / name).rglob("*")
            if self.is_workspace and file.is_file()
        )
        whole = sum(each.disk for each in self._footprints.values())
        need = int(max(whole - held, 0))
        place = self.root.absolute()
        free = shutil.disk_usage(next(filter(Path.exists, [place, *place.parents]))).free
        found = f"the run needs about {decimal(need)} more, and {decimal(free)} is free"
        if need > free:
            raise KeimaError(f"T{found[1:]}. Make room (`keima clean` may), or use another disk.")
        return found

    def remote(self) -> str:
        has_dvc = self.is_workspace and (self.root / ".dvc").is_dir()
        address = dvc.check_remote(self.root) if has_dvc else ""
        return address or "none, so outputs stay in the workspace"

    @cached_property
    def _footprints(self) -> dict[str, "Footprint"]:
        from keima.pipeline.diagnostics.footprint import footprints
        from keima.pipeline.diagnostics.machines import Machines

        root = self.root if self.is_workspace else None
        return footprints(self.recipe, Machines.here(self.recipe), root)
