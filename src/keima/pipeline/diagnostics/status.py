"""The command `keima status`, which says which stages `dvc repro` would run, and why.

This module reads `dvc.lock` and hashes folders itself, because `dvc status` refuses to work while a
stage is running.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from tenacity import retry, stop_after_attempt, wait_fixed

from keima.base.errors import KeimaError
from keima.base.files import LITTER
from keima.base.progress import Counter
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.runner import WORK_LOCK, read_progress
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages.recipe import PARAMS, flatten
from keima.stages.table import WORK, Stage, stage_table

_FILES_NAMED = 3


@dataclass(frozen=True)
class StageStatus:
    """The state of one stage of a workspace, with the reasons for it."""

    stage: str
    state: Literal["done", "stale", "running", "waiting"]
    reasons: list[str] = field(default_factory=list)
    progress: list[Counter] = field(default_factory=list)
    """The progress of each of a running stage's nested loops, outermost loop first."""


def status(root: Path) -> list[StageStatus]:
    """Return the state of every stage of the workspace, without locking it."""
    if (root / WORK).is_symlink():
        raise KeimaError(f"{root} is a run on a cluster's volume. Follow it in KFP and MLflow.")
    workspace, found = _Workspace(root), dict[str, StageStatus]()
    for stage in workspace.stages:
        unfinished = [name for name in stage.after if found[name].state != "done"]
        if (progress := _progress(root, stage)) is not None:
            found[stage.name] = StageStatus(stage.name, "running", progress=progress)
        elif stage.name not in workspace.lock and not (root / stage.output).exists():
            reasons = [f"for {unfinished[-1]}"] if unfinished else []
            found[stage.name] = StageStatus(stage.name, "waiting", reasons)
        else:
            reasons = list(workspace.changes(stage, unfinished))
            found[stage.name] = StageStatus(stage.name, "stale" if reasons else "done", reasons)
    return list(found.values())


def _progress(root: Path, stage: Stage) -> list[Counter] | None:
    """Return the progress of each loop of a running stage, or None if the stage is not running.

    A stage is running if a process holds the lock in one of its folders under `work/`.
    """
    for lock in (root / WORK).glob(f"{stage.work_name}-{'[0-9a-f]' * 16}/{WORK_LOCK}"):
        try:
            with FileLock(lock, timeout=0):
                continue
        except Timeout:
            return read_progress(lock.parent)
    return None


@retry(stop=stop_after_attempt(10), wait=wait_fixed(0.2), reraise=True)
def _locked_stages(file: Path) -> dict[str, Any]:
    """Return the stages that `dvc.lock` records.

    DVC rewrites the file in place, so it may be half written. The read is then retried.
    """
    lock = dvc.read_file(file)
    if file.exists() and not lock:
        raise KeimaError(f"{file} is truncated. Run `keima init`.")
    return lock["stages"] if lock else {}


class _Workspace:
    def __init__(self, root: Path) -> None:
        self._root, self._recipe = root, read_recipe(root)
        self.stages, self.lock = stage_table(self._recipe), _locked_stages(root / dvc.LOCK)
        self._sources = Sources()
        self._listings = {stage.name: self._sources.listing(stage) for stage in self.stages}
        self._hashes: dict[str, str] = {}

    def changes(self, stage: Stage, unfinished: list[str]) -> Iterator[str]:
        if (entry := self.lock.get(stage.name)) is None:
            yield f"{dvc.LOCK} has no record of its output"
            return
        recorded = {each["path"]: each["md5"] for each in entry["deps"] + entry["outs"]}
        yield from self._settings(stage, entry)
        yield from self._code(stage, recorded)
        for name, folder in stage.inputs.items():
            if name not in unfinished and self._hash(folder) != recorded.get(folder):
                yield f"its input {folder} has changed"
        if unfinished:
            yield f"it reads {unfinished[0]}, which is not done"
        if not (self._root / stage.output).exists():
            yield f"{stage.output} is missing"
        elif self._hash(stage.output) != recorded.get(stage.output):
            yield f"{stage.output} has changed"

    def _settings(self, stage: Stage, entry: Mapping[str, Any]) -> Iterator[str]:
        # YAML parses text that looks like a date, so a round trip through JSON makes it text again.
        held = json.loads(json.dumps(entry.get("params", {}).get(PARAMS, {}), default=str))
        old, new = flatten(held), flatten(self._recipe.results(self._sources.settings(stage)))
        for key, value in new.items():
            if key not in old:
                yield f"the setting {key} is new"
            elif old[key] != value:
                yield f"{key} was {json.dumps(old[key])} and is {json.dumps(value)}"

    def _code(self, stage: Stage, recorded: Mapping[str, str]) -> Iterator[str]:
        if dvc.LISTINGS in recorded:  # the report depends on the code of all stages
            files = {f"{name}.txt": dvc.text_hash(text) for name, text in self._listings.items()}
            if dvc.folder_hash(files) != recorded[dvc.LISTINGS]:
                yield "the code has changed"
            return
        listing, old = self._listings[stage.name], recorded[f"{dvc.LISTINGS}/{stage.name}.txt"]
        if dvc.text_hash(listing) != old:
            lines = set(dvc.cached_text(self._root, old).splitlines())
            names = sorted({line.split()[1] for line in lines ^ set(listing.splitlines())})
            if len(names) > _FILES_NAMED:
                names = [*names[:_FILES_NAMED], "and more"]
            yield f"the code has changed: {', '.join(names)}" if lines else "the code has changed"

    def _hash(self, folder: str) -> str:
        if folder not in self._hashes:
            path, files = self._root / folder, {}
            for file in path.rglob("*"):
                if file.is_file() and file.name != LITTER:
                    with file.open("rb") as opened:
                        digest = hashlib.file_digest(opened, "md5").hexdigest()
                    files[file.relative_to(path).as_posix()] = digest
            self._hashes[folder] = dvc.folder_hash(files)
        return self._hashes[folder]
