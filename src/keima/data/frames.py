"""Random access to the positions of stored chess or shogi games, as the frames that planes show."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keima.data.cache import cached, mapped
from keima.data.samples import Sample
from keima.data.store import GameStore
from keima.games.chess_shogi import KINDS
from keima.games.chess_shogi.position import LEAD_WORTH
from keima.games.chess_shogi.records import replay
from keima.go import BLACK

_POSITION = np.dtype([("frame", "<i8"), ("turn", "<i4"), ("move", "<u2"), ("outcome", "<f4")])


class Frames:
    """Each game is replayed once, into a cache, since replaying them is slow."""

    def __init__(self, store: GameStore, cache: Path, history: int) -> None:
        folder = cached(cache / "frames", lambda draft: _write_cache(draft, store))
        self._positions = mapped(folder / "positions", _POSITION)
        length = KINDS[store.game].frame_length()
        self._frames = mapped(folder / "frames", np.uint8).reshape(-1, length)
        self._ages = np.arange(history)

    def __len__(self) -> int:
        return len(self._positions)

    def take(self, indices: NDArray[np.int64]) -> Sample[bytes]:
        rows = self._positions[indices]
        ages = np.minimum(self._ages, rows["turn"][:, None])
        frames = self._frames[rows["frame"][:, None] - ages] * (ages == self._ages)[..., None]
        moves = rows["move"].astype(np.int64)
        return Sample([each.tobytes() for each in frames], moves, rows["outcome"].copy())


def _write_cache(folder: Path, store: GameStore) -> None:
    with ExitStack() as stack:
        frames, positions = (
            stack.enter_context((folder / name).open("wb")) for name in ("frames", "positions")
        )
        written = 0
        for game in store:
            record, taught, rows = game.record, set(game.train_on or ()), []
            position = replay(record, 0)
            for turn, action in enumerate(record.actions):
                if turn in taught:
                    sign = 1 if position.to_move == BLACK else -1
                    rows.append((written + turn, turn, action, sign * (record.black_outcome or 0)))
                frames.write(position.frames(1))
                position.play(action)
            table = np.array(rows, _POSITION)
            if game.played_out and not position.ending():
                table["outcome"] *= LEAD_WORTH
            positions.write(table.tobytes())
            written += len(record.actions)
