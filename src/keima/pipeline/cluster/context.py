"""What the tasks of a Kubeflow run share: the run's settings, and a Kubernetes volume."""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.pipeline.cluster.credentials import use_tracking_server
from keima.pipeline.workspace.scaffold import read_recipe
from keima.pipeline.workspace.torchrun import ranks_per_pod
from keima.stages.config.cluster import LIGHT_POD, Cluster, Pod
from keima.stages.recipe import Recipe
from keima.stages.table import OUT, Stage

CLAIM, MOUNT = "keima", "/keima"
"""The name of the shared volume's claim, and the folder at which each pod mounts it."""
FOLDER = "KEIMA_FOLDER"
"""The environment variable that gives a task the setting `cluster.folder`."""


def volume() -> Path:
    """Return the run's folder of the shared volume. docs/kubernetes.md lists what it holds."""
    (folder := volume_root() / os.environ.get(FOLDER, "")).mkdir(exist_ok=True)
    return folder


def volume_root() -> Path:
    root = Path(os.environ.get("KEIMA_VOLUME", MOUNT))
    if not (root.is_dir() and os.access(root, os.W_OK)):
        raise KeimaError(f"Cannot write to {root}. Give user {os.getuid()} the `keima` volume.")
    return root


class RunContext(BaseModel, frozen=True):
    """The settings of a Kubeflow run, which its first task, `plan`, leaves for every other task."""

    name: str = ""
    """The run's name in MLflow."""
    run: str = "dry-run"
    """The name of the run's folder on the shared volume.

    It includes a hash of the run's settings, games and code.
    """
    workspace_id: str = ""
    """A random id that changes when the run's folder on the volume is deleted and created again.

    It keeps a task from attaching to a TrainJob that was working in the deleted folder.
    """
    outputs_at_start: int = 0
    """The number of stages whose outputs the workspace had when the run began."""
    is_retraining: bool = False
    data: str = ""
    code: str
    remote: str
    tracking_uri: str
    image: str
    gpu_image: str
    # Runs that differ only in these two fields share a workspace, so the fields override the
    # workspace's recipe.
    resources: Resources = Resources()
    cluster: Cluster = Cluster()

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse a `RunContext` from JSON, and make this process log to its MLflow server."""
        context = cls.model_validate_json(text)
        use_tracking_server(context.tracking_uri)
        return context

    @property
    def workspace(self) -> Path:
        return volume() / "runs" / self.run

    def count_outputs(self) -> int:
        return len(list(self.workspace.glob(f"{OUT}/*/metrics.json")))

    def heartbeat(self, stage: str) -> Path:
        return self.workspace / f".{stage}.heartbeat"

    def input_digests(self, stage: str) -> Path:
        """Return the path of the JSON file that has the digests of a stage's inputs.

        All the processes that share the stage's work read this file, so that they need not each
        hash the inputs.
        """
        return self.workspace / f".{stage}.inputs.json"

    def recipe(self) -> Recipe:
        own = {"resources": self.resources, "cluster": self.cluster}
        return read_recipe(self.workspace).model_copy(update=own)

    def stage_arguments(self, recipe: Recipe, stage: Stage, pod: Pod) -> list[str]:
        """Return the arguments of the `keima` command that runs a stage in a pod."""
        return [
            *("stage", stage.name, "--workspace", str(self.workspace), "--code", self.code),
            *("--digests", str(self.input_digests(stage.name))),
            *("--set", f"resources={pod_resources(recipe, stage, pod).model_dump_json()}"),
        ]


def pod_resources(recipe: Recipe, stage: Stage, pod: Pod) -> Resources:
    """Return the `resources` settings with which a stage runs in a pod.

    The number of cores is set explicitly, since a pod sees all the cores of its node.
    """
    own: dict[str, object] = {"devices": ranks_per_pod(recipe, stage)}
    own["cores"] = pod.cpus if pod is LIGHT_POD else recipe.resources.cores or pod.cpus
    if recipe.cluster.has_gpus():
        # `auto` would fall back to the CPU if the driver failed, and hold the GPUs for weeks.
        own["device"] = "cuda" if pod.gpus else "cpu"
    return recipe.resources.model_copy(update=own)
