"""Caches on disk that are built once, and memory-mapped by several processes."""

import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from keima.base.files import atomic_write


def cached(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Return a cache folder, first building it with `fill` if it is missing.

    One process builds it while the others wait.
    """
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "lock"):
        if not folder.exists():
            with atomic_write(folder) as draft:
                draft.mkdir()
                fill(draft)
    return folder


def discard(folder: Path) -> None:
    """Delete a cache. It is renamed first, so that a killed process leaves no incomplete cache."""
    if folder.exists():
        aside = folder.rename(folder.with_name(f"discarded-{uuid.uuid4().hex}"))
        shutil.rmtree(aside, ignore_errors=True)  # NFS keeps a file that is still mapped


def mapped(path: Path, dtype: Any) -> NDArray[Any]:
    if path.stat().st_size == 0:
        return np.empty(0, dtype)
    return np.asarray(np.memmap(path, dtype, "r"))
