"""The shared volume of a Kubeflow run."""

import os
import shutil
import uuid
from types import SimpleNamespace

from keima.base.files import path_digest
from keima.pipeline.cluster import tasks
from keima.pipeline.cluster.plan import plan_task
from keima.pipeline.cluster.submission import RUN_ID, Parameters, Submission
from keima.stages.table import stage_table


def plan_run(recipe, is_retraining=False, **parameters):
    """Run the first task of a new run, to which later tasks then belong. Return its settings."""
    os.environ[RUN_ID] = uuid.uuid4().hex
    given = Parameters(**{"tracking_uri": "", "image": "cpu", "gpu_image": "cuda"} | parameters)
    own = Submission.current()
    plan_task(recipe.model_dump_json(), given, is_retraining, own.folder / "link.md")
    return own.context() if own.has_context() else None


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
