"""Files that appear whole or not at all, and their digests."""

import hashlib
import json
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from keima.base.errors import KeimaError

LITTER = ".DS_Store"
"""macOS writes it into any folder that is looked at."""
DRAFTS = ".*.partial"
"""Matches what `atomic_write` leaves behind when its process is killed."""


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at; on success it becomes `target` by one rename."""
    target = target.absolute()
    nearest = next(folder for folder in target.parents if folder.is_dir())
    # Pods that share a volume have process numbers in common.
    draft = nearest / f".{target.name}.{socket.gethostname()}-{os.getpid()}.partial"
    remove(draft)
    try:
        yield draft
        flush(draft)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
    finally:
        remove(draft)


def flush(path: Path) -> None:
    """To the disk. Otherwise a machine that loses power may keep a rename and lose the bytes."""
    for file in (path, *path.rglob("*")):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                os.fsync(opened.fileno())


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """For a file that never changes."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def exclusive(file: Path, refusal: str, seconds: float) -> Iterator[None]:
    """Hold a lock, which a kill releases too. Refuse if another process keeps it so long."""
    lock = FileLock(file)
    try:
        lock.acquire(timeout=seconds)
    except Timeout:
        raise KeimaError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def read_manifest(path: Path, what: str, version: int) -> dict[str, Any]:
    """The JSON file that describes a stored `what`, if this release can read its format."""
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
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def path_digest(path: Path) -> str:
    """A short digest of a file's bytes, or of the names and bytes of a folder's files."""
    if path.is_dir():
        return digest({c.name: path_digest(c) for c in path.iterdir() if c.name != LITTER})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
