"""Ingestion, which imports archives of SGF files into a game store (a folder of Parquet files).

It filters the games, drops duplicates, and splits the rest into training, validation and test sets.
"""

import csv
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from keima.base.errors import KeimaError
from keima.base.files import remove
from keima.base.progress import progress
from keima.base.settings import Resources
from keima.base.workers import map_in_order
from keima.data.archives import Source, find_sources, sgf_files
from keima.data.filters import AccountCap, accounts, filtered, warn_of_unused_patterns
from keima.data.identity import identity
from keima.data.report import DataReport
from keima.data.settings import IngestSettings
from keima.data.store import MANIFEST, GameStore, Split, StoredGame, StoreWriter
from keima.go.record import Record
from keima.go.sgf import MOST_GAMES, Rejection, read_sgf
from keima.go.sgf_values import first_day

_BYTES_PER_TASK = 1 << 19
_LEAST_BYTES_A_GAME = 10  # KGS's archives take about 400 bytes per game

_File = tuple[Source, str, bytes]
_Read = tuple[Source, str, Record | Rejection]


def ingest(
    paths: Sequence[Path], out: Path, settings: IngestSettings, workers: int = 1
) -> dict[str, Any]:
    """Import the SGF files and archives at `paths` into the folder `out`.

    The games that are kept go to `games/`, as Parquet files. `rejected.csv` says why each other
    game was dropped, and some further files hold statistics on the kept games. Return a summary:
    the numbers of games read, kept and rejected, and the main statistics.
    """
    skipped = Counter[str]()
    # Additions are read last and in order, so that they cannot displace an earlier game, whether as
    # its repeat or under an account's cap.
    sources = sorted(find_sources(paths, skipped), key=lambda source: source.addition)
    sorter = _Sorter(out, settings, _test_sources(sources, settings))
    room = {s: max(s.path.stat().st_size // _LEAST_BYTES_A_GAME, MOST_GAMES) for s in sources}
    read = partial(_read, settings.encoding)
    for games in map_in_order(read, _tasks(sources, skipped), workers):
        for source, name, game in games:
            if not room[source]:
                raise KeimaError(
                    f"{source.path} holds more games than one for every {_LEAST_BYTES_A_GAME} of "
                    "its bytes. Unpack it yourself, or leave it out."
                )
            room[source] -= 1
            sorter.add(source, name, game)
    return sorter.finish() | ({"skipped": dict(skipped.most_common())} if skipped else {})


@contextmanager
def open_games(paths: Sequence[Path], size: int | None) -> Iterator[tuple[GameStore, Path]]:
    """Open the games at `paths`. Yield them as a GameStore, and a temporary folder for any use.

    `paths` is either one existing store, or SGF files and archives. Those are first imported into a
    temporary store, with only the games of board `size`, or of the commonest size if it is None.
    """
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        stores = [f for f in (paths[0], paths[0] / "games") if (f / MANIFEST).exists()]
        if len(paths) > 1 or not stores:
            ingest(paths, scratch, IngestSettings(size=size), Resources().core_count())
            stores = [scratch / "games"]
        yield GameStore(stores[0]), scratch


def _tasks(sources: Sequence[Source], skipped: Counter[str]) -> Iterator[list[_File]]:
    task: list[_File] = []
    size = 0
    with progress("reading games", sum(s.path.stat().st_size for s in sources)) as advance:
        for source in sources:
            for name, content in sgf_files(source, advance, skipped):
                task.append((source, name, content))
                size += len(content)
                if size >= _BYTES_PER_TASK:
                    yield task
                    task, size = [], 0
    yield task


def _read(encoding: str | None, task: list[_File]) -> list[_Read]:
    read: list[_Read] = []
    for source, name, content in task:
        games = list(read_sgf(content, encoding))
        for number, game in enumerate(games, 1):
            read.append((source, f"{name}#{number}" if len(games) > 1 else name, game))
    return read


def _test_sources(sources: Sequence[Source], settings: IngestSettings) -> set[Source]:
    chosen = set()
    for pattern in settings.test_archives:
        matches = {
            source
            for source in sources
            for name in (source.name, PurePosixPath(source.name).name)
            if fnmatchcase(name, pattern) and not source.is_added
        }
        if not matches:
            raise KeimaError(
                f"No archive matches the test split {pattern!r}. "
                "Add that archive, or change ingest.test_archives ([] holds out a random share)."
            )
        chosen |= matches
    return chosen


class _Sorter:
    """The step that puts each imported game in the train, validation or test split, or drops it.

    Only games of the commonest board size are kept. That size is known only at the end, so until
    then each size is written to its own store. Games that were added to the data set later do not
    count in choosing the size, since a change of size would change the test split.
    """

    def __init__(self, out: Path, settings: IngestSettings, test_sources: set[Source]) -> None:
        self._out, self._settings, self._test_sources = out, settings, test_sources
        self._stores: dict[int, StoreWriter] = {}
        self._splits: dict[int, Counter[str]] = defaultdict(Counter)
        self._reports: dict[int, DataReport] = defaultdict(DataReport)
        self._stones: Counter[int] = Counter()
        self._original: Counter[int] = Counter()  # the games of each size that were not added
        self._read: Counter[tuple[int, str]] = Counter()
        self._accounts: set[str] = set()
        self._cap = AccountCap(settings.filters)
        self._seen: dict[bytes, str] = {}
        self._rejected: list[tuple[str, Rejection]] = []

    def add(self, source: Source, name: str, game: Record | Rejection) -> None:
        self._read[source.addition, source.archive] += 1
        if isinstance(game, Rejection):
            self._rejected.append((name, game))
            return
        self._accounts.update(accounts(game))
        stones = len(game.actions) - game.actions.count(game.size**2)
        key = identity(game)
        if self._settings.size not in (None, game.size):
            self._reject_size(name, game.size)
        elif not stones:
            self._rejected.append((name, Rejection("no stone played")))
        elif unwanted := filtered(game, self._settings.filters):
            self._rejected.append((name, unwanted))
        elif key in self._seen:
            self._rejected.append((name, Rejection("repeat", f"of {self._seen[key]}")))
        # Named test games have a cap of their own, or earlier archives would use it up.
        elif excess := self._cap.admit(game, (game.size, self._is_named_for_test(source, game))):
            self._rejected.append((name, excess))
        else:
            self._seen[key] = name
            if game.size not in self._stores:
                self._stores[game.size] = StoreWriter(self._out / f"games-{game.size}", game.size)
            split = self._split(source, game, key)
            self._stores[game.size].add(StoredGame(game, name, split))
            self._splits[game.size][split] += 1
            self._reports[game.size].add(source, game, split)
            self._stones[game.size] += stones
            self._original[game.size] += not source.is_added

    def finish(self) -> dict[str, Any]:
        if not self._stores:
            raise KeimaError(self._why_none())
        size = max(self._stores, key=lambda n: (self._original[n], self._stores[n].games, n))
        for other, store in self._stores.items():
            store.close()
            if other != size:
                for game in GameStore(store.folder):
                    self._reject_size(game.source, other)
                remove(store.folder)
        kept, splits = self._stores[size], self._splits[size]
        if self._settings.test_from and not splits["test"]:
            raise KeimaError(
                f"No game is dated {self._settings.test_from} or later. Choose an earlier date."
            )
        kept.folder.rename(self._out / "games")
        self._write_rejections()
        warn_of_unused_patterns(self._settings.filters, self._accounts)
        return {
            "size": size,
            "games_read": kept.games + len(self._rejected),
            "games_kept": kept.games,
            "positions": self._stones[size],
            "games": {split: splits[split] for split in ("train", "validation", "test")},
            "rejected": dict(Counter(why.reason for _, why in self._rejected).most_common()),
            **self._reports[size].write(self._out, self._read),
        }

    def _split(self, source: Source, game: Record, key: bytes) -> Split:
        """Choose whether a game goes to the train, validation or test split.

        Where the choice is random, it is made by `key`, a hash of the game's moves, so that adding
        other games does not change it.
        """
        settings = self._settings
        draw = int.from_bytes(key[:4]) / 2**32
        if source.is_added:
            return "validation" if draw < settings.validation_share else "train"
        if self._is_named_for_test(source, game):
            return "test"
        shares: dict[Split, float] = {"validation": settings.validation_share}
        if not (settings.test_archives or settings.test_from):
            shares["test"] = settings.test_share
        for split in ("train", *shares):
            if not self._splits[game.size][split]:
                return split  # so that even three games fill every split
        if draw < shares["validation"]:
            return "validation"
        return "test" if 1 - draw <= shares.get("test", 0) else "train"

    def _is_named_for_test(self, source: Source, game: Record) -> bool:
        """Return whether the setting `test_archives` or `test_from` makes this game a test game."""
        start = self._settings.test_from
        is_late = start is not None and first_day(game.date) >= start.isoformat()
        return not source.is_added and (is_late or source in self._test_sources)

    def _reject_size(self, name: str, size: int) -> None:
        self._rejected.append((name, Rejection("other board size", f"{size}x{size}")))

    def _why_none(self) -> str:
        if not self._rejected:
            return "No usable game: the archives hold no .sgf file."
        counts = Counter(why.reason for _, why in self._rejected).most_common()
        causes = ", ".join(f"{reason} ({count})" for reason, count in counts)
        name, why = self._rejected[0]
        size = self._settings.size
        game = f"{size}x{size} game" if size else "game"
        return f"No usable {game}: {causes}. The first is {name!r}: {why.detail or why.reason}."

    def _write_rejections(self) -> None:
        with (self._out / "rejected.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["file", "reason", "detail"])
            for name, why in self._rejected:
                # A spreadsheet would run a name that starts like a formula.
                table.writerow([re.sub(r"^(?=[=+@\t\r-])", "./", name), why.reason, why.detail])
