"""The last task of a Kubeflow run, which stores the results so that `keima pull` can fetch them.

The run's outputs are pushed to the DVC remote, and its `dvc.lock` is logged to MLflow.
"""

from keima.base.errors import one_line_errors
from keima.base.progress import note
from keima.pipeline.cluster.context import RunContext
from keima.pipeline.cluster.credentials import s3_credentials
from keima.pipeline.tracking import client as tracking
from keima.pipeline.tracking.runs import PipelineRun
from keima.pipeline.workspace import dvc, scaffold
from keima.pipeline.workspace.recovery import claim
from keima.stages.recipe import PARAMS


@one_line_errors()
def push_task(context_json: str) -> None:
    """Commit a run's outputs to DVC and, if the run has a remote, push them for `keima pull`."""
    context = RunContext.from_json(context_json)
    root = context.workspace
    with claim(root):
        scaffold.list_code(root)
        dvc.use_hard_links(root)
        dvc.commit(root)
    recipe = scaffold.read_recipe(root)
    run = PipelineRun(recipe, root, context.data, context.code, recipe.name)
    if not context.remote:
        run.attach_workspace([dvc.LOCK])
        run.flush(tracking.deliver)
        note(f"The run has no DVC remote, so its outputs are only in {root}.")
        return
    dvc.set_remote(root, context.remote)
    with s3_credentials():
        dvc.push(root)
    run.attach_workspace((PARAMS, dvc.DATA_FILE, dvc.LOCK), context.remote)
    run.flush(tracking.deliver)
    note(f"Pushed. `keima pull {run.name} DIR` fetches this run.")
