"""Running the Kubeflow pipeline on this machine, with `kfp.local`."""

import io
import os
import threading
import uuid
import warnings
from collections import defaultdict, deque
from contextlib import redirect_stdout
from pathlib import Path
from typing import TextIO, cast

from kfp import local

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.kubeflow.pipelines.sweep import SweepPlan
from keima.kubeflow.pipelines.training import training_pipeline
from keima.pipeline.cluster.run_log import TaskLog
from keima.pipeline.cluster.submission import RUN_ID, Parameters, Submission
from keima.pipeline.cluster.sweep import SweepRecord, SweepRun, compare_runs, raise_failures
from keima.pipeline.workspace.models import with_versions
from keima.stages.recipe import Recipe, resolve_recipe
from keima.stages.table import stage_table


class _Progress(io.TextIOBase):
    """A stand-in for standard output, which shows only Keima's lines of all that KFP prints.

    KFP writes whole lines, and relays the output of parallel tasks on a thread for each.
    """

    def __init__(self) -> None:
        self._tasks = defaultdict[int, TaskLog](lambda: TaskLog({}, "", "", is_inside=False))
        self._title, self._latest = "", deque[str](maxlen=40)
        self._has_shown_failure = False

    def write(self, text: str) -> int:
        task, lines = self._tasks[threading.get_ident()], text.rstrip().splitlines()
        self._latest += lines
        for line in task.add(lines):
            if task.title != self._title:
                note(task.title, style="bold")
                self._title = task.title
            note(line)
        self._has_shown_failure |= bool(task.status)
        return len(text)

    def show_failure(self) -> None:
        """Print the end of KFP's own output, unless a task has already printed its error."""
        for line in () if self._has_shown_failure else self._latest:
            note(line)


def run_locally(recipe: Recipe, data: str, remote: str, volume: Path) -> Submission:
    """Run the pipeline on this machine, with the folder `volume` as the shared volume.

    Each task runs as a process, and logs to the same MLflow store as `keima run`.
    """
    recipe, volume = _with_local_resources(recipe), volume.absolute()
    if "python3" in f"{recipe.model_dump_json()} {data} {remote} {volume}":
        raise KeimaError("KFP's local runner rewrites `python3` in paths and names. Use another.")
    pipeline = training_pipeline(recipe, Parameters("", data, remote, tracking_uri=""), None)
    volume.mkdir(parents=True, exist_ok=True)
    os.environ.update({"KEIMA_VOLUME": str(volume), RUN_ID: str(uuid.uuid4())})
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(volume / "kfp"))
    progress = _Progress()
    with redirect_stdout(cast(TextIO, progress)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="kfp")
        try:
            pipeline()
        except RuntimeError:
            progress.show_failure()
            raise KeimaError("A task failed. Its error is above.") from None
    submission = Submission.current()
    note(f"{submission.context().name} {submission.result()}")
    return submission


def sweep_locally(recipe: Recipe, plan: SweepPlan, data: str, remote: str, volume: Path) -> Path:
    """Run a sweep's runs one after another, compare them, and return the folder of the results."""
    record = SweepRecord()
    for run in plan.runs(recipe):
        record.runs.append(own := SweepRun(arm=run.arm, name=f"{run.arm}, seed {run.recipe.seed}"))
        try:
            pinned = with_versions(run.recipe, record.versions)
            submission = run_locally(pinned, data, remote, volume)
        except KeimaError as error:
            note(f"keima: {error}")
        else:
            own.kfp_id, record.name = submission.id, record.name or submission.context().run
    folder = compare_runs(record, plan.pairing_games)
    raise_failures(record)
    return folder


def _with_local_resources(recipe: Recipe) -> Recipe:
    """Give each stage the resources that it would have under DVC. Its shards are kept."""
    changes = ["cluster.retries=0"]
    for stage in stage_table(recipe):
        pod = f"cluster.{stage.kind.replace('-', '_')}"
        changes += [f"{pod}.gpus=0", f"{pod}.cpus={recipe.resources.core_count()}"]
        changes += [f"{pod}.nodes=1"] if stage.network else []
    return resolve_recipe(recipe.model_dump(mode="json"), changes)
