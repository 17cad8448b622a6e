"""The tables of `keima estimate` and `keima status`."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rich.filesize import decimal

from keima.base.errors import printable
from keima.base.progress import Counter
from keima.cli.tables import print_table

if TYPE_CHECKING:
    from keima.diagnostics.estimate import StageEstimate
    from keima.diagnostics.status import StageStatus


def totals(stages: Sequence["StageEstimate"]) -> dict[str, float]:
    """Stages are taken to run one after another."""
    return {
        "seconds": sum(stage.seconds for stage in stages),
        "gpu_hours": sum(stage.gpu_hours for stage in stages),
        "memory_bytes": max(stage.memory_bytes for stage in stages),
        "disk_bytes": sum(stage.disk_bytes for stage in stages),
    }


def print_estimate(stages: Sequence["StageEstimate"]) -> None:
    """Blocks of generations share a row."""
    has_gpus = any(stage.gpu_hours for stage in stages)

    def row(name: str, machine: str, group: Sequence["StageEstimate"], pace: str = "") -> list[str]:
        total = totals(group)
        hours = f"{total['gpu_hours']:,.{0 if total['gpu_hours'] >= 100 else 1}f}"
        sizes = [decimal(int(total[key])) for key in ("memory_bytes", "disk_bytes")]
        return [name, machine, _duration(total["seconds"]), hours, *sizes, *[pace] * has_gpus]

    rows = []
    for _, members in groupby(stages, lambda stage: stage.stage.rstrip("0123456789-")):
        first, *_ = group = list(members)
        name = first.stage if len(group) == 1 else f"zero, {len(group)} stages"
        pace = "\n".join(f"{activity} {share:.0%}" for activity, share in first.gpu_pace.items())
        rows.append(row(name, first.runs_on, group, pace))
    numbers = ["Time", "GPU-hours", "Memory", "Disk", *["GPU busy"] * has_gpus]
    print_table(["Stage", "Runs on"], numbers, [*rows, row("Total", "", stages)])


def print_status(stages: Sequence["StageStatus"]) -> None:
    width = max(len(stage.stage) for stage in stages)
    for stage in stages:
        details = "; ".join([*stage.reasons, *map(_progress, stage.progress)])
        print(f"{stage.stage:<{width}}  {stage.state:<7}  {printable(details)}".rstrip())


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
