from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keima._native.go import Game
from keima._native.rollout import LinearPolicy
from keima._native.search import Tree

def rollout_ownership(
    policy: LinearPolicy, game: Game, rollouts: int, seed: int, alternate: bool = False
) -> NDArray[np.int8]:
    """[rollout, point]: +1 where Black has it at the end, and -1 where White does.

    With `alternate`, the colours take turns to start.
    """

class ThreadedSearch:
    """See src/native/engine/search.hpp."""

    def __init__(self, policy: LinearPolicy, root: Game, **settings: Any) -> None: ...
    def advance(self, action: int) -> None: ...
    def run(
        self,
        simulations: int,
        seconds: float,
        threads: int,
        devices: tuple[Callable[[bool, list[Game], NDArray[np.uint64]], Any], ...],
        seed: int,
    ) -> None:
        """A device maps (is it for the value?, games, seeds) to flat logits, values and scores."""

    @property
    def tree(self) -> Tree: ...
