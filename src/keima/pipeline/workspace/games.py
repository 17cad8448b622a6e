"""The games in a workspace's `data` folder."""

import itertools
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import LITTER, atomic_write, digest, flush, path_digest
from keima.base.progress import note
from keima.data.archives import ADDED, Source, describe_skipped, find_sources, sgf_files
from keima.data.starter import STARTER_SIZE, starter_archive
from keima.pipeline.workspace import dvc
from keima.stages.recipe import Recipe
from keima.stages.table import DATA, WORK, reads_games


def check_no_games(recipe: Recipe, has_games: bool) -> None:
    """Raise KeimaError if games were given. Call this for a recipe that reads no games."""
    if has_games:
        raise KeimaError(
            f"The recipe {recipe.name!r} learns from no games. Set zero.start=archives to use them."
        )


def choose_games(root: Path, recipe: Recipe, games: Sequence[Path]) -> dict[str, Path]:
    """Return the files that `data/` should hold, by name.

    The result is empty if the folder should stay as it is.
    """
    if not reads_games(recipe):
        check_no_games(recipe, bool(games))
        return {}
    if games:
        return _named_files(games)
    if (root / DATA).is_dir():
        return {}
    starter = starter_archive()
    pinned = dvc.read_file(root / dvc.DATA_FILE)
    if pinned and pinned["outs"][0].get("size") != starter.stat().st_size:
        raise KeimaError(f"{root / DATA} is missing. Fetch it by `dvc pull`, or give --games.")
    if (size := recipe.ingest.size) not in (None, STARTER_SIZE):
        raise KeimaError(
            f"The recipe {recipe.name!r} needs {size}x{size} games. "
            "Give them with --games; `keima download` fetches the KGS archives."
        )
    return {starter.name: starter}


def new_games(root: Path, games: Sequence[Path]) -> dict[str, Path]:
    """Return the archives at `games` whose contents `data/` lacks, by their names in it.

    Each addition has a numbered subfolder. A damaged archive is refused here, since it would stop
    every later run.
    """
    if not games:
        return {}
    if not (root / DATA).is_dir():
        raise KeimaError(f"{root} has no games to add to. Give the first ones with --games.")
    known = {path_digest(source.path) for source in find_sources([root / DATA])}
    number = next(n for n in itertools.count(1) if not (root / DATA / ADDED / str(n)).exists())
    found = {}
    for name, file in _named_files(games).items():
        if (content := path_digest(file)) not in known:
            known.add(content)
            check_archives({name: file})
            found[f"{ADDED}/{number}/{name}"] = file
    return found


def check_archives(files: dict[str, Path]) -> None:
    """Raise KeimaError if one of some archives, given by name, cannot be read to its end."""
    for name, file in files.items():
        for _ in sgf_files(Source(name, file)):
            pass


def add_games(root: Path, files: dict[str, Path]) -> bool:
    """Copy the files from `new_games` into `data/` in one step. Return whether there are any."""
    if not files:
        return False
    addition = Path(*Path(next(iter(files))).parts[:2])
    (root / WORK).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root / WORK) as draft:  # a kill leaves nothing in `data/`
        _copy_files(files, Path(draft))
        flush(Path(draft))
        (root / DATA / ADDED).mkdir(exist_ok=True)
        shutil.move(Path(draft, addition), root / DATA / addition)
    note(f"Added to {root / DATA / addition}: {len(files):,} of the archives given.")
    return True


def copy_games(root: Path, files: dict[str, Path]) -> bool:
    """Fill `data/`, and return whether it changed. Replaced games are moved to `work/`."""
    data = root / DATA
    if not files:
        return False
    if data.exists():
        held = {f.relative_to(data).as_posix(): f for f in data.rglob("*") if f.is_file()}
        if _contents(held) == _contents(files):
            return False
    with atomic_write(data) as draft:
        _copy_files(files, draft)
        if data.exists():
            aside = root / WORK / f"{DATA}-{_contents(held)}"
            shutil.rmtree(aside, ignore_errors=True)  # any earlier copy of the same games
            aside.parent.mkdir(exist_ok=True)
            data.rename(aside)
            note(f"The games that were in {data} are now in {aside}. --add-games would keep them.")
    return True


def _named_files(games: Sequence[Path]) -> dict[str, Path]:
    """Return the archives and SGF files at some paths, each under a name of its own."""
    files, skipped = dict[str, Path](), Counter[str]()
    for number, path in enumerate(games, 1):
        for source in find_sources([path], skipped):
            files[f"{number}/{source.name}" if source.name in files else source.name] = source.path
    if skipped:
        note(describe_skipped(skipped))
    return files


def _copy_files(files: dict[str, Path], folder: Path) -> None:
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)


def _contents(files: dict[str, Path]) -> str:
    return digest({name: path_digest(file) for name, file in files.items() if file.name != LITTER})
