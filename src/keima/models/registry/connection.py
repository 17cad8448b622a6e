"""Connecting to the MLflow store, which is the database or server that records runs and models."""

import errno
import logging
import os
import tempfile
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from keima.base.errors import KeimaError
from keima.base.files import atomic_write
from keima.base.urls import without_login
from keima.models.registry.store import (
    artifact_folder,
    experiment_name,
    follow_moved_artifacts,
    tracking_uri,
    writable_data_folder,
)

_SQLITE = "sqlite:///"
_ENVIRONMENT = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow would wait minutes for a server that is down. Failed writes are sent again later.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def open_experiment() -> tuple[MlflowClient, str]:
    """Return an MLflow client, and the id of Keima's experiment.

    The store and the experiment are created if they do not exist.
    """
    for library in ("mlflow", "alembic"):
        logging.getLogger(library).setLevel(logging.WARNING)
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    os.environ.update(_ENVIRONMENT | dict(os.environ))
    uri, name = tracking_uri(), experiment_name()
    with store_lock():
        try:
            _make_sqlite_store(uri)
            client = MlflowClient(uri, uri)
            experiment = client.get_experiment_by_name(name)
            if uri.startswith(_SQLITE) and "?" not in uri:
                follow_moved_artifacts(Path(uri.removeprefix(_SQLITE)))
        except Exception as error:  # each kind of store has errors of its own
            raise unreachable(error) from error
        if experiment is None:
            # A database has no artifact folder, and MLflow would default to the working directory.
            artifacts = artifact_folder().as_uri() if uri.startswith("sqlite") else None
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(name, artifacts, tags)
        if experiment.lifecycle_stage == "deleted":
            raise KeimaError(
                f"The MLflow experiment {name!r} was deleted. "
                "Restore it, or set MLFLOW_EXPERIMENT_NAME."
            )
        return client, experiment.experiment_id


def _make_sqlite_store(uri: str) -> None:
    """Create a new SQLite store atomically: a kill during the migrations would corrupt it."""
    if uri.startswith(_SQLITE) and "?" not in uri:
        file = Path(uri.removeprefix(_SQLITE))
        if not file.exists():
            with atomic_write(file) as draft:
                MlflowClient(f"{_SQLITE}{draft}").search_experiments(max_results=1)


def unreachable(error: Exception) -> KeimaError:
    """Return the error to raise when the MLflow store has failed with `error`."""
    status = error.get_http_status_code() if isinstance(error, MlflowException) else None
    advice = "Check MLFLOW_TRACKING_URI, or unset it."
    if status == HTTPStatus.UNAUTHORIZED:
        advice = "It needs a login: set MLFLOW_TRACKING_USERNAME and _PASSWORD, or _TOKEN."
    elif status == HTTPStatus.FORBIDDEN:
        advice = "It refuses access. Check your rights, and the server's --allowed-hosts."
    elif getattr(error, "errno", None) == errno.ENOSPC or "disk is full" in str(error):
        advice = "Its disk is full."
    return KeimaError(f"Cannot open the MLflow store {without_login(tracking_uri())}. {advice}")


def store_lock() -> FileLock:
    """Return a file lock that keeps two processes from both creating an MLflow store or run.

    A store that MLFLOW_TRACKING_URI names must work without a home folder, so the lock may then be
    in the temporary folder.
    """
    try:
        return FileLock(writable_data_folder() / "mlflow.lock")
    except KeimaError:
        if not os.environ.get("MLFLOW_TRACKING_URI"):
            raise
        return FileLock(Path(tempfile.gettempdir(), f"keima-mlflow-{os.getuid()}.lock"))
