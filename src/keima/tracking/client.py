"""The only module that imports MLflow."""

import logging
import os
import re
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from keima.base.errors import KeimaError
from keima.base.files import atomic_write
from keima.base.progress import note
from keima.base.urls import without_login
from keima.networks.model_files import DESCRIPTION, WEIGHTS
from keima.tracking.outbox import Address, LogEntry, PartlyDeliveredError
from keima.tracking.runs import WORKSPACE_FILES
from keima.tracking.store import (
    artifact_folder,
    data_folder,
    experiment_name,
    follow_moved_artifacts,
    tracking_uri,
)

_SQLITE = "sqlite:///"
_ENVIRONMENT = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow would wait minutes for a server that is down. What it misses is sent again later.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def open_experiment() -> tuple[MlflowClient, str]:
    """The client, and the id of Keima's experiment. Both store and experiment are made if new."""
    for library in ("mlflow", "alembic"):
        logging.getLogger(library).setLevel(logging.WARNING)
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    os.environ.update(_ENVIRONMENT | dict(os.environ))
    uri, name = tracking_uri(), experiment_name()
    with _lock():
        try:
            _make_sqlite_store(uri)
            client = MlflowClient(uri, uri)
            experiment = client.get_experiment_by_name(name)
            if uri.startswith(_SQLITE) and "?" not in uri:
                follow_moved_artifacts(Path(uri.removeprefix(_SQLITE)))
        except Exception as error:  # each kind of store has errors of its own
            raise _unreachable() from error
        if experiment is None:
            # A database has no artifact folder of its own, and MLflow would take the current one.
            artifacts = artifact_folder().as_uri() if uri.startswith("sqlite") else None
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(name, artifacts, tags)
        if experiment.lifecycle_stage == "deleted":
            raise KeimaError(
                f"The MLflow experiment {name!r} was deleted. "
                "Restore it, or set MLFLOW_EXPERIMENT_NAME."
            )
        return client, experiment.experiment_id


def deliver(entry: LogEntry, files: Path) -> None:
    """Write a queued entry and its files to MLflow. Raise KeimaError if it should be retried."""
    try:
        client, experiment = open_experiment()
        with _lock():
            _Delivery(client, experiment, entry).make(files)
    except KeimaError:
        raise
    except Exception as error:
        if getattr(error, "error_code", "") != "INVALID_PARAMETER_VALUE":
            raise _unreachable() from error
        # A retry would fail too, and block the queue.
        note(f"  warning: MLflow refused metrics of {entry.to.name}: {error!s:.200}")


def fetch_workspace(run: str, folder: Path) -> str:
    """Download the files attached to a pipeline run, by its id or name. Return its DVC remote."""
    client, experiment = open_experiment()
    pushed = client.search_runs([experiment], "tags.`keima.remote` != ''")
    found = next((each for each in pushed if run in (each.info.run_id, each.info.run_name)), None)
    if found is None:
        latest = ", ".join(each.info.run_name for each in pushed[:5])
        hint = f"The latest are {latest}." if pushed else "Check MLFLOW_TRACKING_URI."
        raise KeimaError(f"No run named {run!r} has been pushed to a DVC remote. {hint}")
    with tempfile.TemporaryDirectory() as scratch:
        files = client.download_artifacts(found.info.run_id, WORKSPACE_FILES, scratch)
        shutil.copytree(files, folder)
    return str(found.data.tags["keima.remote"])


def fetch_model(uri: str, folder: Path) -> None:
    """Download `models:/NAME/VERSION`, `models:/NAME@ALIAS` or `runs:/ID`."""
    client, _ = open_experiment()
    scheme, _, path = uri.partition(":/")
    source: str | None
    try:
        if scheme == "runs":
            run, _, subfolder = path.partition("/")
            source = f"{client.get_run(run).info.artifact_uri}/{subfolder}"
        elif "@" in path:
            source = client.get_model_version_by_alias(*path.rsplit("@", 1)).source
        else:
            name, _, version = path.rpartition("/")
            source = client.get_model_version(name, version).source
        for name in (DESCRIPTION, WEIGHTS):
            file = f"{str(source).rstrip('/')}/{name}"
            download_artifacts(file, dst_path=str(folder), tracking_uri=tracking_uri())
    except (MlflowException, OSError) as error:
        raise KeimaError(
            f"MLflow has no model {uri} ({error!s:.200}). `keima ui` lists its models."
        ) from None


class _Delivery:
    def __init__(self, client: MlflowClient, experiment: str, entry: LogEntry) -> None:
        self._client, self._experiment, self._entry = client, experiment, entry
        self._run = self._open(entry.to)
        self._id: str = self._run.info.run_id

    def make(self, files: Path) -> None:
        entry, client, logged = self._entry, self._client, self._run.data.params
        # A parameter cannot change, so a raised extent is recorded as a tag.
        tags = {f"keima.now.{k}": v for k, v in entry.params.items() if logged.get(k, v) != v}
        tags |= entry.tags | self._links()
        client.log_batch(
            self._id,
            self._new_metrics(),
            [Param(key, value) for key, value in entry.params.items() if key not in logged],
            [RunTag(key, value) for key, value in tags.items() if value],
        )
        for key in tags.keys() & self._run.data.tags.keys():
            if not tags[key]:
                client.delete_tag(self._id, key)
        if entry.status == "RUNNING":
            client.update_run(self._id, entry.status)
        elif entry.status:
            client.set_terminated(self._id, entry.status, entry.milliseconds)
        try:
            if any(file.is_file() for file in files.rglob("*")):
                client.log_artifacts(self._id, str(files))
            if entry.model:
                self._register(entry.model)
        except Exception as error:  # such as a registry or a bucket that refuses this user
            cause = re.sub(r"\S+://\S+", "its address", " ".join(str(error).split()))[:200]
            raise PartlyDeliveredError(
                f"MLflow did not take the files of {entry.to.name} ({cause}). Check its rights."
            ) from error

    def _new_metrics(self) -> list[Metric]:
        """Leave out a step that is already logged, which a resumed stage may repeat."""
        entry = self._entry
        if entry.step and entry.metrics:
            curve = self._client.get_metric_history(self._id, next(reversed(entry.metrics)))
            if any(point.step == entry.step for point in curve):
                return []
        return [Metric(k, v, entry.milliseconds, entry.step) for k, v in entry.metrics.items()]

    def _links(self) -> dict[str, str]:
        tags, links = {}, []
        if self._entry.parent:
            tags["mlflow.parentRunId"] = self._open(self._entry.parent).info.run_id
        for stage, output in self._entry.outputs.items():
            if run := self._find("keima.output", output):
                tags[f"keima.run.{stage}"] = run.info.run_id
                links.append(f"[{stage}](#/experiments/{self._experiment}/runs/{run.info.run_id})")
        return tags | ({"mlflow.note.content": "Stages: " + ", ".join(links)} if links else {})

    def _register(self, tags: dict[str, str]) -> None:
        to, client = self._entry.to, self._client
        name = f"keima-{to.tags.get('keima.stage', to.name)}"
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        if all(v.tags != tags for v in client.search_model_versions(f"run_id = '{self._id}'")):
            client.create_model_version(name, self._run.info.artifact_uri, self._id, tags)

    def _open(self, address: Address) -> Run:
        return self._find(address.tag, address.key) or self._client.create_run(
            self._experiment,
            self._entry.milliseconds,
            address.tags | {address.tag: address.key},
            address.name[:200],
        )

    def _find(self, tag: str, value: str) -> Run | None:
        query = f"tags.`{tag}` = '{value}'"
        return next(iter(self._client.search_runs([self._experiment], query, max_results=1)), None)


def _make_sqlite_store(uri: str) -> None:
    """Create a new SQLite store atomically: a kill during the migrations would corrupt it."""
    if uri.startswith(_SQLITE) and "?" not in uri:
        file = Path(uri.removeprefix(_SQLITE))
        if not file.exists():
            with atomic_write(file) as draft:
                MlflowClient(f"{_SQLITE}{draft}").search_experiments(max_results=1)


def _unreachable() -> KeimaError:
    return KeimaError(
        f"Cannot open the MLflow store {without_login(tracking_uri())}. "
        "Check MLFLOW_TRACKING_URI, or unset it."
    )


def _lock() -> FileLock:
    """The lock that keeps two processes from creating the same store or run."""
    return FileLock(data_folder() / "mlflow.lock")
