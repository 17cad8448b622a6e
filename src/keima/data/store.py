"""The game store: a folder of Parquet files with one game per row.

docs/formats.md describes the columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from keima.base.errors import KeimaError
from keima.base.files import link_or_copy, read_manifest, write_json
from keima.go.record import Record

FORMAT = 1
MANIFEST = "_store.json"  # Parquet readers skip names that start with an underscore
_GAMES_PER_PART = 10_000

Split = Literal["train", "validation", "test"]

_ACTIONS = pa.list_(pa.uint16())
_SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "split": pa.string(),
        "size": pa.uint8(),
        "komi": pa.float64(),
        "black_setup": _ACTIONS,
        "white_setup": _ACTIONS,
        "first": pa.uint8(),
        "actions": _ACTIONS,
        "train_on": _ACTIONS,
        "black_outcome": pa.int8(),
        **dict.fromkeys(
            ("result", "black", "white", "black_rank", "white_rank", "date"), pa.string()
        ),
        "played_out": pa.bool_(),
        "target_actions": pa.list_(_ACTIONS),
        "target_shares": pa.list_(pa.list_(pa.float32())),
        "root_values": pa.list_(pa.float32()),
        "game": pa.string(),
        "start": pa.string(),
        "black_ownership": pa.list_(pa.int8()),
        "allows_suicide": pa.bool_(),
        "root_scores": pa.list_(pa.float32()),
    }
)
COLUMNS = tuple(_SCHEMA.names)
_LABELS = (
    *("played_out", "target_actions", "target_shares"),
    *("root_values", "root_scores", "black_ownership"),
)
_OPTIONAL = {*_LABELS, "game", "start", "allows_suicide"}
_RECORD_FIELDS = [field.name for field in fields(Record)]


@dataclass(frozen=True, slots=True)
class StoredGame:
    record: Record
    source: str
    split: Split
    train_on: tuple[int, ...] | None = None
    """The positions to train on, each given as the number of moves played before it.

    None means every position in which a stone was played.
    """
    played_out: bool | None = None
    """Whether the game was played to its very end, so that every stone left counts as alive.

    If so, the owner of each point can be read from the final board.
    """
    target_actions: tuple[tuple[int, ...], ...] | None = None
    """For each training position (see `train_on`), the moves in the policy's training target.

    The target comes from a search or a teacher model. `target_shares` has the probabilities.
    """
    target_shares: tuple[tuple[float, ...], ...] | None = None
    """For each training position, the target probability of each move in `target_actions`."""
    root_values: tuple[float, ...] | None = None
    """The search's value, for the side to move, of each position that was searched in this game.

    It is the higher of the value of the search tree's root and the value of its best move. For a
    position that a teacher model has labelled, it is the teacher's value.
    """
    black_ownership: tuple[int, ...] | None = None
    """The final ownership of each point, in percent: 100 is Black's, and -100 is White's."""
    root_scores: tuple[float, ...] | None = None
    """For each training position, the final lead in points that a teacher model expects.

    The lead is that of the side to move, after komi.
    """


def write_part(path: Path, games: Sequence[StoredGame]) -> None:
    columns = {
        name: [getattr(game.record if hasattr(Record, name) else game, name) for game in games]
        for name in _SCHEMA.names
    }
    pq.write_table(pa.table(columns, _SCHEMA), path, compression="zstd", write_page_checksum=True)


def read_part(path: Path) -> Iterator[StoredGame]:
    return games_in(_read_table(path, COLUMNS))


def games_in(table: pa.Table) -> Iterator[StoredGame]:
    """Yield a StoredGame for each row of an Arrow table, which must have every one of `COLUMNS`."""
    for row in table.to_pylist():
        row = {key: _frozen(cell) for key, cell in row.items()}
        record = Record(**{name: row[name] for name in _RECORD_FIELDS if row[name] is not None})
        others = {name: row[name] for name in ("source", "split", "train_on", *_LABELS)}
        yield StoredGame(record, **others)


def _frozen(cell: Any) -> Any:
    if not isinstance(cell, list):
        return cell
    return tuple(map(tuple, cell) if cell and isinstance(cell[0], list) else cell)


def _read_table(path: Path, columns: Sequence[str]) -> pa.Table:
    try:
        table = pq.ParquetFile(path, page_checksum_verification=True).read(columns=columns)
        for name in _OPTIONAL.intersection(columns).difference(table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
        return table.select(columns).cast(pa.schema(map(_SCHEMA.field, columns)))
    except (pa.ArrowException, OSError, KeyError, ValueError):
        raise KeimaError(f"{path} is missing or damaged. Make the game store again.") from None


class StoreWriter:
    """A writer of games to a new folder of Parquet files.

    `GameStore` can read the folder once `close` has been called.
    """

    def __init__(self, folder: Path, size: int, game: str = "go") -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self.games = 0
        self._board = {"size": size, "game": game}
        self._parts: list[str] = []
        self._waiting: list[StoredGame] = []

    def add(self, game: StoredGame) -> None:
        self._waiting.append(game)
        self.games += 1
        if len(self._waiting) == _GAMES_PER_PART:
            self._flush()

    def add_part(self, part: Path) -> None:
        """Add a whole Parquet file of games from `write_part`, by a hard link if possible."""
        self._flush()
        self.games += pq.read_metadata(part).num_rows
        link_or_copy(part, self._next_part())

    def close(self) -> None:
        self._flush()
        manifest = {"format": FORMAT, **self._board, "games": self.games, "parts": self._parts}
        write_json(self.folder / MANIFEST, manifest)

    def _flush(self) -> None:
        if self._waiting:
            write_part(self._next_part(), self._waiting)
            self._waiting = []

    def _next_part(self) -> Path:
        self._parts.append(f"part-{len(self._parts):05}.parquet")
        return self.folder / self._parts[-1]


def gather(folder: Path, parts: Sequence[Path], size: int, game: str = "go") -> None:
    """Make a game store in `folder` out of `parts`, Parquet files of games from `write_part`."""
    writer = StoreWriter(folder, size, game)
    for part in parts:
        writer.add_part(part)
    writer.close()


class GameStore:
    """A folder of Parquet files with one game per row, opened for reading.

    Iterating over it yields its games in order.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        manifest = read_manifest(self.folder / MANIFEST, "game store", FORMAT)
        try:
            self.size, self._games = int(manifest["size"]), int(manifest["games"])
            self.game = str(manifest.get("game", "go"))
            self.parts = [self.folder / name for name in manifest["parts"]]
            held = sum(pq.read_metadata(part).num_rows for part in self.parts)
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
            held = None
        if held is None or held != self._games:
            raise KeimaError(f"{self.folder} is a damaged game store. Make it again.")

    def __len__(self) -> int:
        return self._games

    def __iter__(self) -> Iterator[StoredGame]:
        for part in self.parts:
            yield from read_part(part)

    def games(self, split: Split | None) -> Iterator[StoredGame]:
        """Yield the games of one split, or all games if `split` is None."""
        for table in self.tables(COLUMNS, split):
            yield from games_in(table)

    def tables(self, columns: Sequence[str], split: Split | None = None) -> Iterator[pa.Table]:
        """Yield a table of these columns for each of the store's Parquet files in turn.

        With a `split`, a table has only the games of that split.
        """
        for part in self.parts:
            table = _read_table(part, list(dict.fromkeys(["split", *columns])))
            if split:
                table = table.filter(pc.equal(table["split"], split))
            yield table.select(columns)
