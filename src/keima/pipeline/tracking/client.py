"""Writing to MLflow, and fetching the files that a run has logged of its workspace."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag

from keima.base.errors import KeimaError
from keima.base.progress import warn
from keima.models.registry import downloads, tags
from keima.models.registry.connection import open_experiment, store_lock, unreachable
from keima.models.registry.versions import model_version, register
from keima.pipeline.tracking.outbox import Address, LogEntry, PartlyDeliveredError

_LONGEST_KEY = 250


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


@dataclass(frozen=True)
class FetchedRun:
    """What MLflow says of a pipeline run whose workspace files have been downloaded."""

    name: str
    tags: dict[str, str]
    """The tags of the parent run."""
    weights: str
    """The digest of the weights of the version that was asked for, or else of any of its models."""
    cores: int | None
    """The number of cores that trained those weights, if it is known."""


def fetch_workspace(name: str, folder: Path) -> FetchedRun:
    """Download a pipeline run's workspace files, such as `params.yaml`, from MLflow into `folder`.

    The run's models are downloaded too, unless DVC has them for a run on a cluster. `name` is the
    run's name or id, or the URI of a model that it trained, as in `models:/NAME/3`.
    """
    client, experiment = open_experiment()
    parent = downloads.find_parent(client, experiment, name)
    is_pushed = tags.REMOTE in parent.data.tags or tags.VOLUME in parent.data.tags
    stages = {} if is_pushed else downloads.lay_out(client, parent, folder)
    downloads.download_workspace_files(client, parent, folder)
    trained = next((run.data.tags for run in stages.values() if tags.CORES in run.data.tags), {})
    if name.startswith("models:/"):
        version = model_version(client, name)
        trained = version.tags
        if not is_pushed:  # a repeat of the run on another machine may have given other weights
            downloads.download_version(client, version, folder)
    cores = int(trained[tags.CORES]) if tags.CORES in trained else None
    return FetchedRun(parent.info.run_name, parent.data.tags, trained.get(tags.WEIGHTS, ""), cores)


def _key(name: str) -> str:
    """Return a name that MLflow accepts as the key of a parameter, metric or tag."""
    parts = re.sub(r"[^\w. /-]", "_", name[:_LONGEST_KEY]).split("/")
    return "/".join(part.lstrip(".") or "_" for part in parts)


class _Delivery:
    def __init__(self, client: MlflowClient, experiment: str, entry: LogEntry) -> None:
        self._client, self._experiment, self._entry = client, experiment, entry
        self._run = self._open(entry.to)
        self._id: str = self._run.info.run_id

    def make(self, files: Path) -> None:
        entry, client, logged = self._entry, self._client, self._run.data.params
        params = {_key(name): value for name, value in entry.params.items()}
        # An MLflow parameter cannot change, so a new value, such as more steps, becomes a tag.
        labels = {_key(f"keima.now.{k}"): v for k, v in params.items() if logged.get(k, v) != v}
        labels |= entry.tags | self._links()
        client.log_batch(
            self._id,
            self._new_metrics(),
            [Param(key, value) for key, value in params.items() if key not in logged],
            [RunTag(key, value) for key, value in labels.items() if value],
        )
        for key in labels.keys() & self._run.data.tags.keys():
            if not labels[key]:
                client.delete_tag(self._id, key)
        self._log_datasets()
        self._set_status()
        try:
            if any(file.is_file() for file in files.rglob("*")):
                client.log_artifacts(self._id, str(files))
            if entry.model:
                name = entry.model_name or f"keima-{entry.to.tags.get(tags.STAGE, entry.to.name)}"
                register(client, name, self._run, files, entry.model)
        except Exception as error:  # such as a registry or a bucket that refuses this user
            cause = re.sub(r"\S+://\S+", "its address", " ".join(str(error).split()))[:200]
            raise PartlyDeliveredError(
                f"MLflow did not take the files of {entry.to.name} ({cause}). Check its rights."
            ) from error

    def _set_status(self) -> None:
        """Set the run's status, unless a pipeline run or an adopted output has already finished.

        When a stage is repeated, DVC may skip the report, which is the stage that would mark the
        pipeline run as finished again.
        """
        entry, run = self._entry, self._run
        is_complete = run.info.status == "FINISHED" and tags.UNTIL not in run.data.tags
        if is_complete and entry.to.tag in (tags.PIPELINE, tags.OUTPUT):
            return
        if entry.status == "RUNNING":
            self._client.update_run(self._id, entry.status)
        elif entry.status:
            self._client.set_terminated(self._id, entry.status, entry.milliseconds)

    def _new_metrics(self) -> list[Metric]:
        """Return the entry's metrics, without the points of curves that are logged already.

        A resumed stage may repeat a step.
        """
        entry, time = self._entry, self._entry.milliseconds
        metrics, curves = [], entry.curves
        if entry.step:
            curves = curves | {name: {entry.step: value} for name, value in entry.metrics.items()}
        else:
            metrics = [Metric(_key(name), value, time, 0) for name, value in entry.metrics.items()]
        for name, points in curves.items():
            key, logged = _key(name), set()
            if key in self._run.data.metrics:
                logged = {each.step for each in self._client.get_metric_history(self._id, key)}
            metrics += [
                Metric(key, v, time, step) for step, v in points.items() if step not in logged
            ]
        return metrics

    def _links(self) -> dict[str, str]:
        found = {}
        if self._entry.parent:
            found[tags.PARENT] = self._open(self._entry.parent).info.run_id
        for stage, output in self._entry.outputs.items():
            if run := self._find(tags.OUTPUT, output):
                found[tags.LINK + stage] = run.info.run_id
        if self._entry.outputs or tags.KFP_PAGE in self._entry.tags:
            found["mlflow.note.content"] = self._description(self._entry.tags | found)
        return found

    def _description(self, new_tags: dict[str, str]) -> str:
        """Return Markdown with links to the runs of the stages, and to the run in Kubeflow."""
        known, page = self._run.data.tags | new_tags, f"#/experiments/{self._experiment}/runs"
        stages = ", ".join(
            f"[{key.removeprefix(tags.LINK)}]({page}/{run_id})"
            for key, run_id in known.items()
            if key.startswith(tags.LINK)
        )
        paragraphs = [f"Stages: {stages}"] if stages else []
        if address := known.get(tags.KFP_PAGE):
            paragraphs.append(f"[This run in Kubeflow Pipelines]({address})")
        return "\n\n".join(paragraphs)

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
