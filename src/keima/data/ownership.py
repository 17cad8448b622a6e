"""A dataset of positions from games that are labelled with who owns each point at the end."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keima.data.cache import Chunks, cached_arrays
from keima.data.positions import PositionDataset
from keima.data.samples import Sample
from keima.data.store import GameStore, Split
from keima.go import BLACK
from keima.go.scoring import counted_score
from keima.go.sgf_values import rank_strength

_WIDEST_GAP = 9


class OwnershipDataset(PositionDataset):
    """A dataset of positions from games that are labelled with who owns each point at the end.

    Its batches have those labels as `Sample.owners`. They also fill in the fields `rank_gaps`,
    `move_weights`, `next_signs` and `counted_scores`, which `Sample` describes.
    """

    def __init__(
        self, store: GameStore, cache: Path, split: Split | None, move_weight: float = 1
    ) -> None:
        super().__init__(store, cache, split, owners=True)
        self._arguments, self._move_weight = (store, cache, split, move_weight), move_weight
        row = np.dtype([("rank_gap", "i1"), ("is_known", "?"), ("percent", "i1", store.size**2)])
        chunks = _chunks(store, split)
        (self._labels,) = cached_arrays(cache / f"{split}-labels", {"labels": row}, chunks)
        scores = _counted_scores(store, split)
        (self._scores,) = cached_arrays(cache / f"{split}-scores", {"scores": "<f4"}, scores)

    def take(self, indices: NDArray[np.int64]) -> Sample:
        numbers = self.game_numbers(indices)
        sample, labels = super().take(indices), self._labels[numbers]
        is_continued = (np.diff(numbers, append=-1) == 0) & (np.diff(indices, append=0) > 0)
        signs = np.array([1 if game.to_move == BLACK else -1 for game in sample.games], np.float32)
        scales = np.where(labels["is_known"], signs / 100, np.float32(np.nan))
        return replace(
            sample,
            owners=labels["percent"] * scales[:, None],
            rank_gaps=labels["rank_gap"] * signs,
            move_weights=np.full_like(signs, self._move_weight),
            next_signs=is_continued * signs * np.roll(signs, -1),
            counted_scores=self._scores[numbers] * signs,
        )


def _chunks(store: GameStore, split: Split | None) -> Chunks:
    columns = ["black_ownership", "black_rank", "white_rank", "black_setup"]
    for table in store.tables(columns, split):
        for game in table.to_pylist():
            owners = game["black_ownership"]
            yield {"labels": [(_rank_gap(game), bool(owners), owners or 0)]}


def _counted_scores(store: GameStore, split: Split | None) -> Chunks:
    for table in store.tables(["result"], split):
        scores = [counted_score(result) for result in table["result"].to_pylist()]
        yield {"scores": np.array(scores, np.float32)}  # None becomes NaN


def _rank_gap(game: dict[str, Any]) -> int:
    """Return Black's rank minus White's, estimated from the handicap if a rank is missing."""
    if game["black_rank"] == game["white_rank"] != "":
        return 0
    black, white = rank_strength(game["black_rank"]), rank_strength(game["white_rank"])
    gap = -len(game["black_setup"]) if black is None or white is None else black - white
    return max(min(gap, _WIDEST_GAP), -_WIDEST_GAP)
