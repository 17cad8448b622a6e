"""Storing and reading the positions that a teacher model has labelled, for distillation.

Each position is stored as if it were a separate game: the moves that lead to it, and then the
teacher's best move. Positions from archives, games and search trees thus share one format.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from keima.data.cache import Chunks, cached_arrays
from keima.data.positions import PositionDataset, flattened
from keima.data.samples import Sample
from keima.data.store import GameStore, Split, StoredGame
from keima.go import BLACK, Game
from keima.go.record import Record

_MOST_TARGET_MOVES = 64
_LEAST_TARGET_SHARE = 1e-4
_COLUMNS = (
    *("komi", "target_actions", "target_shares"),
    *("root_values", "root_scores", "black_ownership"),
)


def labelled_position(
    game: Game,
    source: str,
    split: Split,
    policy: NDArray[np.float32],
    ownership: NDArray[np.float32],
    value: float,
    score: float,
) -> StoredGame:
    """Pack the current position of `game`, with a teacher model's predictions, as a game to store.

    The stored moves are those of `game`, and then the teacher's best move. `policy`, `ownership`,
    `value` and `score` are the predictions, all from the view of the side to move.
    """
    likeliest = np.argsort(-policy, kind="stable")[:_MOST_TARGET_MOVES]
    likeliest = likeliest[policy[likeliest] >= _LEAST_TARGET_SHARE]
    percent = np.rint(ownership * (100 if game.to_move == BLACK else -100)).astype(int)
    record = Record.of(game)
    actions = (*record.actions, int(likeliest[0]))
    return StoredGame(
        replace(record, actions=actions, result="", allows_suicide=True),
        source,
        split,
        train_on=(game.turn,),
        target_actions=(tuple(likeliest.tolist()),),
        target_shares=(tuple((policy[likeliest] / policy[likeliest].sum()).tolist()),),
        root_values=(value,),
        root_scores=(score,),
        black_ownership=tuple(percent.tolist()),
    )


class LabelDataset(PositionDataset):
    """The positions of one split, with a teacher model's predictions as their training labels.

    In a batch, each position's move is the teacher's best move, and not one that was played.
    """

    def __init__(self, store: GameStore, cache: Path, split: Split) -> None:
        super().__init__(store, cache, split)
        self._arguments = (store, cache, split)
        row = np.dtype(
            [
                *((name, "<f4") for name in ("komi", "value", "score")),
                ("actions", "<u2", _MOST_TARGET_MOVES),
                ("shares", "<f2", _MOST_TARGET_MOVES),
                ("black_percent", "i1", store.size**2),
            ]
        )
        chunks = _chunks(store, split, row)
        (self._labels,) = cached_arrays(cache / f"{split}-labels", {"labels": row}, chunks)

    def take(self, indices: NDArray[np.int64]) -> Sample:
        sample, labels = super().take(indices), self._labels[indices]
        signs = np.array([1 if game.to_move == BLACK else -1 for game in sample.games], np.float32)
        targets = np.zeros((len(labels), self.size**2 + 1), np.float32)
        rows, places = labels["shares"].nonzero()
        targets[rows, labels["actions"][rows, places]] = labels["shares"][rows, places]
        return replace(
            sample,
            targets=targets,
            outcomes=labels["value"].copy(),
            scores=labels["score"].copy(),
            owners=labels["black_percent"] * signs[:, None] / 100,
            komis=labels["komi"] * signs,
        )


def _chunks(store: GameStore, split: Split, row: np.dtype[Any]) -> Chunks:
    for table in store.tables(_COLUMNS, split):
        rows = np.zeros(len(table), row)
        rows["komi"] = table["komi"].to_numpy()
        for name in ("value", "score"):
            rows[name] = flattened(table[f"root_{name}s"])[0]
        percent = rows["black_percent"]
        percent[:] = flattened(table["black_ownership"])[0].reshape(percent.shape)
        for name in ("actions", "shares"):
            items, numbers = flattened(pc.list_flatten(table[f"target_{name}"]))
            places = np.arange(len(items)) - np.searchsorted(numbers, numbers)
            rows[name][numbers, places] = items
        yield {"labels": rows}
