"""Logging a sweep to MLflow, as one run whose children are the pipeline runs of the sweep."""

import re
from collections.abc import Sequence
from pathlib import Path

from keima.base.files import digest, path_digest, write_text
from keima.models.registry.store import experiment_name, tracking_uri
from keima.pipeline.tracking.outbox import Address, LogEntry, Outbox
from keima.pipeline.tracking.runs import PipelineRun, send_or_warn
from keima.stages.report.results import PAGE, TABLE, Results
from keima.stages.table import WORK

_SWEEP = "keima.sweep"
_LONGEST_TEXT = 5000  # characters in an MLflow tag or parameter


Child = tuple[PipelineRun, dict[str, str]]
"""One of a sweep's pipeline runs, with the digest of each stage's output."""


def open_sweep(folder: Path, key: str, name: str, labels: dict[str, str]) -> None:
    """Start the MLflow run of a sweep before its results are known, with some tags.

    `key` identifies the run, and `folder` is where the write waits if MLflow is down.
    """
    outbox, address = Outbox(folder), Address(tag=_SWEEP, key=key, name=name)
    outbox.post(LogEntry(to=address, tags=labels, status="RUNNING"))
    send_or_warn([outbox], "sweep")


def log_sweep(
    folder: Path, key: str, arms: Sequence[Sequence[Child]], results: Results, failed: bool
) -> None:
    """Log the sweep's results, which are saved in `folder`, unless they are logged already.

    `arms` has a list for each row of the table in `results`, with the runs that were trained with
    that row's settings. `key` identifies the sweep's run in MLflow.
    """
    outbox, marker = Outbox(folder), folder / WORK / "logged"
    state = digest([path_digest(folder / TABLE), tracking_uri(), experiment_name(), failed])
    if not marker.exists() or marker.read_text(encoding="utf-8") != state:
        address = Address(tag=_SWEEP, key=key, name=results.title)
        metrics: dict[str, float] = {}
        for children, row in zip(arms, results.numbers(), strict=True):
            numbers = {name: cell for name, cell in row.items() if isinstance(cell, int | float)}
            label = re.sub(r"[^A-Za-z0-9_]+", "-", row["arm"])[:150]
            metrics |= {f"{label}.{name}": cell for name, cell in numbers.items()}
            rating = {f"arm_{name}": n for name, n in numbers.items() if name.startswith("elo")}
            for run, outputs in children:
                run.join(address, rating, outputs)
        varied = results.differences.items()
        entry = LogEntry(
            to=address,
            params={key: ", ".join(dict.fromkeys(each))[:_LONGEST_TEXT] for key, each in varied},
            tags={"mlflow.note.content": " ".join(results.statements)[:_LONGEST_TEXT]},
            metrics=metrics,
            status="FAILED" if failed else "FINISHED",
        )
        outbox.post(entry, [folder / TABLE, folder / PAGE])
        write_text(marker, state)
    send_or_warn([*(run.outbox for children in arms for run, _ in children), outbox], "sweep")
