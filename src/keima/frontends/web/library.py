"""The stored games that the web page can open, which are under the path given to `keima web`.

The page refers to them by number, never by path.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path

from keima.base.errors import KeimaError
from keima.data.store import MANIFEST, GameStore, StoredGame, read_part
from keima.go.game_file import read_file
from keima.go.sgf import write_sgf

MOST_GAMES = 1_000
"""The most games that the web page lists from any one folder."""


@dataclass(frozen=True)
class Collection:
    """A numbered list of the games in one folder, for the web page to choose from.

    The folder has either SGF files or a game store, which is Keima's own format for many games.
    """

    name: str
    titles: Callable[[], list[str]]
    content: Callable[[int], bytes]
    """A function that returns the SGF of the game with a given number."""


def find_collections(root: Path | None) -> list[Collection]:
    """Return a `Collection`, a numbered list of games, for each folder of games under `root`.

    A folder has either SGF files or a game store (Keima's own format, in which self-play games are
    kept). The collection of a store is empty unless its games are Go games.
    """
    if root is None:
        return []
    if not root.exists():
        raise KeimaError(f"{root} does not exist. Name an SGF file, a folder or a workspace.")
    if root.is_file():
        return [_of_files(root.name, [root])]
    top = root / "out" if (root / "params.yaml").exists() else root
    files = [f for f in top.rglob("*") if f.suffix.lower() == ".sgf" or f.name == MANIFEST]
    files = sorted((f for f in files if is_within(f, root)), key=lambda f: (f.parent, f.name))
    collections = []
    for folder, own in groupby(files, lambda file: file.parent):
        name, games = str(folder.relative_to(top)), list(own)
        name = root.resolve().name if name == "." else name
        if folder / MANIFEST in games:
            collections.append(_of_store(name, folder, root))
        else:
            collections.append(_of_files(name, games[:MOST_GAMES]))
    return collections


def is_within(path: Path, root: Path) -> bool:
    """Return whether `path` is a file that is inside `root` once symbolic links are resolved."""
    return path.is_file() and path.resolve().is_relative_to(root.resolve())


def _of_files(name: str, files: Sequence[Path]) -> Collection:
    return Collection(name, lambda: [file.name for file in files], lambda n: read_file(files[n]))


def _of_store(name: str, folder: Path, root: Path) -> Collection:
    games = partial(_first_games, folder, root)
    return Collection(
        name,
        lambda: [f"{game.source}, {game.record.result}" for game in games()],
        lambda number: write_sgf(games()[number].record, "Chinese").encode(),
    )


@lru_cache(4)
def _first_games(folder: Path, root: Path) -> list[StoredGame]:
    store, games = GameStore(folder), list[StoredGame]()
    for part in store.parts if store.game == "go" else ():
        if len(games) < MOST_GAMES and is_within(part, root):
            games += read_part(part)
    return games[:MOST_GAMES]
