"""Caches on disk that are built once, and memory-mapped by several processes."""

import shutil
import uuid
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import ArrayLike, NDArray

from keima.base.files import atomic_write

Chunks = Iterable[Mapping[str, ArrayLike]]
"""The content to write to a cache of arrays, in pieces so that it need not all be in memory.

Each piece maps the names of some of the arrays to the rows to append to them.
"""


def cached_arrays(folder: Path, dtypes: Mapping[str, Any], chunks: Chunks) -> list[NDArray[Any]]:
    """Return a memory-mapped array for each name in `dtypes`, from the cache in `folder`.

    If the folder is missing, one process builds it from `chunks` while the others wait. Each chunk
    maps names of arrays to the rows to append. Pass a generator as `chunks`, so that nothing is
    computed if the cache exists.
    """
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / "lock"):
            if not folder.exists():
                _write(folder, dtypes, chunks)
    return [_mapped(folder / name, dtype) for name, dtype in dtypes.items()]


def _write(folder: Path, dtypes: Mapping[str, Any], chunks: Chunks) -> None:
    with atomic_write(folder) as draft, ExitStack() as stack:
        draft.mkdir()
        files = {name: stack.enter_context((draft / name).open("wb")) for name in dtypes}
        for chunk in chunks:
            for name, rows in chunk.items():
                files[name].write(np.asarray(rows, dtypes[name]).tobytes())


def discard(folder: Path) -> None:
    """Delete a cache. It is renamed first, so that a killed process leaves no incomplete cache."""
    if folder.exists():
        aside = folder.rename(folder.with_name(f"discarded-{uuid.uuid4().hex}"))
        shutil.rmtree(aside, ignore_errors=True)  # NFS keeps a file that is still mapped


def _mapped(path: Path, dtype: Any) -> NDArray[Any]:
    if path.stat().st_size == 0:
        return np.empty(0, dtype)
    return np.asarray(np.memmap(path, dtype, "r"))
