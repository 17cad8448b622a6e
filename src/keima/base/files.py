"""Atomic writes, file locks, JSON manifests and digests."""

import csv
import hashlib
import json
import os
import shutil
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from keima.base.errors import KeimaError

LITTER = ".DS_Store"
"""The name of the file that the macOS Finder writes into folders. Digests ignore it."""
DRAFTS = ".*.partial"
"""A glob for the temporary files that `atomic_write` leaves behind if its process is killed."""


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a temporary path at which the caller creates a file or folder.

    If the `with` block succeeds, the path is moved to `target` with a single rename, so `target` is
    never half written.
    """
    target = target.absolute()
    nearest = next(folder for folder in target.parents if folder.is_dir())
    # The host name is needed because pods that share a volume can have equal process ids.
    draft = nearest / f".{target.name}.{socket.gethostname()}-{os.getpid()}.partial"
    remove(draft)
    try:
        yield draft
        flush(draft)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
    finally:
        remove(draft)


def write_text(target: Path, text: str) -> None:
    """Write a UTF-8 text file atomically."""
    with atomic_write(target) as draft:
        draft.write_text(text, encoding="utf-8")


def flush(path: Path) -> None:
    """Fsync a file, or every file in a folder.

    Without this, a power cut could keep a later rename and lose the file's contents.
    """
    for file in (path, *path.rglob("*")):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                os.fsync(opened.fileno())


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Hard-link a file that never changes, or copy it if that fails."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def exclusive(file: Path, refusal: str, seconds: float) -> Iterator[None]:
    """Hold a lock on `file` for the duration of the `with` block.

    If another process holds the lock for more than `seconds`, raise a KeimaError with the message
    `refusal`.
    """
    try:
        held = FileLock(file).acquire(timeout=seconds)
    except Timeout:
        raise KeimaError(refusal) from None
    with held:
        yield


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a CSV file, escaping any text that a spreadsheet would run as a formula."""
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(columns)
        table.writerows(map(spreadsheet_cell, row) for row in rows)


def spreadsheet_cell(cell: Any) -> Any:
    """Put an apostrophe before text that starts like a formula, which a spreadsheet would run."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def read_manifest(path: Path, what: str, version: int) -> dict[str, Any]:
    """Read the JSON file that describes a stored folder, such as a model's `model.json`.

    Raise KeimaError if the file is unreadable, or if its `format` number is above `version`. `what`
    names the kind of folder in error messages, such as "game store".
    """
    try:
        manifest: dict[str, Any] = read_json(path)
        found = int(manifest["format"])
    except (OSError, ValueError, TypeError, KeyError, OverflowError):
        raise KeimaError(
            f"{path.parent} is not a {what}: it has no readable {path.name}."
        ) from None
    if found > version:
        raise KeimaError(f"{path.parent} is a {what} of a newer format ({found}). Upgrade Keima.")
    return manifest


def digest(content: Any) -> str:
    """Return a short digest of any value that can be written as JSON."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def path_digest(path: Path) -> str:
    """Return a short digest of a file's bytes, or of the names and bytes of a folder's files."""
    if path.is_dir():
        return digest({c.name: path_digest(c) for c in path.iterdir() if c.name != LITTER})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
