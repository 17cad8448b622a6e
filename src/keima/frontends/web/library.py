"""The stored games that the web page can open, which are under the path given to `keima web`.

The folder is listed afresh for each request, since a pipeline may be rewriting it. The names that
the page sends are only looked up in that list, and are never used as paths.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from keima.base.errors import KeimaError
from keima.data.store import MANIFEST, GameStore, StoredGame, read_part
from keima.go.game_file import GAME_SUFFIXES, read_file
from keima.go.sgf import write_sgf
from keima.go.sgf_syntax import main_lines
from keima.go.sgf_text import decode
from keima.go.sgf_values import standard_result
from keima.pipeline.workspace import dvc
from keima.stages.recipe import PARAMS
from keima.stages.table import OUT

MOST_GAMES = 1_000
"""The most games that the web page lists from any one folder or file."""

_HEAD_BYTES = 4096  # of a file, in which its result is looked for


@dataclass(frozen=True)
class Listing:
    titles: dict[str, str]
    """The title to show for each of a folder's first games, by the name with which to open it."""
    total: int


class Library:
    """The games under a file or folder, grouped into one collection for each folder that has any.

    A folder has either game records or a game store, which is Keima's own format for many games.
    """

    def __init__(self, root: Path | None) -> None:
        if root and not root.exists():
            raise KeimaError(f"{root} does not exist. Name an SGF file, a folder or a workspace.")
        self.root = root

    def collections(self) -> dict[str, list[Path]]:
        """Return the files of each collection, by its name."""
        if not (root := self.root):
            return {}
        if root.is_file():
            return {root.name: [root]}
        top = root / OUT if (root / PARAMS).exists() else root
        files = [
            f for f in top.rglob("*") if f.suffix.lower() in GAME_SUFFIXES or f.name == MANIFEST
        ]
        files = sorted(filter(self.holds, files), key=lambda file: (file.parent, file.name))
        return {
            _text(root.resolve().name if folder == top else str(folder.relative_to(top))): list(own)
            for folder, own in groupby(files, lambda file: file.parent)
        }

    def listing(self, collection: str) -> Listing:
        files = self._files(collection)
        if store := _store(files):
            games = self._first_games(store)
            titles = {name: _title(g.source, g.record.result) for name, g in games.items()}
            return Listing(titles, len(store) if games else 0)
        first = {_text(file.name): file for file in files[:MOST_GAMES]}
        return Listing({name: _title(name, _result(f)) for name, f in first.items()}, len(files))

    def content(self, collection: str, name: str) -> bytes:
        """Return the record of a game, given its name in the collection's listing."""
        files = self._files(collection)
        if (store := _store(files)) and (game := self._first_games(store).get(name)):
            return write_sgf(game.record, "Chinese").encode()
        for file in files:
            if _text(file.name) == name and not store:
                return read_file(file)
        raise KeimaError("That game is no longer there. Choose another.")

    def holds(self, file: Path) -> bool:
        """Return whether a file is inside the root, or is a link into its DVC cache."""
        if not (self.root and file.is_file()):
            return False
        real = file.resolve()
        return real.is_relative_to(self.root.resolve()) or any(
            map(real.is_relative_to, self._cache)
        )

    @cached_property
    def _cache(self) -> list[Path]:
        """The folder of the DVC cache, if the root is in a workspace."""
        assert self.root
        root = self.root.resolve()
        is_tracked = any((folder / ".dvc").is_dir() for folder in (root, *root.parents))
        return [dvc.cache_folder(root).resolve()] if is_tracked else []

    def _files(self, collection: str) -> list[Path]:
        if not (files := self.collections().get(collection)):
            raise KeimaError("That folder no longer has games. Choose another.")
        return files

    def _first_games(self, store: GameStore) -> dict[str, StoredGame]:
        games = list[StoredGame]()
        for part in store.parts if store.game == "go" else ():
            if len(games) < MOST_GAMES and self.holds(part):
                games += read_part(part)
        return {f"game-{number}": game for number, game in enumerate(games[:MOST_GAMES], 1)}


def _store(files: Sequence[Path]) -> GameStore | None:
    return next((GameStore(file.parent) for file in files if file.name == MANIFEST), None)


def _result(file: Path) -> str:
    with file.open("rb") as opened:
        first = next(main_lines(decode(opened.read(_HEAD_BYTES)).sgf), None)
    return standard_result(first.text("RE"))[:40] if first else ""


def _title(name: str, result: str) -> str:
    return f"{name}, {result}" if result else name


def _text(name: str) -> str:
    """Return a file's name as valid Unicode, which JSON needs."""
    return name.encode("utf-8", "backslashreplace").decode()
