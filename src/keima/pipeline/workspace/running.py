"""Running all of a workspace's stages, for `keima run` and for the Python API."""

from collections.abc import Sequence
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import path_digest
from keima.base.progress import note, warn
from keima.pipeline.tracking.outbox import Outbox
from keima.pipeline.tracking.runs import PipelineRun
from keima.pipeline.workspace import dvc, scaffold
from keima.pipeline.workspace.code import Sources
from keima.stages.recipe import PARAMS, Recipe
from keima.stages.table import DATA, OUT, stage_table, with_dependencies


def run_workspace(
    root: Path,
    recipe_name: str | None,
    games: Sequence[Path],
    overrides: Sequence[str],
    added: Sequence[Path] = (),
    until: str | None = None,
) -> int:
    """Make the workspace if needed, run every stage that is out of date, and return 0.

    With `until`, only that stage and those that it depends on run. If a stage fails and prints its
    own error, return that stage's exit status. Any other failure raises KeimaError.
    """
    is_new = not (root / PARAMS).exists()
    with scaffold.prepared(root, recipe_name, games, overrides, added, until) as recipe:
        if is_new:
            note(f"{root.absolute()} is a new workspace, for the recipe {recipe.name!r}.")
        if status := dvc.reproduce(root, *filter(None, [until])):
            return status
        if until not in (None, "report"):  # the report does this itself
            _finish_parent(root, recipe, with_dependencies(recipe, [until]))
    try:
        deliver_queued(root)
    except KeimaError as error:
        warn(str(error))
    return 0


def _finish_parent(root: Path, recipe: Recipe, stages: Sequence[str]) -> None:
    data = path_digest(root / DATA) if (root / DATA).exists() else ""
    parent = PipelineRun(recipe, root, data, Sources().digest(stage_table(recipe)))
    parent.open()
    parent.record_inputs(keep_copies=True)
    parent.finish({name: path_digest(root / OUT / name) for name in stages}, stages[-1])


def deliver_queued(root: Path) -> int:
    """Send MLflow the writes that are queued on the workspace's disk, and return their number."""
    outbox = Outbox(root)
    if count := len(outbox.entries()):
        from keima.pipeline.tracking.client import deliver  # MLflow is slow to import

        outbox.empty(deliver)
    return count
