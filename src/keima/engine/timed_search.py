"""Zero's search, for an engine of any game."""

import time
from collections.abc import Sequence
from typing import Generic

import numpy as np

from keima.engine.settings import EngineSettings
from keima.search.evaluator import S
from keima.search.settings import ZeroSearchSettings
from keima.search.zero import Judge, ZeroSearch, run_batched


class TimedSearch(Generic[S]):
    """The search of self-play, with PUCT, behind the interface of the threaded one."""

    def __init__(
        self, root: S, judge: Judge[S], settings: EngineSettings, rng: np.random.Generator
    ) -> None:
        shared = settings.model_dump(include={"exploration", "virtual_loss", "leaves_per_batch"})
        self._search = ZeroSearch(root, ZeroSearchSettings(untried_value="parent", **shared), rng)
        self._judge, self._settings, self._tree = judge, settings, self._search.tree

    @property
    def root(self) -> S:
        return self._search.root

    @property
    def visits(self) -> int:
        return self._tree.visits(0)

    def advance(self, action: int) -> None:
        self._search.advance(action)

    def run(
        self,
        simulations: int,
        seconds: float,
        threads: int = 1,
        devices: Sequence[object] = (),
        seed: int = 0,
    ) -> None:
        """A full tree is searched no further."""
        deadline, batch = time.monotonic() + seconds, self._settings.leaves_per_batch
        run_batched([self._search.prepare()], self._judge)
        for done in range(0, simulations, batch):
            if time.monotonic() >= deadline or self._tree.memory >= self._settings.memory_mb << 20:
                break
            run_batched([self._search.deepen(min(batch, simulations - done))], self._judge)

    def root_value(self) -> float:
        return self._tree.root_value()

    def root_moves(self) -> list[tuple[int, float, int, float, list[int]]]:
        actions, priors, visits, values = (array.tolist() for array in self._tree.root_moves())
        return list(zip(actions, priors, visits, values, self._tree.best_lines(), strict=True))
