"""The record of a sweep on a cluster, and its last task, which rates its runs in one tournament."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from keima.base.errors import KeimaError
from keima.base.files import digest, write_text
from keima.base.progress import note
from keima.pipeline.cluster.context import RunContext, volume
from keima.pipeline.cluster.submission import Submission

_RECORD = "sweep.json"


class SweepRun(BaseModel):
    """One run of a sweep, which is a run of its own in Kubeflow Pipelines."""

    arm: str
    name: str
    kfp_id: str = ""


class SweepRecord(BaseModel):
    """What a sweep has started. It is kept in the folder of the sweep's first try."""

    name: str = ""
    data: str = ""
    """The `data` parameter of the sweep's runs."""
    versions: dict[str, str] = {}
    """The version that each MLflow alias referred to when the sweep began."""
    runs: list[SweepRun] = []

    @classmethod
    def load(cls, first_try: str) -> Self:
        file = Submission(first_try).folder / _RECORD
        return cls.model_validate_json(file.read_bytes()) if file.exists() else cls()

    def save(self, first_try: str) -> None:
        write_text(Submission(first_try).folder / _RECORD, self.model_dump_json())


def first_try(earlier_tries: str) -> str:
    """Return the id of the first of the KFP runs that have worked on this task's sweep."""
    return next(iter(earlier_tries.split()), Submission.current().id)


def compare_task(earlier_tries: str, games: int, page: Path) -> None:
    """Compare the sweep's finished runs, and copy the page of results to `page`."""
    from keima.stages.report.results import PAGE

    record = SweepRecord.load(first_try(earlier_tries))
    folder = compare_runs(record, games)
    page.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(folder / PAGE, page)
    raise_failures(record)
    Submission.current().succeed(f"finished, and compared its {len(record.runs)} runs.")


def compare_runs(record: SweepRecord, games: int) -> Path:
    """Play a tournament among a sweep's finished runs, and save and log the results.

    Every two runs play `games` games. The result is the sweep's folder, which is named after its
    first run, so that a later sweep with more arms or seeds reuses the games that have been played.
    """
    from keima.pipeline.experiments.comparison import with_players  # these import torch
    from keima.pipeline.experiments.pool import Arm, Pool
    from keima.pipeline.experiments.runs import Run, workspace_run
    from keima.pipeline.experiments.sweep import MATCHES, save_and_log

    finished = [(run.arm, Submission(run.kfp_id).context()) for run in _finished(record.runs)]
    if not finished:
        raise_failures(record)
    runs: dict[str, list[Run]] = {}
    for arm, context in finished:
        context.recipe()  # reading the recipe lets the run's models import its plug-ins
        runs.setdefault(arm, []).append(workspace_run(context.workspace, context.run))
    arms = with_players([Arm(*each) for each in runs.items()])
    first: RunContext = finished[0][1]
    folder = volume() / "sweeps" / first.run
    cores = first.resources.cores or first.cluster.tournament.cpus
    pool = Pool(arms, games, folder / MATCHES, cores=cores) if len(arms) > 1 else None
    has_failures = len(finished) < len(record.runs)
    title = first.recipe().name
    results = save_and_log(folder, digest(record.name), title, arms, pool, has_failures)
    for line in results.statements:
        note(line)
    return folder


def raise_failures(record: SweepRecord) -> None:
    finished = _finished(record.runs)
    if failed := [run.name for run in record.runs if run not in finished]:
        raise KeimaError(
            f"{len(failed)} of its {len(record.runs)} runs failed, such as {failed[0]}. The others "
            "are kept, and starting the sweep again tries only these."
        )


def _finished(runs: Sequence[SweepRun]) -> list[SweepRun]:
    return [run for run in runs if run.kfp_id and Submission(run.kfp_id).result()]
