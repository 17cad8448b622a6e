"""MLflow runs: a parent for each pipeline run, a child for each stage, and one for each match.

Plain `dvc repro` passes no run id to a stage, so a stage finds its parent by a digest of the
recipe, the data and the code.
"""

import csv
import os
import subprocess
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from keima.base.errors import KeimaError
from keima.base.files import digest, path_digest, write_text
from keima.base.progress import warn
from keima.pipeline.tracking.outbox import (
    PIPELINE,
    WORKSPACE_FILES,
    Address,
    Deliver,
    LogEntry,
    Outbox,
    Status,
)
from keima.stages.baselines import WARNING
from keima.stages.job import Metrics
from keima.stages.recipe import PARAMS, Recipe, flatten
from keima.stages.table import DATA, FETCHED, Stage

_ARTIFACT_PATTERNS = ("*.json", "*.csv", "*.html", "*.safetensors", "*.yaml")
_INPUT_FILES = (PARAMS, f"{DATA}.dvc")


def run_key(recipe: Recipe, data: str, code: str) -> str:
    """Return the digest that identifies a pipeline run. `data` and `code` are digests too."""
    return digest([recipe.results(), data, code])


class PipelineRun:
    """The parent MLflow run of a pipeline run. Its writes are queued in the workspace's outbox."""

    def __init__(self, recipe: Recipe, root: Path, data: str, code: str) -> None:
        """Identify the run by its recipe, and by `data` and `code`, which are digests."""
        self.outbox, self._recipe, self._root = Outbox(root), recipe, root
        self.commit, self._tags = _git_commit(root), {"keima.data": data, "keima.code": code}
        self._tags |= {"mlflow.source.git.commit": self.commit} if self.commit else {}
        self._tags["keima.version"] = version("keima")
        self._datasets = {DATA: data} if data else {}
        # An address's tags are set only when its run is created. The run may be older than the
        # DVC experiment, so this tag is sent separately.
        self._experiment = {"dvc.experiment": n} if (n := os.environ.get("DVC_EXP_NAME")) else {}
        key = run_key(recipe, data, code)
        self.name = f"{recipe.name}-{key[:6]}"
        self._address = Address(tag=PIPELINE, key=key, name=self.name, tags=self._tags)

    def open(self, status: Status | None = None) -> None:
        params = _as_params(self._recipe.results())
        self._post(params=params, tags=self._experiment, datasets=self._datasets, status=status)
        self.attach_workspace(_INPUT_FILES)

    def join(
        self, sweep: Address, figures: Mapping[str, float], outputs: Mapping[str, str]
    ) -> None:
        """Make this run a finished child of a sweep's run, and log `figures` as its metrics.

        `outputs` has the digest of each stage's output. The run gets links to the runs that made
        them.
        """
        self.open()
        self._post(parent=sweep, metrics=figures, outputs=outputs, status="FINISHED")

    @contextmanager
    def stage(
        self, stage: Stage, keys: Sequence[str], work: Path, games: Mapping[str, str]
    ) -> Iterator["StageRun"]:
        """Open a stage's child run for the `with` block. A resumed stage keeps its earlier run.

        `keys` names the settings that the stage reads, and `games` has the digest of each folder of
        games that it reads.
        """
        if not (memo := work / "run").exists():
            write_text(memo, uuid.uuid4().hex)
        tags = self._tags | {"keima.stage": stage.kind}
        to = Address(
            tag="keima.work", key=memo.read_text(encoding="utf-8"), name=stage.name, tags=tags
        )
        params = _as_params(self._recipe.results(keys))
        try:
            self.open("RUNNING")
            entry = LogEntry(
                to=to,
                parent=self._address,
                params=params,
                tags=self._experiment,
                datasets=dict(games),
                status="RUNNING",
            )
            self.outbox.post(entry)
            yield StageRun(self.outbox, to, stage, self._recipe.name)
        except BaseException as error:
            status: Status = "FAILED" if isinstance(error, Exception) else "KILLED"
            with suppress(OSError):  # the disk may be what failed
                for each in (to, self._address):
                    self.outbox.post(LogEntry(to=each, status=status))
            raise

    def finish(
        self, headline: Metrics, report: Path, outputs: Mapping[str, str], warnings: Sequence[str]
    ) -> None:
        """Log the report and its headline metrics, and mark the run as finished.

        `outputs` has the digest of each stage's output. The run gets links to the runs that made
        them.
        """
        for step, figures in _curves(report):
            self._post(step=step, metrics=figures)
        tags, page = {WARNING: " ".join(warnings)}, report / "index.html"
        self._post([page], metrics=flatten(headline), outputs=outputs, tags=tags, status="FINISHED")

    def attach_workspace(self, names: Sequence[str], remote: str = "") -> None:
        """Log the named workspace files that exist, and any DVC remote, for `keima pull`."""
        entry = LogEntry(to=self._address, tags={"keima.remote": remote} if remote else {})
        files = [self._root / name for name in names if (self._root / name).exists()]
        self.outbox.post(entry, files, WORKSPACE_FILES)

    def flush(self, deliver: Deliver) -> None:
        """Send the queued entries to MLflow.

        If MLflow takes only part of an entry, that is an error for this run's own entries. For
        those of other runs, which share the queue on a cluster, it is a warning.
        """
        self.outbox.empty(deliver, needed=self._address)

    def _post(self, files: Iterable[Path] = (), **fields: Any) -> None:
        self.outbox.post(LogEntry(to=self._address, **fields), files)


class StageRun:
    """The child MLflow run of one stage."""

    def __init__(self, outbox: Outbox, address: Address, stage: Stage, recipe: str) -> None:
        self._outbox, self._address, self._stage, self._recipe = outbox, address, stage, recipe

    def log(self, step: int, figures: Mapping[str, float]) -> None:
        self._outbox.post(LogEntry(to=self._address, step=step, metrics=dict(figures)))

    def finish(self, metrics: Metrics, out: Path, warning: str = "") -> str:
        """Log the stage's final metrics, files and any model. Return the digest of its output."""
        tags = {"keima.output": path_digest(out)} | ({WARNING: warning} if warning else {})
        entry = LogEntry(
            to=self._address,
            metrics=flatten(metrics),
            tags=tags | {WARNING: warning},
            model=tags | {"keima.recipe": self._recipe} if self._stage.training else None,
            status="FINISHED",
        )
        self._outbox.post(entry, [f for pattern in _ARTIFACT_PATTERNS for f in out.glob(pattern)])
        return tags["keima.output"]


def log_match(
    name: str,
    key: str,
    settings: dict[str, Any],
    figures: dict[str, float],
    folder: Path,
    curve: Sequence[dict[str, float]] = (),
) -> None:
    """Log a match, tournament or tuning. Repeating its command reuses its run."""
    to = Address(tag="keima.event", key=key, name=name)
    with tempfile.TemporaryDirectory() as scratch:  # `folder` already keeps what a retry needs
        outbox, params = Outbox(Path(scratch)), _as_params(settings)
        for step, point in enumerate(curve, 1):
            outbox.post(LogEntry(to=to, step=step, metrics=point))
        entry = LogEntry(to=to, params=params, metrics=figures, status="FINISHED")
        outbox.post(entry, folder.glob("*.json"))
        send_or_warn([outbox], "result")


def send_or_warn(outboxes: Sequence[Outbox], what: str) -> None:
    """Deliver the entries of some queues now. If MLflow is down, warn that `what` is not logged."""
    if not any(outbox.entries() for outbox in outboxes):
        return

    from keima.pipeline.tracking.client import deliver  # MLflow takes seconds to import

    try:
        for outbox in outboxes:
            outbox.empty(deliver)
    except KeimaError as error:
        warn(f"{error} The same command logs the {what} later.")


def _as_params(settings: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in flatten(settings).items()}


def _curves(report: Path) -> Iterator[tuple[int, dict[str, float]]]:
    """Yield the step and metrics of each point on the curves of a Zero run.

    These curves span several stages, so they are logged to the parent run.
    """
    if (file := report / "curves.csv").exists():
        for row in csv.DictReader(file.read_text(encoding="utf-8").splitlines()):
            yield int(row.pop("step")), {name: float(cell) for name, cell in row.items() if cell}


def _git_commit(root: Path) -> str:
    """Return the workspace's git commit.

    The result is "" if there is none, or if the settings, games or sources have changed since it.
    """

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=True)
        return os.fsdecode(done.stdout).strip()

    with suppress(OSError, subprocess.CalledProcessError):
        if not git(
            "status", "--porcelain", "--untracked-files", "--", *_INPUT_FILES, FETCHED, "src"
        ):
            return git("rev-parse", "--verify", "HEAD")
    return ""
