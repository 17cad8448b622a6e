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
    """Play rollouts from a position, and return the final owners as [rollout, point].

    An entry is +1 where Black owns the point, and -1 where White does. With `alternate`, the
    colours take turns to make a rollout's first move.
    """

class ThreadedSearch:
    """The paper's asynchronous search, with threads on one tree.

    See src/native/engine/search.hpp.
    """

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
        """Run `simulations` simulations, or fewer if `seconds` run out first.

        Each of `devices` is a function that evaluates a batch. It takes a flag that is true for the
        value network, the games and their seeds, and returns flat arrays of logits, values and
        scores.
        """

    @property
    def tree(self) -> Tree: ...
