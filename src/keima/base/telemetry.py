"""Keeps the libraries that Keima starts from calling home."""

import os

_OFF = {
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


def turn_off_telemetry() -> None:
    """For this process and its children. It must run before MLflow or DVC is imported."""
    for name, value in _OFF.items():
        os.environ.setdefault(name, value)
