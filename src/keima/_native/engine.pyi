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
    """Play rollouts from a position, and return who owns each point at the end of each rollout.

    The result has the shape [rollout, point]. An entry is +1 where Black owns the point, -1 where
    White does, and 0 where neither does. With `alternate`, Black moves first in every other
    rollout, and White in the rest.
    """

class ThreadedSearch:
    """The asynchronous tree search of AlphaGo (2016), in which several threads share one tree.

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

        Each of `devices` is a function that runs a network on a batch of positions. Its arguments
        are a flag (true for the value network, false for the policy network), the positions, and a
        random seed for each. It returns three flat arrays: logits, values and scores.
        """

    @property
    def tree(self) -> Tree: ...
