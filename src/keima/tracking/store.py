"""Where runs are tracked."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """Shared by all of a user's workspaces, so that any two runs can be compared."""
    folder = Path(os.environ.get("KEIMA_HOME") or platformdirs.user_data_dir("keima")).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def default_uri() -> str:
    return f"sqlite:///{data_folder() / 'mlflow.db'}"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or default_uri()


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", "keima")
