"""The shared volume of a Kubeflow run."""

import shutil
from types import SimpleNamespace

from keima.base.files import path_digest
from keima.pipeline.cluster import tasks
from keima.pipeline.cluster.plan import plan
from keima.stages.table import stage_table


def plan_run(recipe):
    return plan(recipe.model_dump_json(), "", "", "", "", "cpu", "cuda")


def artifact_of(folder):
    """An input artifact, as the task that made the folder describes it."""
    return SimpleNamespace(metadata={"folder": str(folder), "digest": path_digest(folder)})


def add_finished(recipe, workspace):
    """Fill `finished/` from a workspace, as an earlier run of the recipe would have."""
    context = plan_run(recipe)
    shutil.copytree(workspace / "out", context.workspace / "out")
    for stage in stage_table(recipe)[:-1]:
        shutil.copytree(workspace / stage.output, tasks._Task(context, stage.name)._finished)
    shutil.rmtree(context.workspace)
