"""Giving a run the same name in Kubeflow Pipelines and in MLflow, and linking the two."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.base.progress import warn
from keima.models.registry import tags
from keima.pipeline.cluster.kfp_api import KfpApi
from keima.pipeline.cluster.kube import Kube
from keima.pipeline.cluster.retries import patiently
from keima.pipeline.cluster.submission import Parameters, Submission
from keima.pipeline.tracking.names import name_with_changes
from keima.pipeline.workspace.code import Sources
from keima.stages.recipe import Recipe
from keima.stages.table import stage_table


def submission_name(
    recipe: Recipe, parameters: Parameters, inputs: str, original: Recipe | None = None
) -> str:
    """Return the name for a new run, such as `quick-width=64-3f9a7c`.

    `inputs` is a text that differs whenever the games or the starting models do. Equal runs get
    equal names. `original` is the recipe of the sweep that the run is part of.
    """
    code = Sources().digest(stage_table(recipe))
    places = (parameters.image, parameters.remote, parameters.tracking_uri)
    key = digest([recipe.results(), inputs, code, *places])
    return name_with_changes(recipe.name, recipe, key, original.results() if original else {})


def running_name(run_id: str) -> str:
    """Return the name of a KFP run if it is still going, and otherwise an empty text."""
    if "KEIMA_POD" in os.environ:
        with suppress(KeimaError):
            if (run := KfpApi.in_pod(Kube.in_pod()).run(run_id)).is_going:
                return run.name
    return ""


@dataclass(frozen=True)
class KfpIdentity:
    """The name and the page of a task's run in KFP. Both are empty outside a cluster."""

    run_id: str
    name: str = ""
    page: str = ""

    @classmethod
    def of_this_task(cls, kfp_address: str) -> Self:
        """Ask KFP for the name, which may have been chosen in its UI or by a schedule."""
        run_id = Submission.current().id
        if "KEIMA_POD" not in os.environ:
            return cls(run_id)
        api = KfpApi.in_pod(Kube.in_pod())
        try:
            name = patiently(lambda: api.run(run_id)).name
            return cls(run_id, name, api.page(kfp_address, run_id))
        except KeimaError as error:
            warn(f"{error} The run gets another name in MLflow.")
            return cls(run_id)

    def tags(self) -> dict[str, str]:
        """Return the tags by which the MLflow run is named and found, and links to KFP."""
        found = {tags.KFP_RUN: self.run_id}
        if self.name:
            found |= {tags.NAME: self.name, tags.name_tag(self.name): self.name}
            found[tags.KFP_PAGE] = self.page
        return found
