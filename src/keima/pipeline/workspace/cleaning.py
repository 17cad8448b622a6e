"""The command `keima clean`, which deletes checkpoints and caches that are no longer needed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from keima.base.errors import KeimaError
from keima.base.files import DRAFTS, exclusive, remove
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.runner import WORK_LOCK, find_work
from keima.stages.job import GENERATION
from keima.stages.recipe import Recipe
from keima.stages.table import DATA, WORK, stage_table


def clean_workspace(root: Path, recipe: Recipe, everything: bool, dry_run: bool) -> dict[Path, int]:
    """Delete a workspace's unneeded checkpoints and caches, and return each path's size in bytes.

    A stage keeps such files in a work folder under `work/`. The whole folder is deleted if it was
    made with other inputs, code or settings than the stage has now. Otherwise only its caches are
    deleted, once the stage has finished.

    `everything` also deletes current checkpoints and self-play games. Game archives that were
    replaced by newer ones, and writes that are queued for MLflow, are always kept. With `dry_run`,
    the sizes are returned but nothing is deleted.
    """
    if (root / WORK).is_symlink():
        raise KeimaError(f"{root / WORK} is shared with other workspaces. Clean it by hand.")
    sizes = {path: _size(path) for path in root.glob(DRAFTS) if not _is_being_written(path)}
    for path in () if dry_run else sizes:
        remove(path)
    for folder, paths in _unneeded(root, recipe, everything):
        with suppress(KeimaError), exclusive(folder / WORK_LOCK, "it is running", seconds=0):
            sizes |= {path: _size(path) for path in paths}
            for path in () if dry_run else paths:
                remove(path)
    return sizes


def _unneeded(root: Path, recipe: Recipe, everything: bool) -> Iterator[tuple[Path, list[Path]]]:
    """Yield pairs of a stage's folder under `work/` and the paths to delete for that folder.

    The paths are either the whole folder, or only the caches and temporary files in it.
    """
    stages, sources = {stage.work_name: stage for stage in stage_table(recipe)}, Sources()
    changed = set() if everything else dvc.changed_stages(root)
    unsettled: set[str] = set()
    for each in stages.values():
        is_missing = not all((root / path).is_dir() for path in each.inputs.values())
        if is_missing or {*each.after, dvc.DATA_FILE} & (changed | unsettled):
            unsettled.add(each.name)
    for folder in sorted((root / WORK).glob("*-*")):
        named = re.fullmatch(r"(.+)-[0-9a-f]{16}", folder.name)
        if not (named and folder.is_dir()) or named[1] == DATA:
            continue
        if everything or not (stage := stages.get(named[1])):
            yield folder, [folder]
        elif stage.name in unsettled:
            continue  # its fingerprint is unknown until its inputs have been made again
        elif folder != find_work(root, recipe, stage, sources)[0]:
            yield folder, [folder]
        elif (root / stage.output).is_dir():
            yield folder, list(filter(_is_scratch, folder.iterdir()))


def _is_scratch(path: Path) -> bool:
    return path.match(DRAFTS) or (path.is_dir() and not path.name.startswith(GENERATION))


def _is_being_written(draft: Path) -> bool:
    """Return whether the process that writes a temporary file is still alive.

    A file with no process id in its name is not Keima's, so the result is True and the file stays.
    """
    writer = re.search(r"-([0-9]{1,9})$", draft.stem)
    return not writer or psutil.pid_exists(int(writer[1]))


def _size(path: Path) -> int:
    return sum(file.lstat().st_size for file in [path, *path.rglob("*")] if not file.is_dir())
