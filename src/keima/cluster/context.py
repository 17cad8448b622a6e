"""Run settings that the `plan` task passes to every other task."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from keima.base.settings import Resources
from keima.cluster.credentials import use_tracking_server
from keima.cluster.volume import Volume
from keima.config.cluster import Cluster
from keima.config.recipe import Recipe
from keima.workspace.scaffold import read_recipe


class RunContext(BaseModel, frozen=True):
    """It is an input of every task, so KFP's cache misses whenever any of it changes."""

    run: str = "dry-run"
    """The workspace's name, which has a digest of the recipe, the games and the code."""
    made: str = ""
    """New whenever the workspace is, so that no cached task points into a deleted one."""
    data: str = ""
    code: str
    remote: str
    tracking_uri: str
    image: str
    gpu_image: str
    resources: Resources = Resources()
    cluster: Cluster = Cluster()
    """Runs that differ only in these two share a workspace, so its recipe may have another's."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        context = cls.model_validate_json(text)
        use_tracking_server(context.tracking_uri)
        return context

    @property
    def workspace(self) -> Path:
        return Volume.mounted().runs / self.run

    def heartbeat(self, stage: str) -> Path:
        return self.workspace / f".{stage}.heartbeat"

    def input_digests(self, stage: str) -> Path:
        """A JSON file, written by a task without GPUs, so that no rank or shard hashes inputs."""
        return self.workspace / f".{stage}.inputs.json"

    def output_digest(self, stage: str) -> Path:
        """A text file, written by the stage's task, so that no later stage hashes its output."""
        return self.workspace / f".{stage}.digest"

    def recipe(self) -> Recipe:
        own = {"resources": self.resources, "cluster": self.cluster}
        return read_recipe(self.workspace).model_copy(update=own)
