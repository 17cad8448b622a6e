"""Random access to the positions of a game store, through a flat, memory-mapped cache."""

from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock
from numpy.typing import NDArray

from keima._native.go import replay
from keima.base.files import staged
from keima.base.progress import progress
from keima.data.store import GameStore, Split
from keima.go import BLACK, Game

_GAME = np.dtype(
    [
        ("start", "<i8"),  # in `actions`: Black's setup stones, then White's, then the moves
        ("black", "<i2"),
        ("white", "<i2"),
        ("first", "i1"),
        ("komi", "<f4"),
        ("black_outcome", "<f4"),
    ]
)
_FILES: dict[str, Any] = {"actions": "<u2", "turns": "<u2", "ends": "<i8", "games": _GAME}
_COLUMNS = ("komi", "black_setup", "white_setup", "first", "actions", "train_on", "black_outcome")
_KOMI_TOLERANCE = 1.0
_SAMPLE_SIZE = 256


@dataclass(frozen=True)
class Sample:
    games: list[Game]
    moves: NDArray[np.int64]
    """What was played next."""
    outcomes: NDArray[np.float32]
    """For the side to move; NaN if unknown."""


class Positions:
    """The training positions of one split, or of all games, numbered from 0.

    With `value_komi`, only games that can teach a value network of that komi count: those with a
    result, no setup stones, and a komi within a point of it.
    """

    def __init__(
        self,
        store: GameStore,
        cache: Path,
        split: Split | None = None,
        value_komi: float | None = None,
    ) -> None:
        self.size = store.size
        self._arguments = (store, cache, split, value_komi)
        folder = cache / f"{split or 'all'}-{'moves' if value_komi is None else value_komi}"
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            if not folder.exists():
                with staged(folder) as draft:
                    _write_cache(draft, _selected(store, split, value_komi), store.size)
        self._actions, self._turns, self._ends, self._games = (
            _map(folder / name, dtype) for name, dtype in _FILES.items()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A loader process maps the files itself, and is sent no copy of them."""
        return Positions, self._arguments

    def __len__(self) -> int:
        return len(self._turns)

    def turns(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """How many moves had been played in each position."""
        return self._turns[indices].astype(np.int64)

    def spread(self, most: int | None) -> NDArray[np.int64]:
        """At most so many indices, from all over the split; always the same ones."""
        if most is None or most >= len(self):
            return np.arange(len(self))
        return np.arange(most) * len(self) // most

    def take(self, indices: NDArray[np.int64]) -> Sample:
        games = self._games[np.searchsorted(self._ends, indices, side="right")]
        turns = self.turns(indices)
        spans = np.stack([games["start"], games["black"], games["white"], turns, games["first"]], 1)
        black_to_move = (games["first"] == BLACK) == (turns % 2 == 0)
        return Sample(
            games=replay(self.size, self._actions, spans, np.ascontiguousarray(games["komi"])),
            moves=self._actions[spans[:, :4].sum(axis=1)].astype(np.int64),
            outcomes=np.where(black_to_move, games["black_outcome"], -games["black_outcome"]),
        )

    def samples(self, indices: NDArray[np.int64], label: str | None = None) -> Iterator[Sample]:
        """The positions, a few at a time. With a label, a progress bar follows them."""
        with progress(label, len(indices)) if label else nullcontext(lambda _: None) as advance:
            for start in range(0, len(indices), _SAMPLE_SIZE):
                sample = self.take(indices[start : start + _SAMPLE_SIZE])
                yield sample
                advance(len(sample.games))


def _map(path: Path, dtype: Any) -> NDArray[Any]:
    if path.stat().st_size == 0:
        return np.empty(0, dtype)
    return np.asarray(np.memmap(path, dtype, "r"))


def _selected(
    store: GameStore, split: Split | None, value_komi: float | None
) -> Iterator[pa.Table]:
    for table in store.tables(["split", *_COLUMNS]):
        keep = np.ones(len(table), bool)
        if split:
            keep &= pc.equal(table["split"], split).to_numpy()
        if value_komi is not None:
            keep &= table["black_outcome"].is_valid().to_numpy()
            keep &= abs(table["komi"].to_numpy() - value_komi) <= _KOMI_TOLERANCE
            for column in ("black_setup", "white_setup"):
                keep &= pc.list_value_length(table[column]).to_numpy() == 0
        yield table.filter(keep)


def _write_cache(folder: Path, tables: Iterator[pa.Table], size: int) -> None:
    folder.mkdir()
    start = positions = 0
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / name).open("wb")) for name in _FILES}
        for table in tables:
            for row in zip(*(table[name].to_numpy() for name in _COLUMNS), strict=True):
                komi, black, white, first, moves, turns, black_outcome = row
                if turns is None:
                    turns = np.flatnonzero(moves != size * size)
                positions += len(turns)
                content = {
                    "actions": np.concatenate([black, white, moves]),
                    "turns": turns,
                    "ends": positions,
                    "games": (start, len(black), len(white), first, komi, black_outcome),
                }
                for name, dtype in _FILES.items():
                    files[name].write(np.asarray(content[name], dtype).tobytes())
                start += len(black) + len(white) + len(moves)
