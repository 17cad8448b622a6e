"""Random access to the positions of stored Go games, through memory-mapped arrays of moves."""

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
    """The positions of the stored Go games of one split, or of all splits, numbered from 0.

    A game suits a value network for some komi if it has a result, no handicap or other setup
    stones, and a komi within a point of that komi. With `value_komi`, the dataset has only the
    games that suit that komi. With `outcome_komi`, it has all games, but the outcome is NaN in
    those that do not suit it. With `owners`, batches include the final owner of each point.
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
        """Pickle only the constructor's arguments, and not the arrays.

        A data loader's process then memory-maps the same cache files, instead of getting a copy.
        """
        return type(self), self._arguments

    def __len__(self) -> int:
        return len(self._turns)

    def turns(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the number of moves that had been played in each position."""
        return self._turns[indices].astype(np.int64)

    def spread(self, most: int | None) -> NDArray[np.int64]:
        """Return the indices of `most` evenly spaced positions, which are the same on every call.

        If `most` is None, or the dataset has no more positions than that, all indices are returned.
        """
        if most is None or most >= len(self):
            return np.arange(len(self))
        return np.arange(most) * len(self) // most

    def game_numbers(self, indices: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.searchsorted(self._ends, indices, side="right")

    def records(self, numbers: NDArray[np.intp]) -> Iterator[Record]:
        """Yield the records of the games with these `numbers`, which must be in rising order.

        The dataset's games are numbered from 0, and `game_numbers` gives the game of a position.
        """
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
    """Yield these columns of the games in `split`, as one table for each of the store's files.

    With `value_komi`, only games with a result, no setup stones and about that komi are kept.
    """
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
    """Convert a table of games to the four arrays of a dataset's cache, keyed by their names.

    `actions` has every game's setup stones and moves, end to end. `turns` has the number of moves
    before each training position. `ends` has the index in `turns` at which each game's positions
    end, and `games` has a row of details, such as the komi, for each game.
    """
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
    """Flatten a column of lists into two arrays: all the items, and the row that each came from."""
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    return pc.list_flatten(column).to_numpy(), np.repeat(np.arange(len(column)), lengths)


def _by_row(*columns: tuple[NDArray[Any], NDArray[Any]]) -> NDArray[Any]:
    """Merge several (items, row numbers) pairs into one array of items, sorted by row number.

    Within a row, the items of the first pair come first, then those of the second, and so on.
    """
    items, rows = map(np.concatenate, zip(*columns, strict=True))
    merged: NDArray[Any] = items[rows.argsort(kind="stable")]
    return merged
