"""Random access to the training positions of games other than Go, such as chess.

Each position is cached as a *frame*: the bytes from which a network's input planes are built.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keima.data.cache import Chunks, cached_arrays
from keima.data.samples import Sample
from keima.data.store import GameStore
from keima.games.spec import ADJUDICATED, Encoder, GameSpec
from keima.go import BLACK

_POSITION = np.dtype([("frame", "<i8"), ("turn", "<i4"), ("move", "<u2"), ("outcome", "<f4")])
_FILES = {"frames": np.uint8, "positions": _POSITION}


class FrameDataset:
    """The training positions of stored games other than Go, such as chess.

    Replaying these games is slow, so each is replayed only once. Each of its positions is then
    cached as a *frame*: the bytes from which a network's input planes are built.
    """

    def __init__(
        self, store: GameStore, cache: Path, spec: GameSpec[Any], encoder: Encoder[Any]
    ) -> None:
        chunks = _chunks(store, spec, encoder)
        frames, self._positions = cached_arrays(cache / "frames", _FILES, chunks)
        self._frames = frames.reshape(-1, len(encoder.frame(spec.new_state(store.size, 0))))
        self._ages = np.arange(encoder.history)

    def __len__(self) -> int:
        return len(self._positions)

    def take(self, indices: NDArray[np.int64]) -> Sample[bytes]:
        rows = self._positions[indices]
        ages = np.minimum(self._ages, rows["turn"][:, None])
        frames = self._frames[rows["frame"][:, None] - ages] * (ages == self._ages)[..., None]
        moves = rows["move"].astype(np.int64)
        return Sample([each.tobytes() for each in frames], moves, rows["outcome"].copy())


def _chunks(store: GameStore, spec: GameSpec[Any], encoder: Encoder[Any]) -> Chunks:
    written = 0
    for game in store:
        record, trained_on, rows = game.record, set(game.train_on or ()), []
        state = spec.replay(record, 0)
        for turn, action in enumerate(record.actions):
            if turn in trained_on:
                sign = 1 if state.to_move == BLACK else -1
                rows.append((written + turn, turn, action, sign * (record.black_outcome or 0)))
            yield {"frames": np.frombuffer(encoder.frame(state), np.uint8)}
            state.play(action)
        table = np.array(rows, _POSITION)
        if spec.ending(record) == "move_cap":
            table["outcome"] *= ADJUDICATED
        yield {"positions": table}
        written += len(record.actions)
