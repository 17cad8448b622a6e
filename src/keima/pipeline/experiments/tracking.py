"""Logging a sweep to MLflow, as one run whose children are the pipeline runs of the sweep."""

import re
from collections.abc import Sequence
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, digest, path_digest
from keima.base.progress import note
from keima.models.registry.store import experiment_name, tracking_uri
from keima.pipeline.experiments.pool import Arm
from keima.pipeline.experiments.runs import GAMES, output_digests
from keima.pipeline.tracking.outbox import Address, LogEntry, Outbox
from keima.pipeline.tracking.runs import PipelineRun
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages.report.findings import PAGE, TABLE, Findings
from keima.stages.table import WORK, stage_table

_LONGEST_TEXT = 5000  # characters in an MLflow tag or parameter


def log_sweep(
    folder: Path, key: str, arms: Sequence[Arm], findings: Findings, failed: bool
) -> None:
    """Log the sweep's results, which are saved in `folder`, unless they are logged already."""
    outbox, marker = Outbox(folder), folder / WORK / "logged"
    state = digest([path_digest(folder / TABLE), tracking_uri(), experiment_name(), failed])
    if not marker.exists() or marker.read_text(encoding="utf-8") != state:
        address = Address(tag="keima.sweep", key=key, name=findings.title)
        metrics: dict[str, float] = {}
        for arm, row in zip(arms, findings.numbers(), strict=True):
            figures = {name: cell for name, cell in row.items() if isinstance(cell, int | float)}
            label = re.sub(r"[^A-Za-z0-9_]+", "-", arm.name)[:150]
            metrics |= {f"{label}.{name}": cell for name, cell in figures.items()}
            _adopt(arm, address, {f"arm_{k}": v for k, v in figures.items() if k.startswith("elo")})
        varied = findings.differences.items()
        entry = LogEntry(
            to=address,
            params={key: ", ".join(dict.fromkeys(each))[:_LONGEST_TEXT] for key, each in varied},
            tags={"mlflow.note.content": " ".join(findings.statements)[:_LONGEST_TEXT]},
            metrics=metrics,
            status="FAILED" if failed else "FINISHED",
        )
        outbox.post(entry, [folder / TABLE, folder / PAGE])
        with atomic_write(marker) as draft:
            draft.write_text(state, encoding="utf-8")
    _deliver([*(Outbox(run.folder) for arm in arms for run in arm.runs), outbox])


def _adopt(arm: Arm, sweep: Address, rating: dict[str, float]) -> None:
    sources = Sources()
    for run in arm.runs:
        recipe = read_recipe(run.folder)
        child = PipelineRun(
            recipe, run.folder, run.settings[GAMES], sources.digest(stage_table(recipe))
        )
        child.join(sweep, rating, output_digests(run.folder, run.stages))


def _deliver(outboxes: Sequence[Outbox]) -> None:
    if not any(outbox.entries() for outbox in outboxes):
        return

    from keima.pipeline.tracking.client import deliver  # MLflow takes seconds to import

    try:
        for outbox in outboxes:
            outbox.empty(deliver)
    except KeimaError as error:
        note(f"warning: {error} The same command logs the sweep later.", style="yellow")
