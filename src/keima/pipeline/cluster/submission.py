"""One run in Kubeflow Pipelines: its parameters, and what its tasks leave for each other.

The tasks pass these things through the shared volume. Argo keeps several copies of each task's
inputs in the run's workflow, which is one Kubernetes object of limited size.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keima.base.errors import KeimaError
from keima.base.files import write_text
from keima.pipeline.cluster.context import RunContext, volume

RUN_ID = "KEIMA_RUN_ID"
"""The environment variable that gives a task the id of its run in Kubeflow Pipelines."""
RUN_LABEL = "pipeline/runid"
"""The label that Kubeflow Pipelines puts on each pod of a run. Its value is the run's id."""

IMAGE, GPU_IMAGE = "keima-cpu:latest", "keima-cuda:latest"
TRACKING_URI = "http://keima-mlflow:5000"
KFP_PORT, MLFLOW_PORT = 8080, 5050
"""The local ports at which `keima cluster ui` serves the pages of KFP and of MLflow."""
KFP_ADDRESS = f"http://localhost:{KFP_PORT}"


@dataclass(frozen=True)
class Parameters:
    """The parameters of the Kubeflow pipeline, which docs/kubernetes.md describes."""

    overrides: str = ""
    data: str = ""
    remote: str = ""
    tracking_uri: str = TRACKING_URI
    image: str = IMAGE
    gpu_image: str = GPU_IMAGE
    kfp_address: str = KFP_ADDRESS
    reuse: bool = True
    earlier_tries: str = ""

    @property
    def mlflow_address(self) -> str:
        """The address at which a browser opens the run's MLflow server."""
        is_ours = self.tracking_uri == TRACKING_URI
        return f"http://localhost:{MLFLOW_PORT}" if is_ours else self.tracking_uri.rstrip("/")


@dataclass(frozen=True)
class Submission:
    """The folder on the shared volume that belongs to one run in Kubeflow Pipelines."""

    id: str

    @classmethod
    def current(cls) -> Self:
        """Return the submission that this task is part of."""
        return cls(os.environ[RUN_ID])

    @property
    def folder(self) -> Path:
        return volume() / "submissions" / self.id

    def save_context(self, context: RunContext) -> None:
        write_text(self.folder / "context.json", context.model_dump_json())

    def has_context(self) -> bool:
        return (self.folder / "context.json").exists()

    def context(self) -> RunContext:
        """Return the run's settings, and make this process log to the run's MLflow server."""
        if not self.has_context():
            raise KeimaError(f"{self.folder} has been deleted. Submit the run again.")
        return RunContext.from_json((self.folder / "context.json").read_text(encoding="utf-8"))

    def succeed(self, result: str) -> None:
        """Record that the run has done all its work. `result` says so in one line."""
        write_text(self.folder / "result.txt", result)

    def result(self) -> str:
        """Return the line that `succeed` recorded, or "" if the run has not succeeded."""
        file = self.folder / "result.txt"
        return file.read_text(encoding="utf-8") if file.exists() else ""
