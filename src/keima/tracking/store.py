"""The location of the MLflow store, and the name of the experiment."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """KEIMA_HOME. All of a user's workspaces share it, so that any two runs can be compared."""
    folder = Path(os.environ.get("KEIMA_HOME") or platformdirs.user_data_dir("keima")).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{data_folder() / 'mlflow.db'}"


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", "keima")
