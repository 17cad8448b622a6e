"""keima estimate, doctor and status."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.cli.options import AsJson
from keima.cli.pipeline import Folder, Overrides, RecipeName

if TYPE_CHECKING:
    from keima.config.recipe import Recipe
    from keima.diagnostics.gpus import AbsentGpu


def estimate(
    folder: Folder = Path(),
    recipe: RecipeName = None,
    overrides: Overrides = None,
    on: Annotated[
        str | None,
        typer.Option(
            help="`here`, or the GPU of the recipe's pods: h100, h200, a100, l40s, l4 or rtx4090. "
            "Default: here, or h100 if the recipe needs GPUs that are not here."
        ),
    ] = None,
    utilisation: Annotated[
        float | None, typer.Option(min=0.01, max=1, help="Of that GPU's peak. Default: 0.4.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what each stage will take from its start: time, GPU-hours, memory and disk."""
    held, workspace = _find_run(folder, recipe, overrides or ())
    started = time.monotonic()
    from keima.cli.planning_tables import print_estimate, totals
    from keima.diagnostics.estimate import estimate

    start_seconds, gpu = time.monotonic() - started, _absent_gpu(held, on, utilisation)
    stages = estimate(held, workspace, gpu, start_seconds)
    method = "Measured on this machine."
    if gpu:
        method = (
            f"For the recipe's pods. The {gpu.name} was not measured: its time is worked out from "
            f"operations, at {gpu.utilisation:.0%} of its peak. Their cores are timed as these."
        )
    if as_json:
        content = {"recipe": held.name, "method": method, "gpu": gpu and asdict(gpu)}
        rows = [asdict(stage) for stage in stages]
        print(json.dumps(content | {"stages": rows, "total": totals(stages)}, indent=2))
    else:
        print_estimate(stages)
        print(method)


def doctor(folder: Folder = Path(), recipe: RecipeName = None, overrides: Overrides = None) -> None:
    """Say what would stop this run on this machine, and how to mend it."""
    from keima.cli.tables import report_checks
    from keima.diagnostics.checks import check_core

    if (core := check_core()).state != "ok":
        report_checks([core])

    from keima.diagnostics.doctor import examine

    held, workspace = _find_run(folder, recipe, overrides or ())
    report_checks(examine(held, folder, is_workspace=bool(workspace)))


def status(folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Say which stages are done, stale, running or waiting. It works while a run goes on."""
    from keima.cli.planning_tables import print_status
    from keima.diagnostics.status import status

    stages = status(folder)
    if not as_json:
        print_status(stages)
        return
    rows = [
        asdict(stage)
        | {"progress": [asdict(c) | {"seconds_left": c.seconds_left} for c in stage.progress]}
        for stage in stages
    ]
    print(json.dumps({"stages": rows}, indent=2))


def _find_run(
    folder: Path, name: str | None, overrides: Sequence[str]
) -> tuple["Recipe", Path | None]:
    """The recipe, and its workspace if the folder is one. It changes no file.

    Another recipe than the workspace's own is taken as that of a new workspace.
    """
    from keima.config.recipe import DEFAULT_RECIPE, PARAMS, load_recipe

    if (folder / PARAMS).exists():
        if name is None or load_recipe(name).name == load_recipe(folder / PARAMS).name:
            return load_recipe(folder / PARAMS, overrides), folder
        note(f"{folder.absolute()} holds another recipe, so this is for a new workspace.")
    elif name is None and not folder.is_dir():
        raise KeimaError(f"{folder} is no workspace. Check the path, or give --recipe.")
    return load_recipe(name or DEFAULT_RECIPE, overrides), None


def _absent_gpu(recipe: "Recipe", on: str | None, utilisation: float | None) -> "AbsentGpu | None":
    import torch

    from keima.diagnostics.gpus import TERAFLOPS, UTILISATION, AbsentGpu
    from keima.diagnostics.machines import Machines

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
