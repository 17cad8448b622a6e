"""The task that stores a Kubeflow run's results, so that `keima pull` can fetch them.

The run's outputs are pushed to the DVC remote, and its `dvc.lock` is logged to MLflow. A run with
no remote is pulled from the DVC cache of its workspace on the shared volume.
"""

from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.models.registry import tags
from keima.pipeline.cluster.context import RunContext
from keima.pipeline.cluster.credentials import s3_credentials
from keima.pipeline.cluster.retraining import end_round
from keima.pipeline.cluster.retries import TransientError, with_retries
from keima.pipeline.cluster.submission import Submission
from keima.pipeline.tracking.runs import PipelineRun
from keima.pipeline.workspace import dvc, scaffold
from keima.pipeline.workspace.recovery import claim
from keima.stages.recipe import PARAMS
from keima.stages.table import OUT, PROMOTE
from keima.stages.verdict import Verdict


def push_task() -> None:
    """Commit the run's outputs to DVC, push them if it has a remote, and record its result."""
    submission = Submission.current()
    context = submission.context()
    with_retries(lambda: _store(context), context.cluster.retries)
    stored_marker(context).touch()
    conclude(submission, context)


def conclude(submission: Submission, context: RunContext) -> None:
    """Record that a run whose outputs have been stored is a success."""
    if context.is_retraining:
        end_round(context.recipe(), context.data)
    verdict = Verdict.find(context.workspace / OUT / PROMOTE)
    decision = f" {verdict.message}" if verdict else ""
    submission.succeed(f"finished.{decision} `keima pull {context.name} DIR` fetches it.")


def stored_marker(context: RunContext) -> Path:
    """Return the file that exists once the workspace's outputs are in the run's remote."""
    return context.workspace / f".stored-{digest([context.remote, context.tracking_uri])}"


def _store(context: RunContext) -> None:
    from keima.pipeline.tracking.client import deliver  # MLflow is slow to import

    root = context.workspace
    run = PipelineRun(scaffold.read_recipe(root), root, context.data, context.code)
    try:
        with claim(root):
            scaffold.list_code(root)
            dvc.use_hard_links(root)
            dvc.commit(root)
        if context.remote:
            dvc.set_remote(root, context.remote)
            with s3_credentials():
                dvc.push(root)
        run.attach_workspace((PARAMS, dvc.DATA_FILE, dvc.LOCK))
        run.tag({tags.REMOTE: context.remote} if context.remote else {tags.VOLUME: str(root)})
        run.flush(deliver)
    except KeimaError as error:  # the first task found the remote and MLflow in order
        raise TransientError(str(error)) from None
