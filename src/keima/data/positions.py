"""Random access to the positions of a game store, through a flat, memory-mapped cache."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keima._native.go import black_owners, replay
from keima.base.errors import KeimaError
from keima.base.progress import progress
from keima.data.cache import Chunks, cached_arrays
from keima.data.samples import Sample
from keima.data.store import COLUMNS, GameStore, Split, games_in
from keima.go import BLACK, KOMI_TOLERANCE, Game
from keima.go.record import Record

_GAME = np.dtype(
    [
        ("start", "<i8"),  # offset in `actions` of Black's setup, White's setup, then the moves
        ("black", "<i2"),
        ("white", "<i2"),
        ("moves", "<i4"),
        ("first", "i1"),
        ("played_out", "?"),
        ("komi", "<f4"),
        ("black_outcome", "<f4"),
    ]
)
_FILES: dict[str, Any] = {"actions": "<u2", "turns": "<u2", "ends": "<i8", "games": _GAME}
_COLUMNS = (
    *("komi", "black_setup", "white_setup", "first"),
    *("actions", "train_on", "black_outcome", "played_out"),
)
_SAMPLE_SIZE = 256


class PositionDataset:
    """The training positions of one split, or of all games, numbered from 0.

    With `value_komi`, the dataset has only the games that can train a value network for that komi:
    those with a result, no setup stones, and a komi within a point of it. With `outcome_komi`, it
    has all games, but only those that meet the same conditions have an outcome. With `owners`,
    samples include the final owner of each point.
    """

    def __init__(
        self,
        store: GameStore,
        cache: Path,
        split: Split | None = None,
        value_komi: float | None = None,
        owners: bool = False,
        outcome_komi: float | None = None,
    ) -> None:
        if store.game != "go":
            raise KeimaError(f"{store.folder} holds games of {store.game}. Name games of Go.")
        self.size, self._has_owners, self._outcome_komi = store.size, owners, outcome_komi
        self._arguments: tuple[Any, ...] = (store, cache, split, value_komi, owners, outcome_komi)
        self._selection = store, split, value_komi
        folder = cache / f"{split or 'all'}-{'moves' if value_komi is None else value_komi}"
        arrays = cached_arrays(folder, _FILES, _chunks(store, split, value_komi))
        self._actions, self._turns, self._ends, self._games = arrays

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the arguments, so that a loader process maps the files and gets no copy."""
        return type(self), self._arguments

    def __len__(self) -> int:
        return len(self._turns)

    def turns(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the number of moves that had been played in each position."""
        return self._turns[indices].astype(np.int64)

    def spread(self, most: int | None) -> NDArray[np.int64]:
        """Return up to `most` evenly spaced indices, which are the same on every call."""
        if most is None or most >= len(self):
            return np.arange(len(self))
        return np.arange(most) * len(self) // most

    def game_numbers(self, indices: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.searchsorted(self._ends, indices, side="right")

    def records(self, numbers: NDArray[np.intp]) -> Iterator[Record]:
        """Yield the records of the games with these numbers, which must be in rising order."""
        first = 0
        for table in _tables(*self._selection, COLUMNS):
            rows = numbers[(first <= numbers) & (numbers < first + len(table))] - first
            yield from (game.record for game in games_in(table.take(rows)))
            first += len(table)

    def take(self, indices: NDArray[np.int64]) -> Sample:
        games = self._games[self.game_numbers(indices)]
        turns = self.turns(indices)
        is_blacks_turn = (games["first"] == BLACK) == (turns % 2 == 0)
        signs = np.where(is_blacks_turn, np.float32(1), np.float32(-1))
        moves = self._actions[games["start"] + games["black"] + games["white"] + turns]
        if self._outcome_komi is not None:
            is_even = _is_even(games["komi"], games["black"] + games["white"], self._outcome_komi)
            games["black_outcome"][~is_even] = np.nan
        return Sample(
            games=self._replay(games, turns),
            moves=moves.astype(np.int64),
            outcomes=games["black_outcome"] * signs,
            owners=self._black_owners(games) * signs[:, None] if self._has_owners else None,
            komis=(games["komi"] + games["black"] - games["white"]) * signs,
        )

    def samples(self, indices: NDArray[np.int64], label: str | None = None) -> Iterator[Sample]:
        """Yield these positions in small batches. With a `label`, show a progress bar."""
        with progress(label, len(indices)) if label else nullcontext(lambda _: None) as advance:
            for start in range(0, len(indices), _SAMPLE_SIZE):
                sample = self.take(indices[start : start + _SAMPLE_SIZE])
                yield sample
                advance(len(sample.games))

    def _replay(self, games: NDArray[Any], turns: NDArray[Any]) -> list[Game]:
        spans = np.stack([games["start"], games["black"], games["white"], turns, games["first"]], 1)
        return replay(self.size, self._actions, spans, np.ascontiguousarray(games["komi"]))

    def _black_owners(self, games: NDArray[Any]) -> NDArray[np.float32]:
        owners = np.full((len(games), self.size**2), np.nan, np.float32)
        if len(known := games[games["played_out"]]):
            owners[games["played_out"]] = black_owners(self._replay(known, known["moves"]))
        return owners


def _is_even(komis: NDArray[Any], setup_stones: NDArray[Any], komi: float) -> NDArray[np.bool_]:
    even: NDArray[np.bool_] = (abs(komis - komi) <= KOMI_TOLERANCE) & (setup_stones == 0)
    return even


def _tables(
    store: GameStore, split: Split | None, value_komi: float | None, columns: Sequence[str]
) -> Iterator[pa.Table]:
    """Yield these columns of the games that a dataset has."""
    for table in store.tables(columns, split):
        if value_komi is not None:
            black, white = (pc.list_value_length(table[f"{c}_setup"]) for c in ("black", "white"))
            keep = _is_even(table["komi"].to_numpy(), pc.add(black, white).to_numpy(), value_komi)
            table = table.filter(keep & table["black_outcome"].is_valid().to_numpy())
        yield table


def _chunks(store: GameStore, split: Split | None, value_komi: float | None) -> Chunks:
    start = positions = 0
    for table in _tables(store, split, value_komi, _COLUMNS):
        content = _flat_columns(table, store.size)
        content["games"]["start"] += start
        content["ends"] += positions
        yield content
        start += len(content["actions"])
        positions += len(content["turns"])


def _flat_columns(table: pa.Table, size: int) -> dict[str, NDArray[Any]]:
    """Return a table's games as flat arrays, keyed by the name of their cache file."""
    games = np.zeros(len(table), _GAME)
    for name in ("first", "komi", "black_outcome"):
        games[name] = table[name].to_numpy()
    games["played_out"] = table["played_out"].fill_null(False).to_numpy()
    black, white, moves, chosen = (
        flattened(table[name]) for name in ("black_setup", "white_setup", "actions", "train_on")
    )
    for name, (_, rows) in (("black", black), ("white", white), ("moves", moves)):
        games[name] = np.bincount(rows, minlength=len(table))
    lengths = games["moves"].astype(np.int64) + games["black"] + games["white"]
    games["start"] = lengths.cumsum() - lengths

    actions, rows = moves
    turns = np.arange(len(rows)) - (games["moves"].cumsum() - games["moves"])[rows]
    is_default = table["train_on"].is_null().to_numpy()[rows] & (actions != size * size)
    stones = turns[is_default], rows[is_default]
    counts = np.bincount(np.concatenate([chosen[1], stones[1]]), minlength=len(table))
    return {
        "actions": _by_row(black, white, moves),
        "turns": _by_row(chosen, stones),
        "ends": counts.cumsum(),
        "games": games,
    }


def flattened(column: pa.ChunkedArray) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return all the items in a column of lists, and the row number of each item."""
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    return pc.list_flatten(column).to_numpy(), np.repeat(np.arange(len(column)), lengths)


def _by_row(*columns: tuple[NDArray[Any], NDArray[Any]]) -> NDArray[Any]:
    """Merge the items of several flattened columns, ordered by row."""
    items, rows = map(np.concatenate, zip(*columns, strict=True))
    merged: NDArray[Any] = items[rows.argsort(kind="stable")]
    return merged
