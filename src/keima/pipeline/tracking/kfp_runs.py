"""Finding and closing the MLflow run that belongs to a run in Kubeflow Pipelines (KFP)."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from keima.base.errors import KeimaError
from keima.models.registry import tags
from keima.models.registry.connection import open_experiment, unreachable
from keima.pipeline.tracking.outbox import Status

if TYPE_CHECKING:
    from mlflow.entities import Run

_LOG = "log.txt"
_LONGEST_TAG = 5000


def search_page(address: str, name: str) -> str:
    """Return the URL of the MLflow page that lists the run `name`, which need not exist yet."""
    query = quote(f"tags.`{tags.name_tag(name)}` != ''")
    page = f"experiments/{open_experiment()[1]}/runs?workflowType=machine_learning"
    return f"{address}/#/{page}&searchFilter={query}"


def run_page(address: str, run: "Run") -> str:
    return f"{address}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"


def find_run(kfp_id: str) -> "Run | None":
    """Return the MLflow run on which a KFP run was the latest to work."""
    return next(iter(_search(f"tags.`{tags.KFP_RUN}` = '{kfp_id}'")), None)


def open_runs() -> dict[str, str]:
    """Return the name in KFP of each run that MLflow shows as running, by its id in KFP."""
    names = (
        (run.data.tags[tags.KFP_RUN], run.data.tags.get(tags.name_tag(run.info.run_name)))
        for run in _search(f"tags.`{tags.KFP_RUN}` != '' and status = 'RUNNING'")
    )
    return {kfp_id: name for kfp_id, name in names if name}


def close_run(
    kfp_ids: Sequence[str], status: Status, outcome: str, log: str, images: Sequence[str]
) -> None:
    """End a KFP run's MLflow run, and each run of a stage that it has left running.

    `outcome` says in one line how the run ended, and `images` has the digests of its images. A run
    that had finished before stays finished.
    """
    for parent in filter(None, map(find_run, kfp_ids)):
        _close(parent, status, outcome, log, images)


def _close(parent: "Run", status: Status, outcome: str, log: str, images: Sequence[str]) -> None:
    client, own = open_experiment()[0], parent.info.run_id
    stages = _search(f"tags.`{tags.PARENT}` = '{own}' and tags.`{tags.STAGE}` != ''")
    with _store_errors():
        for run in (*(each for each in stages if each.info.status != "FINISHED"), parent):
            client.set_tag(run.info.run_id, tags.OUTCOME, outcome[:_LONGEST_TAG])
            if run.info.status != "FINISHED":
                client.set_terminated(run.info.run_id, status)
        if images:  # a run that found nothing to do leaves the record of the one that did the work
            client.set_tag(own, tags.IMAGE, " ".join(images))
        if images or tags.IMAGE not in parent.data.tags:
            client.log_text(own, log, _LOG)


def stored_ending(name: str) -> tuple[str, str]:
    """Return the outcome and the log that MLflow keeps of a run, or empty texts if it has none."""
    runs = _search(f"tags.`{tags.name_tag(name)}` != '' and tags.`{tags.OUTCOME}` != ''")
    if not runs:
        return "", ""
    with tempfile.TemporaryDirectory() as scratch, _store_errors():
        file = open_experiment()[0].download_artifacts(runs[0].info.run_id, _LOG, scratch)
        return runs[0].data.tags[tags.OUTCOME], Path(file).read_text(encoding="utf-8")


def _search(query: str) -> "list[Run]":
    client, experiment = open_experiment()
    with _store_errors():
        return list(client.search_runs([experiment], query))


@contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except KeimaError:
        raise
    except Exception as error:  # each kind of store has errors of its own
        raise unreachable(error) from error
