"""Restoring a run from MLflow as a workspace.

A run from a cluster comes with all its outputs. Any other run comes with its
settings, its games, the models that it started from and the models that it trained.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, path_digest, read_json, remove
from keima.base.progress import note, warn
from keima.models.registry import tags
from keima.models.registry.store import INPUTS
from keima.networks.model_files import DESCRIPTION, WEIGHTS
from keima.pipeline.tracking import inputs
from keima.pipeline.tracking.client import FetchedRun, fetch_workspace
from keima.pipeline.workspace import dvc, scaffold
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.models import add_models, fetched_models, with_folders
from keima.stages.recipe import Recipe, changed
from keima.stages.table import DATA, FETCHED, OUT, PACKAGE, reads_games, stage_table

_RESTORED = "models"  # the folder for the models that the run read from paths of its own machine


VolumeReader = Callable[[Path], AbstractContextManager[Path]]
"""A function that provides a local copy of a folder on a cluster's volume, for a `with` block."""


def pull_workspace(
    name: str, folder: Path, remote: str | None, read_volume: VolumeReader | None = None
) -> str:
    """Recreate the workspace of a run, or of a model's version, in a new folder.

    Return the run's name. `remote` is a DVC remote that has the run's files, in place of the one
    that the run names. `read_volume` is needed for a run whose outputs are only on a cluster.
    """
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise KeimaError(f"{folder} is not empty. Name a new folder.")
    with atomic_write(folder) as draft:
        run = fetch_workspace(name, draft)
        recipe = scaffold.read_recipe(draft)
        has_same_code = run.tags.get(tags.CODE) == Sources().digest(stage_table(recipe))
        if recipe.promote.model:
            note(
                f"promote.model and project are now null, so {recipe.promote.model} is left alone."
            )
            recipe = changed(recipe, {"promote.model": None, "project": None})
        if tags.REMOTE in run.tags:
            _pull_outputs(draft, recipe, remote or run.tags[tags.REMOTE])
        elif tags.VOLUME in run.tags:
            with (read_volume or _local_folder)(Path(run.tags[tags.VOLUME], dvc.CACHE)) as cache:
                _pull_outputs(draft, recipe, str(cache))
            dvc.remove_remote(draft)
        else:
            _restore_inputs(draft, recipe, run, remote)
        if run.weights and run.weights not in map(path_digest, draft.glob(f"{OUT}/*/{WEIGHTS}")):
            warn(f"The remote has a repeat of this run, whose weights are not those of {name}.")
        remove(draft / INPUTS)
        scaffold.commit_once(draft)
        if not has_same_code:
            release = run.tags.get(tags.VERSION, "an earlier release")
            warn(
                f"The run used other code (Keima {release}), so retraining may give other weights."
            )
    return run.name


def _local_folder(folder: Path) -> AbstractContextManager[Path]:
    if not folder.is_dir():
        raise KeimaError(
            f"This machine has no {folder}. If the run was on a cluster, add --cluster."
        )
    return nullcontext(folder)


def _pull_outputs(root: Path, recipe: Recipe, remote: str) -> None:
    scaffold.write_scaffold(root, recipe)
    dvc.set_remote(root, remote)
    dvc.pull(root)
    try:
        with fetched_models(root, recipe) as fetched:
            add_models(root, fetched)
    except KeimaError as error:  # such as a starting model that is only on the cluster's volume
        warn(f"The run cannot be trained again here. {error}")
    # A wheel and a checkout lay the same sources out differently, so list them again here.
    scaffold.list_code(root)
    dvc.commit(root, dvc.CODE_STAGE)


def _restore_inputs(root: Path, recipe: Recipe, run: FetchedRun, remote: str | None) -> None:
    """Restore the games and models that a run read, and set the workspace up to train again."""
    listings = read_json(root / INPUTS) if (root / INPUTS).exists() else {}
    games = listings.pop(DATA, None)
    if reads_games(recipe):
        _restore_games(root, games, remote)
    recipe = with_folders(recipe, _restore_models(root, listings))
    if run.cores and run.cores != recipe.resources.core_count():
        recipe = changed(recipe, {"resources.cores": run.cores})

    # The lock file describes outputs that only the original workspace's DVC cache has.
    for name in (dvc.LOCK, dvc.DATA_FILE):
        remove(root / name)
    for output in (root / OUT).glob("*"):
        if not (output / DESCRIPTION).exists():
            remove(output)
    scaffold.write_scaffold(root, recipe)
    for folder in [*(root / FETCHED).glob("*"), *(root / _RESTORED).glob("*"), *root.glob(DATA)]:
        dvc.add(root, str(folder.relative_to(root)))


def _restore_games(root: Path, listing: inputs.Listing | None, remote: str | None) -> None:
    if remote and (pinned := dvc.read_file(root / dvc.DATA_FILE)):
        dvc.fetch_folder(pinned["outs"][0]["md5"], remote, root / DATA)
    elif listing is None:
        raise KeimaError("This run did not record its games, so it cannot be restored.")
    elif lacking := inputs.lacking(listing):
        raise KeimaError(
            f"This machine lacks {len(lacking)} of the run's archives, such as {lacking[0]}. "
            "Run `dvc push` in its workspace, and give that remote with --remote."
        )
    else:
        inputs.restore(listing, root / DATA)


def _restore_models(root: Path, listings: dict[str, inputs.Listing]) -> dict[str, str]:
    """Restore the models that a run read, and return the new folder of each one that has moved."""
    moved = {}
    for number, (folder, listing) in enumerate(listings.items(), 1):
        if inputs.lacking(listing):
            if not folder.startswith((f"{FETCHED}/", f"{PACKAGE}/")):
                warn(f"The run read {folder}, of which this machine has no copy.")
        elif folder.startswith(f"{FETCHED}/"):
            inputs.restore(listing, root / FETCHED / Path(folder).name)
        elif not folder.startswith(f"{PACKAGE}/"):
            moved[folder] = f"{_RESTORED}/{number}-{Path(folder).name}"
            inputs.restore(listing, root / moved[folder])
    return moved
