"""Running all of a workspace's stages, for `keima run` and for the Python API."""

from collections.abc import Sequence
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.progress import note, warn
from keima.pipeline.tracking.outbox import Outbox
from keima.pipeline.workspace import dvc, scaffold
from keima.stages.recipe import PARAMS


def run_workspace(
    root: Path, recipe_name: str | None, games: Sequence[Path], overrides: Sequence[str]
) -> int:
    """Make the workspace if needed, run every stage that is out of date, and return 0.

    If a stage fails and prints its own error, return that stage's exit status. Any other failure
    raises KeimaError.
    """
    is_new = not (root / PARAMS).exists()
    with scaffold.prepared(root, recipe_name, games, overrides) as recipe:
        if is_new:
            note(f"{root.absolute()} is a new workspace, for the recipe {recipe.name!r}.")
        if status := dvc.reproduce(root):
            return status
    try:
        deliver_queued(root)
    except KeimaError as error:
        warn(str(error))
    return 0


def deliver_queued(root: Path) -> int:
    """Send MLflow the messages that wait in the workspace's outbox, and return their number."""
    outbox = Outbox(root)
    if count := len(outbox.entries()):
        from keima.pipeline.tracking.client import deliver  # MLflow is slow to import

        outbox.empty(deliver)
    return count
