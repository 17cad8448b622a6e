"""The commands `keima estimate`, `keima doctor` and `keima status`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from keima.base.errors import KeimaError, printable
from keima.base.progress import Counter, note
from keima.frontends.cli.options import AsJson, a_number
from keima.frontends.cli.pipeline import Folder, Overrides, RecipeName

if TYPE_CHECKING:
    from keima.pipeline.diagnostics.estimate import StageEstimate
    from keima.stages.recipe import Recipe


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
        float | None,
        typer.Option(
            min=0.01,
            max=1,
            callback=a_number,
            help="The share of its peak FLOPS that the GPU reaches. Default: 0.4.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the time, GPU-hours, memory and disk that each stage needs for a full run."""
    loaded, workspace = _find_run(folder, recipe, overrides or ())
    from keima.pipeline.diagnostics.estimate import choose_gpu, estimate

    gpu = choose_gpu(loaded, on, utilisation)
    stages = estimate(loaded, workspace, gpu)
    method = "Scaled up from a shrunken run on this machine."
    if gpu:
        method = (
            f"For the recipe's pods. The {gpu.name} was not measured: its time is computed from "
            f"FLOPs, at {gpu.utilisation:.0%} of its peak. CPU speeds are this machine's."
        )
    if as_json:
        content = {"recipe": loaded.name, "method": method, "gpu": gpu and asdict(gpu)}
        rows = [asdict(stage) for stage in stages]
        print(json.dumps(content | {"stages": rows, "total": _totals(stages)}, indent=2))
    else:
        _print_estimate(stages)
        print(method)


def doctor(folder: Folder = Path(), recipe: RecipeName = None, overrides: Overrides = None) -> None:
    """Check that this machine has what a training run needs, and say how to fix any problem."""
    from keima.frontends.cli.tables import report_checks
    from keima.pipeline.diagnostics.checks import check_core

    if (core := check_core()).state != "ok":
        report_checks([core])

    from keima.pipeline.diagnostics.doctor import examine

    loaded, workspace = _find_run(folder, recipe, overrides or ())
    report_checks(examine(loaded, folder, is_workspace=bool(workspace)))


def status(folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Show which stages of a workspace are done, stale, running or waiting.

    A stale stage has run before, but is out of date. The command also works while a run is in
    progress.
    """
    from keima.pipeline.diagnostics.status import status

    stages = status(folder)
    if not as_json:
        width = max(len(stage.stage) for stage in stages)
        for stage in stages:
            details = "; ".join([*stage.reasons, *map(_progress, stage.progress)])
            print(f"{stage.stage:<{width}}  {stage.state:<7}  {printable(details)}".rstrip())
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
    """Return the recipe (the run's settings) that a command is about, and its workspace or None.

    If `folder` is a workspace, and `name` is None or names its recipe, the result is the
    workspace's recipe and `folder`. Otherwise it is the named or the default recipe, and None.
    """
    from keima.stages.recipe import DEFAULT_RECIPE, PARAMS, load_recipe

    if (folder / PARAMS).exists():
        if name is None or load_recipe(name).name == load_recipe(folder / PARAMS).name:
            return load_recipe(folder / PARAMS, overrides), folder
        note(f"{folder.absolute()} holds another recipe, so this is for a new workspace.")
    elif name is None and not folder.is_dir():
        raise KeimaError(f"{folder} is no workspace. Check the path, or give --recipe.")
    return load_recipe(name or DEFAULT_RECIPE, overrides), None


def _totals(stages: Sequence["StageEstimate"]) -> dict[str, float]:
    """Return the total time, GPU-hours and disk, and the peak memory, of stages run in sequence."""
    return {
        "seconds": sum(stage.seconds for stage in stages),
        "gpu_hours": sum(stage.gpu_hours for stage in stages),
        "memory_bytes": max(stage.memory_bytes for stage in stages),
        "disk_bytes": sum(stage.disk_bytes for stage in stages),
    }


def _print_estimate(stages: Sequence["StageEstimate"]) -> None:
    """Print a table of the estimates, with a row for each stage.

    The stages of AlphaGo Zero's self-play loop, such as `zero-1-10` and `zero-11-20`, are added up
    in one row.
    """
    from rich.filesize import decimal

    from keima.frontends.cli.tables import print_table

    has_gpus = any(stage.gpu_hours for stage in stages)

    def row(name: str, machine: str, group: Sequence["StageEstimate"], pace: str = "") -> list[str]:
        total = _totals(group)
        hours = f"{total['gpu_hours']:,.{0 if total['gpu_hours'] >= 100 else 1}f}"
        sizes = [decimal(int(total[key])) for key in ("memory_bytes", "disk_bytes")]
        cells = [name, machine, _duration(total["seconds"]), hours, *sizes]
        return [*cells, pace] if has_gpus else cells

    rows = []
    for _, members in groupby(stages, lambda stage: stage.stage.rstrip("0123456789-")):
        first, *_ = group = list(members)
        name = first.stage if len(group) == 1 else f"zero, {len(group)} stages"
        pace = "\n".join(f"{activity} {share:.0%}" for activity, share in first.gpu_pace.items())
        rows.append(row(name, first.runs_on, group, pace))
    numbers = ["Time", "GPU-hours", "Memory", "Disk"]
    if has_gpus:
        numbers.append("GPU busy")
    print_table(["Stage", "Runs on"], numbers, [*rows, row("Total", "", stages)])


def _progress(counter: Counter) -> str:
    text = f"{counter.label} {counter.done:,} of {counter.total:,}"
    if counter.pace and counter.seconds_left is not None:
        is_fast = counter.pace >= 1
        pace = f"{counter.pace:,.1f} a second" if is_fast else f"{_duration(1 / counter.pace)} each"
        text += f", {pace}, {_duration(counter.seconds_left)} left"
    return text


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.0f} s"
