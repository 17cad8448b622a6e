"""Copies of the games and models that runs have read, from which `keima pull` restores a run.

Each file is kept once in KEIMA_HOME, under its digest, however many runs read it.
"""

import shutil
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import LITTER, atomic_write, path_digest
from keima.base.progress import note_once
from keima.models.registry.store import data_folder, writable_data_folder

_INPUTS = "inputs"

Listing = dict[str, str]
"""The digest of each file in a folder, by its relative path."""


def list_files(folder: Path, prefix: str = "") -> Listing:
    listing: Listing = {}
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            listing |= list_files(path, f"{prefix}{path.name}/")
        elif path.name != LITTER:
            listing[prefix + path.name] = path_digest(path)
    return listing


def keep(folder: Path, listing: Listing) -> None:
    """Copy each file of `folder` that `listing` names to KEIMA_HOME, unless it is there already.

    `listing` maps each file's relative path to its hash, which becomes the name of the copy.
    """
    try:
        store = writable_data_folder() / _INPUTS
    except KeimaError as error:
        note_once(f"The run keeps no copy of its inputs for `keima pull`. {error}")
        return
    for name, digest in listing.items():
        if not (store / digest).exists():
            with atomic_write(store / digest) as draft:
                shutil.copyfile(folder / name, draft)


def lacking(listing: Listing) -> list[str]:
    """Return the paths in `listing` whose copies in KEIMA_HOME are missing or damaged.

    `listing` maps each file's relative path to its hash.
    """
    store = _store()
    return [
        name
        for name, digest in listing.items()
        if not (store / digest).is_file() or path_digest(store / digest) != digest
    ]


def restore(listing: Listing, folder: Path) -> None:
    """Copy the files in `listing` from KEIMA_HOME into `folder`.

    `listing` maps each file's relative path to its hash. The caller must first check, with
    `lacking`, that KEIMA_HOME has them all.
    """
    store = _store()
    for name, digest in listing.items():
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise KeimaError(f"The run's list of files is damaged: it has {name!r}.")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(store / digest, folder / name)


def _store() -> Path:
    return data_folder() / _INPUTS
