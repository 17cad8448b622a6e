"""Logging pipeline runs, their stages and matches as runs in MLflow.

A whole pipeline is a parent run, with a child run for each stage. Plain `dvc repro` passes no run
id to a stage, so a stage finds its parent by a hash of the settings, the games and the code.
"""

import csv
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from keima.base.errors import KeimaError
from keima.base.files import digest, path_digest, write_json, write_text
from keima.base.progress import warn
from keima.data.report import read_test_set
from keima.models.registry import tags
from keima.models.registry.store import INPUTS, WORKSPACE_FILES
from keima.networks.model_files import WEIGHTS
from keima.pipeline.tracking import inputs
from keima.pipeline.tracking.git import commit_with
from keima.pipeline.tracking.names import run_name
from keima.pipeline.tracking.outbox import (
    Address,
    Deliver,
    LogEntry,
    Outbox,
    Status,
    original_workspace,
)
from keima.stages.job import Metrics
from keima.stages.recipe import PARAMS, Recipe, flatten
from keima.stages.table import DATA, FETCHED, OUT, Stage, model_name, stage_table, start_key

_ARTIFACT_PATTERNS = ("*.json", "*.csv", "*.html", "*.safetensors", "*.yaml")
_INPUT_FILES = (PARAMS, f"{DATA}.dvc")
_LONGEST_TAG = 5000


class PipelineRun:
    """The MLflow run of a whole pipeline, which is the parent of a run for each stage.

    Its methods queue their writes on the workspace's disk, from where they are sent to MLflow.
    """

    def __init__(self, recipe: Recipe, root: Path, data: str, code: str, label: str = "") -> None:
        """Work out the run's `key` and `name`, without writing to MLflow.

        The key is a hash of the recipe's settings, of any models that the run reads from outside,
        and of `data` and `code`, which are the hashes of the games and of the source code. If
        `label` is given, it takes the place of the workspace's folder name in the run's name.
        """
        self.outbox, self._recipe, self._root = Outbox(root), recipe, root
        self.commit = commit_with(root, [*_INPUT_FILES, FETCHED, "src"])
        self._tags = {tags.DATA: data, tags.CODE: code, tags.VERSION: version("keima")}
        self._tags |= {tags.COMMIT: self.commit} if self.commit else {}
        self._datasets = {DATA: data} if data else {}
        # An address's tags are set only when its run is created. The run may be older than the
        # DVC experiment, so this tag is sent separately.
        self._experiment = {"dvc.experiment": n} if (n := os.environ.get("DVC_EXP_NAME")) else {}
        folders = {each for stage in stage_table(recipe) for each in stage.folders.values()}
        self._folders = [each for each in sorted(folders) if (root / each).is_dir()]
        models = [path_digest(root / each) for each in self._folders if each != DATA]
        self.key = digest([recipe.results(), data, code, *models])
        label = label or original_workspace(root).resolve().name
        self.name = run_name(label, root, recipe, self.key)
        self._address = Address(tag=tags.PIPELINE, key=self.key, name=self.name, tags=self._tags)

    def open(self, status: Status | None = None) -> None:
        params = _as_params(self._recipe.results())
        self._post(params=params, tags=self._experiment, datasets=self._datasets, status=status)
        self.attach_workspace(_INPUT_FILES)

    def record_inputs(self, keep_copies: bool) -> None:
        """Log a list of the game archives that the run reads, and of any models that it is given.

        With `keep_copies`, the files themselves are also copied to KEIMA_HOME on this machine, so
        that `keima pull` can restore them.
        """
        listings = {folder: inputs.list_files(self._root / folder) for folder in self._folders}
        if keep_copies:
            for folder, listing in listings.items():
                inputs.keep(self._root / folder, listing)
        archives = ", ".join(listings.get(DATA, {}))[:_LONGEST_TAG]
        with tempfile.TemporaryDirectory() as scratch:
            write_json(file := Path(scratch, INPUTS), listings)
            entry = LogEntry(to=self._address, tags={tags.ARCHIVES: archives})
            self.outbox.post(entry, [file], WORKSPACE_FILES)

    def join(
        self, sweep: Address, figures: Mapping[str, float], outputs: Mapping[str, str]
    ) -> None:
        """Make this run a finished child of a sweep's run, and log `figures` as its metrics.

        `outputs` has the hash of each stage's output, by stage name. This run gets a link to the
        MLflow run that made each output.
        """
        self.open()
        self._post(parent=sweep, metrics=figures)
        self.finish(outputs)

    @contextmanager
    def stage(
        self, stage: Stage, keys: Sequence[str], work: Path, games: Mapping[str, str]
    ) -> Iterator["StageRun"]:
        """Start the MLflow run of one stage, as a child of this run, for the `with` block.

        A stage that resumes in the same `work` folder continues its earlier MLflow run. `keys`
        names the settings that the stage reads, and `games` has the hash of each folder of games
        that it reads.
        """
        if not (memo := work / "run").exists():
            write_text(memo, uuid.uuid4().hex)
        own = self._tags | {tags.STAGE: stage.kind}
        to = Address(
            tag="keima.work", key=memo.read_text(encoding="utf-8"), name=stage.name, tags=own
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
            yield StageRun(self.outbox, to, stage, self._recipe, self.key)
        except BaseException as error:
            status: Status = "FAILED" if isinstance(error, Exception) else "KILLED"
            with suppress(OSError):  # the disk may be what failed
                for each in (to, self._address):
                    self.outbox.post(LogEntry(to=each, status=status))
            raise

    def log_report(self, headline: Metrics, report: Path, warnings: Sequence[str]) -> None:
        """Log the HTML page in the folder `report`, with the report's main metrics and warnings."""
        self._post(
            [report / "index.html"],
            metrics=flatten(headline),
            curves=_curves(report),  # those of a Zero run span several stages
            tags={tags.WARNING: " ".join(warnings)},
        )

    def link(self, outputs: Mapping[str, str]) -> None:
        """Add links from this run to the MLflow runs that made some stages' outputs.

        `outputs` has the hash of each output, by stage name.
        """
        own = {
            f"{tags.WEIGHTS}.{name}": path_digest(file)
            for name in outputs
            if (file := self._root / OUT / name / WEIGHTS).exists()
        }
        if "ingest" in outputs:
            own[tags.TEST_SET] = read_test_set(self._root / OUT / "ingest")
        self._post(outputs=outputs, tags=own)

    def adopt(self, outputs: Mapping[str, str]) -> None:
        """Make sure that each trained model among some stages' outputs has an MLflow run.

        `outputs` has the hash of each output, by stage name. An output that DVC fetched from a
        cache or a remote may have no run in this MLflow store, so one is created for it.
        """
        for stage in stage_table(self._recipe):
            if stage.training and stage.name in outputs:
                out = self._root / stage.output
                own = self._tags | _origin(self._recipe, stage, out, self.key)
                to = Address(tag=tags.OUTPUT, key=outputs[stage.name], name=stage.name, tags=own)
                self.outbox.post(LogEntry(to=to, status="FINISHED"), _artifacts(out))
        self.link(outputs)

    def finish(self, outputs: Mapping[str, str], until: str = "") -> None:
        """Mark the run as finished, and link it to the runs that made its stages' outputs.

        `outputs` has the hash of each output, by stage name. The run also gets `dvc.lock`, and a
        copy of the stages' learning curves, so that MLflow can overlay the curves of two whole
        pipelines. `until` names the last stage, if the run stopped before its report.
        """
        curves = {}
        for stage in stage_table(self._recipe):
            if stage.training and stage.name in outputs and not stage.generations:
                found = _curves(self._root / stage.output)
                for name in found.keys() & {"loss", *stage.plots}:
                    curves[f"{stage.name}/{name}"] = found[name]
        self.link(outputs)
        self.attach_workspace(["dvc.lock"])
        self._post(curves=curves, tags={tags.UNTIL: until}, status="FINISHED")

    def tag(self, values: Mapping[str, str]) -> None:
        self._post(tags=dict(values))

    def attach_workspace(self, names: Sequence[str]) -> None:
        """Log some of the workspace's files as artifacts, so that `keima pull` can restore the run.

        Files in `names` that do not exist are skipped.
        """
        files = [self._root / name for name in names if (self._root / name).exists()]
        self.outbox.post(LogEntry(to=self._address), files, WORKSPACE_FILES)

    def flush(self, deliver: Deliver) -> None:
        """Send the queued writes to MLflow.

        If MLflow accepts a write's metrics but not its files, that is an error for this run's own
        writes. For those of other runs, which share the queue on a cluster, it is only a warning.
        """
        self.outbox.empty(deliver, needed=self._address)

    def _post(self, files: Iterable[Path] = (), **fields: Any) -> None:
        self.outbox.post(LogEntry(to=self._address, **fields), files)


@dataclass(frozen=True)
class StageRun:
    """The MLflow run of one stage, which is a child of the whole pipeline's run."""

    outbox: Outbox
    address: Address
    stage: Stage
    recipe: Recipe
    parent_key: str

    def log_point(self, step: int, figures: Mapping[str, float]) -> None:
        """Log one point of each of the stage's learning curves."""
        curves = {name: {step: figure} for name, figure in figures.items()}
        self.outbox.post(LogEntry(to=self.address, curves=curves))

    def log(self, figures: Mapping[str, float]) -> None:
        self.outbox.post(LogEntry(to=self.address, metrics=dict(figures)))

    def finish(self, metrics: Metrics, out: Path, warning: str = "") -> str:
        """Log the stage's final metrics, files and any model. Return the digest of its output."""
        own = {tags.OUTPUT: path_digest(out), tags.WARNING: warning}
        if self.stage.training:
            own |= _origin(self.recipe, self.stage, out, self.parent_key)
            own[tags.CORES] = str(self.recipe.resources.core_count())
        entry = LogEntry(to=self.address, metrics=flatten(metrics), tags=own, status="FINISHED")
        if name := model_name(self.recipe, self.stage):
            entry.model_name, entry.model = name, {key: own[key] for key in own if own[key]}
        self.outbox.post(entry, _artifacts(out))
        return own[tags.OUTPUT]


def log_match(
    name: str,
    key: str,
    settings: dict[str, Any],
    figures: dict[str, float],
    folder: Path,
    curve: Sequence[dict[str, float]] = (),
) -> None:
    """Log the results of `keima match`, `keima tournament` or `keima tune` as an MLflow run.

    `key` identifies the run, so repeating the same command updates it and adds no second run.
    """
    to = Address(tag="keima.event", key=key, name=name)
    with tempfile.TemporaryDirectory() as scratch:  # `folder` already keeps what a retry needs
        outbox, params = Outbox(Path(scratch)), _as_params(settings)
        for step, point in enumerate(curve, 1):
            outbox.post(LogEntry(to=to, step=step, metrics=point))
        entry = LogEntry(to=to, params=params, metrics=figures, status="FINISHED")
        outbox.post(entry, folder.glob("*.json"))
        send_or_warn([outbox], "result")


def send_or_warn(outboxes: Sequence[Outbox], what: str) -> None:
    """Send MLflow the writes in some queues now, or warn if that fails.

    `what` is the warning's word for the writes, such as `sweep`.
    """
    if not any(outbox.entries() for outbox in outboxes):
        return

    from keima.pipeline.tracking.client import deliver  # MLflow takes seconds to import

    try:
        for outbox in outboxes:
            outbox.empty(deliver)
    except KeimaError as error:
        warn(f"{error} The same command logs the {what} later.")


def _origin(recipe: Recipe, stage: Stage, out: Path, parent_key: str) -> dict[str, str]:
    """Return the MLflow tags that say how the model in the output folder `out` was trained."""
    return {
        tags.WEIGHTS: path_digest(out / WEIGHTS),
        tags.STAGE: stage.kind,
        tags.RECIPE: recipe.name,
        tags.TRAINED_IN: parent_key,
        tags.START: recipe.section(start_key(stage)),
    }


def _artifacts(out: Path) -> list[Path]:
    return [file for pattern in _ARTIFACT_PATTERNS for file in out.glob(pattern)]


def _as_params(settings: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in flatten(settings).items()}


def _curves(out: Path) -> dict[str, dict[int, float]]:
    """Return the learning curves in a stage's output folder, as `{curve name: {step: value}}`."""
    curves: dict[str, dict[int, float]] = {}
    if (file := out / "curves.csv").exists():
        for row in csv.DictReader(file.read_text(encoding="utf-8").splitlines()):
            step = int(row.pop("step"))
            for name, cell in row.items():
                if cell:
                    curves.setdefault(name, {})[step] = float(cell)
    return curves
