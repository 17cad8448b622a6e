"""The lock that admits one command at a time to a workspace, and recovery after a kill."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import psutil

from keima.base.errors import KeimaError
from keima.base.files import exclusive
from keima.base.progress import note
from keima.pipeline.workspace import dvc
from keima.stages.table import WORK


@contextmanager
def claim(root: Path) -> Iterator[None]:
    """Lock the workspace, and clean up after any DVC process that was killed in it."""
    busy = f"Another command is running in {root.absolute()}. Wait for it, or use another folder."
    with exclusive(root / ".dvc/tmp/keima.lock", busy, seconds=1):
        if psutil.wait_procs(list(_dvc_processes(root)), timeout=2)[1]:
            raise KeimaError(busy)
        # DVC's own advice for a stale lock is to remove this file.
        (root / ".dvc/tmp/rwlock").unlink(missing_ok=True)
        for name in (dvc.LOCK, dvc.DATA_FILE):
            _set_aside_if_truncated(root, root / name)
        yield


def _dvc_processes(root: Path) -> Iterator[psutil.Process]:
    """Yield the `dvc` and `python -m dvc` processes whose repository is this workspace."""
    for process in psutil.process_iter(["cwd", "cmdline"]):
        words, cwd = process.info["cmdline"] or [], Path(process.info["cwd"] or "/")
        if "dvc" in [Path(word).name for word in words[:2]] or ("-m", "dvc") in pairwise(words):
            repositories = (folder for folder in (cwd, *cwd.parents) if (folder / ".dvc").is_dir())
            if next(repositories, None) == root.resolve():
                yield process


def _set_aside_if_truncated(root: Path, file: Path) -> None:
    """Move a truncated `dvc.lock` or `data.dvc` to `work/`.

    DVC writes these files in place, so killing it can truncate them. Once the file is gone, it is
    made again: `data.dvc` from the games, and `dvc.lock` from DVC's run cache.
    """
    if not file.exists() or dvc.read_file(file):
        return
    if b"<<<<<<<" in file.read_bytes():
        raise KeimaError(f"{file} has a merge conflict. Resolve it.")
    aside = root / WORK / f"{file.name}.damaged"
    aside.parent.mkdir(exist_ok=True)
    file.replace(aside)
    note(f"{file} was truncated. It is now {aside}, and DVC will make it again.")
