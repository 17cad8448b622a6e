"""MLflow: a parent run for each pipeline run, and a child for each stage.

Nothing hands a stage its parent under plain `dvc repro`, so the parent is found, or made under a
lock, by a digest of the recipe, the data and the code.
"""

import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from keima.base.errors import KeimaError
from keima.base.files import digest, path_digest
from keima.base.urls import without_login
from keima.stages.job import Metrics
from keima.stages.recipe import Recipe, flatten
from keima.stages.table import Stage
from keima.stages.tracking_store import data_folder, tracking_uri

_ARTIFACT_PATTERNS = ("*.json", "*.csv", "*.html", "*.safetensors")
_WORKSPACE = "workspace"


def open_experiment() -> tuple[MlflowClient, str]:
    """The client, and the id of Keima's experiment. Both store and experiment are made if new."""
    for library in ("mlflow", "alembic"):
        logging.getLogger(library).setLevel(logging.WARNING)
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    uri, name = tracking_uri(), os.environ.get("MLFLOW_EXPERIMENT_NAME", "keima")
    # Processes that open a new SQLite store at once collide in its migrations.
    with _lock():
        try:
            client = MlflowClient(uri, uri)
            experiment = client.get_experiment_by_name(name)
        except MlflowException as error:
            raise KeimaError(
                f"Cannot open the MLflow store {without_login(uri)}. "
                "Check MLFLOW_TRACKING_URI, or unset it."
            ) from error
        if experiment is None:
            # A database has no artifact folder of its own, and MLflow would take the current one.
            artifacts = (data_folder() / "artifacts").as_uri() if uri.startswith("sqlite") else None
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(name, artifacts, tags)
        if experiment.lifecycle_stage == "deleted":
            raise KeimaError(
                f"The MLflow experiment {name!r} was deleted. "
                "Restore it, or set MLFLOW_EXPERIMENT_NAME."
            )
        return client, experiment.experiment_id


class PipelineRun:
    def __init__(self, recipe: Recipe, root: Path, data: str, code: str) -> None:
        """`data` and `code` are digests."""
        self._client, self._experiment = open_experiment()
        self._recipe = recipe
        self._tags = {"keima.data": data, "keima.code": code, **_git_tags(root)}
        key = digest([recipe.results(), data, code])
        self.name = f"{recipe.name}-{key[:6]}"
        with _lock():
            if run := self._find("keima.pipeline", key):
                self.id: str = run.info.run_id
            else:
                self.id = self._create(self.name, {"keima.pipeline": key})
        self._client.log_batch(self.id, params=_params(recipe.results()))

    @contextmanager
    def stage(self, stage: Stage, work: Path) -> Iterator["StageRun"]:
        """A work folder has one run, however often the stage is resumed or taken further."""
        settings = {key: self._recipe.results()[key] for key in stage.settings}
        with _lock():
            memo = work / f"mlflow-{digest([tracking_uri(), self._experiment])}"
            run = self._recall(memo)
            if run is None:
                run = self._client.get_run(self._create(stage.name, {"keima.stage": stage.name}))
                memo.write_text(run.info.run_id)
        run_id = run.info.run_id

        # A parameter cannot change, so a raised extent is recorded as a tag.
        logged, tags = run.data.params, {"mlflow.parentRunId": self.id}
        params = _params(settings)
        tags |= {
            f"keima.now.{p.key}": p.value for p in params if logged.get(p.key, p.value) != p.value
        }
        self._client.log_batch(
            run_id,
            params=[param for param in params if param.key not in logged],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )
        for each in (run_id, self.id):
            self._client.update_run(each, "RUNNING")
        try:
            yield StageRun(self._client, run_id, stage, self._recipe.name)
        except BaseException as error:
            for each in (run_id, self.id):
                status = "FAILED" if isinstance(error, Exception) else "KILLED"
                self._client.set_terminated(each, status)
            raise
        self._client.set_terminated(run_id)

    def finish(self, headline: Metrics, report: Path, outputs: Mapping[str, str]) -> None:
        """Log the headline figures, and link each output by its digest to the run that made it."""
        _log_metrics(self._client, self.id, headline, step=0)
        self._client.log_artifact(self.id, str(report / "index.html"))
        links = []
        for stage, output in outputs.items():
            if run := self._find("keima.output", output):
                self._client.set_tag(self.id, f"keima.run.{stage}", run.info.run_id)
                links.append(f"[{stage}](#/experiments/{self._experiment}/runs/{run.info.run_id})")
        self._client.set_tag(self.id, "mlflow.note.content", "Stages: " + ", ".join(links))
        self._client.set_terminated(self.id)

    def attach_workspace(self, files: Iterable[Path], remote: str) -> None:
        """Log what `fetch_workspace` needs."""
        for file in files:
            self._client.log_artifact(self.id, str(file), _WORKSPACE)
        self._client.set_tag(self.id, "keima.remote", remote)

    def _create(self, name: str, tags: Mapping[str, str]) -> str:
        run = self._client.create_run(self._experiment, tags=self._tags | dict(tags), run_name=name)
        return str(run.info.run_id)

    def _find(self, tag: str, value: str) -> Run | None:
        runs = self._client.search_runs(
            [self._experiment], f"tags.`{tag}` = '{value}'", max_results=1
        )
        return runs[0] if runs else None

    def _recall(self, memo: Path) -> Run | None:
        with suppress(FileNotFoundError, MlflowException):
            run = self._client.get_run(memo.read_text())
            if run.info.lifecycle_stage == "active":
                return run
        return None


class StageRun:
    def __init__(self, client: MlflowClient, run_id: str, stage: Stage, recipe: str) -> None:
        self._client, self._id, self._stage, self._recipe = client, run_id, stage, recipe
        self._started = time.monotonic()

    def log(self, step: int, figures: Mapping[str, float]) -> None:
        _log_metrics(self._client, self._id, figures, step)

    def finish(self, metrics: Metrics, out: Path) -> None:
        self.log(0, metrics | {"seconds": time.monotonic() - self._started})
        for pattern in _ARTIFACT_PATTERNS:
            for file in out.glob(pattern):
                self._client.log_artifact(self._id, str(file))
        run, output = self._client.get_run(self._id), path_digest(out)
        if self._stage.trains and run.data.tags.get("keima.output") != output:
            self._register(run.info.artifact_uri, output)
        self._client.set_tag(self._id, "keima.output", output)

    def _register(self, source: str, output: str) -> None:
        name = f"keima-{self._stage.name}"
        with _lock():
            if not self._client.search_registered_models(f"name = '{name}'"):
                self._client.create_registered_model(name)
            tags = {"keima.recipe": self._recipe, "keima.output": output}
            self._client.create_model_version(name, source, self._id, tags)


def fetch_workspace(run: str, folder: Path) -> str:
    """Download the files attached to a pipeline run, by its id or name. Return its DVC remote."""
    client, experiment = open_experiment()
    pushed = client.search_runs([experiment], "tags.`keima.remote` != ''")
    found = next((each for each in pushed if run in (each.info.run_id, each.info.run_name)), None)
    if found is None:
        latest = ", ".join(each.info.run_name for each in pushed[:5])
        hint = f"The latest are {latest}." if pushed else "Check MLFLOW_TRACKING_URI."
        raise KeimaError(f"No run named {run!r} has been pushed to a DVC remote. {hint}")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(client.download_artifacts(found.info.run_id, _WORKSPACE, scratch), folder)
    return str(found.data.tags["keima.remote"])


def log_event(
    name: str, key: str, settings: Mapping[str, Any], figures: Metrics, folder: Path
) -> None:
    """A match or tournament is one run, however often its command is repeated."""
    client, experiment = open_experiment()
    if client.search_runs([experiment], f"tags.`keima.event` = '{key}'", max_results=1):
        return
    run = client.create_run(experiment, tags={"keima.event": key}, run_name=name[:200]).info.run_id
    client.log_batch(run, params=_params(settings))
    _log_metrics(client, run, figures, step=0)
    for file in folder.glob("*.json"):
        client.log_artifact(run, str(file))
    client.set_terminated(run)


def fail_fast() -> None:
    """Before any work is done, a server that is down is better reported than waited for."""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")


def _lock() -> FileLock:
    return FileLock(data_folder() / "mlflow.lock")


def _params(settings: Mapping[str, Any]) -> list[Param]:
    return [Param(key, str(value)) for key, value in flatten(settings).items()]


def _log_metrics(client: MlflowClient, run_id: str, figures: Mapping[str, Any], step: int) -> None:
    now = int(time.time() * 1000)
    client.log_batch(run_id, [Metric(k, float(v), now, step) for k, v in flatten(figures).items()])


def _git_tags(root: Path) -> dict[str, str]:
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "rev-parse", "--verify", "HEAD"]
        commit = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
        return {"mlflow.source.git.commit": commit.stdout.strip()}
    return {}
