"""A finished run's way to a laptop: its outputs by DVC, and their hashes by MLflow."""

from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import path_digest, staged
from keima.base.progress import note
from keima.cluster.credentials import s3_credentials
from keima.cluster.ticket import Ticket
from keima.stages import dvc, tracking, workspace
from keima.stages.recipe import PARAMS
from keima.stages.recovery import claim
from keima.stages.runs import PipelineRun


def push_workspace(ticket: Ticket) -> None:
    root = ticket.workspace
    with claim(root):
        workspace.list_code(root)
        dvc.use_hard_links(root)
        dvc.commit(root)
    run = PipelineRun(workspace.read_recipe(root), root, ticket.data, ticket.code)
    if not ticket.remote:
        run.flush(tracking.deliver)
        note(f"The run has no DVC remote, so its outputs are only in {root}.")
        return
    dvc.set_remote(root, ticket.remote)
    with s3_credentials():
        dvc.push(root)
    files = [root / name for name in (PARAMS, dvc.DATA_FILE, dvc.LOCK) if (root / name).exists()]
    run.attach_workspace(files, ticket.remote)
    run.flush(tracking.deliver)
    note(f"Pushed. `keima pull {run.name} DIR` fetches this run.")


def pull_workspace(run: str, folder: Path, remote: str | None) -> None:
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise KeimaError(f"{folder} is not empty. Name a new folder.")
    with staged(folder) as draft:
        pushed_to = tracking.fetch_workspace(run, draft)
        workspace.furnish(draft, workspace.read_recipe(draft))
        dvc.set_remote(draft, remote or pushed_to)
        dvc.pull(draft)
        # A wheel and a checkout lay the same sources out differently, so list them from here.
        theirs = path_digest(draft / dvc.LISTINGS)
        workspace.list_code(draft)
        dvc.commit(draft, dvc.CODE_STAGE)
        if path_digest(draft / dvc.LISTINGS) != theirs:
            note(
                "The run used another version of Keima. `dvc status` lists the stages that differ."
            )
        workspace.commit_once(draft)
