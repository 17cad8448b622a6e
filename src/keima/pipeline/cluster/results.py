"""Pushing and pulling a finished run.

The run's outputs are stored in the DVC remote, and its `dvc.lock` in MLflow.
"""

from pathlib import Path

from keima.base.errors import KeimaError, one_line_errors
from keima.base.files import atomic_write, path_digest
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
    run = PipelineRun(scaffold.read_recipe(root), root, context.data, context.code)
    if not context.remote:
        run.flush(tracking.deliver)
        note(f"The run has no DVC remote, so its outputs are only in {root}.")
        return
    dvc.set_remote(root, context.remote)
    with s3_credentials():
        dvc.push(root)
    run.attach_workspace((PARAMS, dvc.DATA_FILE, dvc.LOCK), context.remote)
    run.flush(tracking.deliver)
    note(f"Pushed. `keima pull {run.name} DIR` fetches this run.")


def pull_workspace(run: str, folder: Path, remote: str | None) -> None:
    """Recreate a pushed run's workspace in `folder`. `remote` overrides the run's DVC remote."""
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise KeimaError(f"{folder} is not empty. Name a new folder.")
    with atomic_write(folder) as draft:
        pushed_to = tracking.fetch_workspace(run, draft)
        scaffold.write_scaffold(draft, scaffold.read_recipe(draft))
        dvc.set_remote(draft, remote or pushed_to)
        dvc.pull(draft)
        # A wheel and a checkout lay the same sources out differently, so list them again here.
        theirs = path_digest(draft / dvc.LISTINGS)
        scaffold.list_code(draft)
        dvc.commit(draft, dvc.CODE_STAGE)
        if path_digest(draft / dvc.LISTINGS) != theirs:
            note(
                "The run used another version of Keima. `dvc status` lists the stages that differ."
            )
        scaffold.commit_once(draft)
