"""Writing to MLflow, and fetching the workspace files that a cluster run has logged there."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag

from keima.base.errors import KeimaError
from keima.base.progress import warn
from keima.models.registry.connection import open_experiment, store_lock, unreachable
from keima.models.registry.versions import register
from keima.pipeline.tracking.outbox import (
    PIPELINE,
    WORKSPACE_FILES,
    Address,
    LogEntry,
    PartlyDeliveredError,
)


def deliver(entry: LogEntry, files: Path) -> None:
    """Write a queued entry and its files to MLflow. Raise KeimaError if it should be retried."""
    try:
        client, experiment = open_experiment()
        with store_lock():
            _Delivery(client, experiment, entry).make(files)
    except KeimaError:
        raise
    except Exception as error:
        if getattr(error, "error_code", "") != "INVALID_PARAMETER_VALUE":
            raise unreachable(error) from error
        # A retry would fail too, and block the queue.
        warn(f"MLflow refused metrics of {entry.to.name}: {error!s:.200}")


def fetch_workspace(run: str, folder: Path) -> str:
    """Download the files attached to a pipeline run, by its id or name. Return its DVC remote."""
    client, experiment = open_experiment()
    query = "tags.`keima.remote` != ''"
    key = "run_id" if re.fullmatch("[0-9a-f]{32}", run) else "run_name"
    found = next(
        iter(client.search_runs([experiment], f"{query} and attributes.{key} = {run!r}")), None
    )
    if found is None:
        pushed = client.search_runs([experiment], query, max_results=5)
        latest = ", ".join(each.info.run_name for each in pushed)
        hint = f"The latest are {latest}." if pushed else "Check MLFLOW_TRACKING_URI."
        raise KeimaError(f"No run named {run!r} has been pushed to a DVC remote. {hint}")
    with tempfile.TemporaryDirectory() as scratch:
        files = client.download_artifacts(found.info.run_id, WORKSPACE_FILES, scratch)
        shutil.copytree(files, folder)
    return str(found.data.tags["keima.remote"])


class _Delivery:
    def __init__(self, client: MlflowClient, experiment: str, entry: LogEntry) -> None:
        self._client, self._experiment, self._entry = client, experiment, entry
        self._run = self._open(entry.to)
        self._id: str = self._run.info.run_id

    def make(self, files: Path) -> None:
        entry, client, logged = self._entry, self._client, self._run.data.params
        # An MLflow parameter cannot change, so a new value, such as more steps, becomes a tag.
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
        self._log_datasets()
        self._set_status()
        try:
            if any(file.is_file() for file in files.rglob("*")):
                client.log_artifacts(self._id, str(files))
            if entry.model:
                name = f"keima-{entry.to.tags.get('keima.stage', entry.to.name)}"
                register(client, name, self._run, files, entry.model)
        except Exception as error:  # such as a registry or a bucket that refuses this user
            cause = re.sub(r"\S+://\S+", "its address", " ".join(str(error).split()))[:200]
            raise PartlyDeliveredError(
                f"MLflow did not take the files of {entry.to.name} ({cause}). Check its rights."
            ) from error

    def _set_status(self) -> None:
        """Set the run's status, unless it is a pipeline run that has already finished.

        When a stage is repeated, DVC may skip the report, which is the stage that would mark the
        pipeline run as finished again.
        """
        entry = self._entry
        if entry.to.tag == PIPELINE and self._run.info.status == "FINISHED":
            return
        if entry.status == "RUNNING":
            self._client.update_run(self._id, entry.status)
        elif entry.status:
            self._client.set_terminated(self._id, entry.status, entry.milliseconds)

    def _new_metrics(self) -> list[Metric]:
        """Return the entry's metrics, or none if its step has already been logged.

        A resumed stage may repeat a step.
        """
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

    def _log_datasets(self) -> None:
        inputs = [
            DatasetInput(
                Dataset(name, digest, "local", json.dumps({"uri": name})),
                [InputTag("mlflow.data.context", "input")],
            )
            for name, digest in self._entry.datasets.items()
        ]
        if inputs:
            self._client.log_inputs(self._id, inputs)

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
