"""The replay buffer: positions of recent self-play games, with the search's move probabilities."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from keima.data.cache import Chunks, cached_arrays
from keima.data.frames import FrameDataset
from keima.data.positions import PositionDataset
from keima.data.samples import Examples, Sample
from keima.data.store import GameStore
from keima.games import find_game
from keima.games.spec import Encoder, GameSpec

_FILES = {"starts": "<i8", "actions": "<u2", "shares": "<f4"}


class ReplayBuffer:
    """One dataset of the positions in several sets of self-play games, all equally weighted."""

    def __init__(
        self,
        stores: Mapping[str, GameStore],
        cache: Path,
        owners: bool,
        encoder: Encoder[Any],
        spec: GameSpec[Any] | None = None,
    ) -> None:
        """Open the sets of self-play games in `stores` as one dataset.

        Each set is cached in the subfolder of `cache` that its key names, so a key must never be
        reused for different games. With `owners`, batches include each point's final owner.
        """
        game = spec or find_game(next((store.game for store in stores.values()), "go"))

        def examples(store: GameStore, folder: Path) -> Examples:
            if store.game == "go":  # the core replays Go so fast that no frames are cached
                return PositionDataset(store, folder, owners=owners)
            return FrameDataset(store, folder, game, encoder)

        # A loader process gets the spec itself, since it may not know the game by name.
        self._arguments = (stores, cache, owners, encoder, game)
        self._parts = [
            (examples(store, cache / name), _Targets(store, cache / name, game))
            for name, store in stores.items()
        ]
        self._starts = np.cumsum([0, *(len(positions) for positions, _ in self._parts)])

    def __reduce__(self) -> tuple[Any, ...]:
        return ReplayBuffer, self._arguments

    def __len__(self) -> int:
        return int(self._starts[-1])

    def take(self, indices: NDArray[np.int64]) -> Sample[Any]:
        homes, samples = np.searchsorted(self._starts, indices, side="right") - 1, []
        for home in np.unique(homes):
            own = indices[homes == home] - self._starts[home]
            positions, targets = self._parts[home]
            samples.append(replace(positions.take(own), targets=targets.take(own)))
        return Sample.join(samples).rows(homes.argsort(kind="stable").argsort())

    def close(self) -> None:
        """Release the memory-mapped files, each of which holds a file descriptor.

        The trainer keeps a reference to this buffer, so garbage collection would free them too
        late.
        """
        self._parts = []


class _Targets:
    def __init__(self, store: GameStore, cache: Path, spec: GameSpec[Any]) -> None:
        arrays = cached_arrays(cache / "targets", _FILES, _target_chunks(store))
        self._starts, self._actions, self._shares = arrays
        self._width = spec.action_count(store.size)
        self._unlisted = np.nan if spec.masks_illegal_moves else 0

    def take(self, indices: NDArray[np.int64]) -> NDArray[np.float32]:
        targets = np.full((len(indices), self._width), self._unlisted, np.float32)
        for row, start, end in zip(targets, *self._starts[[indices, indices + 1]], strict=True):
            row[self._actions[start:end]] = self._shares[start:end]
        return targets


def _target_chunks(store: GameStore) -> Chunks:
    yield {"starts": [0]}
    written = 0
    for table in store.tables(["target_actions", "target_shares"]):
        actions, shares = (pc.list_flatten(column) for column in table.columns)
        lengths = pc.list_value_length(actions).to_numpy()
        yield {"starts": written + lengths.cumsum(dtype=np.int64)}
        yield {"actions": pc.list_flatten(actions), "shares": pc.list_flatten(shares)}
        written += int(lengths.sum())
