"""Protecting the outputs that DVC's cache does not hold.

DVC deletes a stage's output before it reruns the stage, and reruns any stage whose output is
missing from its cache. A workspace that was copied without `.dvc/cache` would lose its weights.
"""

import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from keima.base.files import LITTER, atomic_write, write_text
from keima.base.progress import note
from keima.networks.model_files import WEIGHTS
from keima.pipeline.workspace import dvc
from keima.stages.table import WORK, Stage

KEPT = f"{WORK}/kept-outputs"


def protect_outputs(root: Path, stages: Sequence[Stage]) -> None:
    """Make sure that rerunning the stages cannot destroy the only copy of an output.

    An output that is as `dvc.lock` records it goes back into the cache, so DVC need not make it
    again. Any other output is copied to `work/kept-outputs`. So is a model, since DVC forgets the
    model's hash if its stage reruns.
    """
    lock = root / dvc.LOCK
    entries = (dvc.read_file(lock) or {}).get("stages", {})
    configured_cache = cache(lambda: dvc.cache_folder(root))  # this starts DVC, which is slow

    def is_cached(md5: str) -> bool:
        name = dvc.cached_name(md5)
        return (root / dvc.CACHE / name).exists() or (configured_cache() / name).exists()

    for stage in stages:
        output, entry = root / stage.output, entries.get(stage.name)
        locked = entry["outs"][0]["md5"] if entry and dvc.is_own_stage(entry) else ""
        weights = [*output.glob(WEIGHTS), *output.glob(f"*/{WEIGHTS}")]
        if not output.is_dir() or (
            locked
            and is_cached(locked)
            and all(is_cached(dvc.file_hash(each)) for each in weights if _is_newer(each, lock))
        ):
            continue
        files = _hashes(output)
        if (md5 := dvc.folder_hash(files)) == locked:
            _add_to_cache(output, files, configured_cache())
        elif all(map(is_cached, files.values())):
            continue
        copy = root / KEPT / f"{stage.name}-{md5[:8]}"
        if (weights or md5 != locked) and not copy.exists():
            with atomic_write(copy) as draft:
                shutil.copytree(output, draft)
            note(f"DVC's cache did not hold {stage.output}, so {copy} has a copy of it.")


def _is_newer(file: Path, other: Path) -> bool:
    return file.lstat().st_ctime > other.stat().st_mtime


def _hashes(folder: Path) -> dict[str, str]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != LITTER)
    return {file.relative_to(folder).as_posix(): dvc.file_hash(file) for file in files}


def _add_to_cache(folder: Path, files: dict[str, str], cache_folder: Path) -> None:
    """Copy a folder into DVC's cache. `dvc commit` would also mark its stage as up to date."""
    for name, md5 in files.items():
        if not (cached := cache_folder / dvc.cached_name(md5)).exists():
            with atomic_write(cached) as draft:
                shutil.copyfile(folder / name, draft)
    write_text(cache_folder / dvc.cached_name(dvc.folder_hash(files)), dvc.folder_listing(files))
