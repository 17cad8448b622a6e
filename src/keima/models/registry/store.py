"""The location of the MLflow store, and the name of the experiment."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import unquote

import platformdirs

from keima.base.errors import KeimaError

WORKSPACE_FILES = "workspace"
"""The name of the MLflow artifact folder that has a run's `params.yaml` and DVC files.

It belongs to the parent run, which is the MLflow run that stands for the whole pipeline.
"""
INPUTS = "inputs.json"
"""The name of the MLflow artifact that lists the game archives and outside models that a run read.

It is in the artifact folder `WORKSPACE_FILES`.
"""

_ARTIFACT_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def data_folder() -> Path:
    """Return the folder for the default MLflow database, and Keima's other lasting files.

    It is KEIMA_HOME, or by default a folder in the user's data directory. All of a user's runs
    share it, so that any two can be compared.
    """
    return Path(os.environ.get("KEIMA_HOME") or platformdirs.user_data_dir("keima")).absolute()


def writable_data_folder() -> Path:
    """Return `data_folder()`, after making it. Raise KeimaError if it cannot be written to."""
    with suppress(OSError):
        (folder := data_folder()).mkdir(parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise KeimaError(
            f"Cannot write to {folder}. Set KEIMA_HOME to a folder that you can write."
        )
    return folder


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{data_folder() / 'mlflow.db'}"


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", "keima")


def cluster_file() -> Path:
    """Return the file that names the cluster on which `keima cluster` last worked."""
    return data_folder() / "cluster.json"


def artifact_folder() -> Path:
    return data_folder() / "artifacts"


def follow_moved_artifacts(database: Path) -> None:
    """Update the artifact paths in a SQLite store after KEIMA_HOME has been moved or copied.

    MLflow stores absolute paths and has no API that changes them, so this edits the database.
    """
    folder = artifact_folder()
    new = folder.as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as store, store:
        query = (
            "SELECT experiment_id, name, artifact_location FROM experiments "
            "WHERE artifact_location LIKE 'file:///%/artifacts' AND artifact_location != ?"
        )
        for number, name, old in store.execute(query, [new]).fetchall():
            runs = store.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [number])
            came_along = any((folder / run).is_dir() for (run,) in runs.fetchall())
            is_ours = database.parent == folder.parent and name == experiment_name()
            old_home = Path(unquote(old.removeprefix("file://"))).parent
            if came_along or (is_ours and not old_home.exists()):
                for table, column in _ARTIFACT_COLUMNS:
                    store.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, :length + 1) "
                        f"WHERE substr({column}, 1, :length) = :old",
                        {"old": old, "length": len(old), "new": new},
                    )
