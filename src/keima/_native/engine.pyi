from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from keima._native.go import Game
from keima._native.rollout import LinearPolicy
from keima._native.search import Rule

def rollout_ownership(
    policy: LinearPolicy, game: Game, rollouts: int, seed: int, alternate: bool = False
) -> NDArray[np.int8]:
    """[rollout, point]: +1 where Black has it at the end, and -1 where White does.

    With `alternate`, the colours take turns to start.
    """

class Search:
    """See src/native/engine/search.hpp."""

    def __init__(
        self,
        policy: LinearPolicy,
        root: Game,
        *,
        rule: Rule,
        exploration: float,
        mixing: float,
        virtual_loss: int,
        memory: int,
        rollouts: bool,
        values: bool,
        priors: bool,
        expansion_threshold: int,
        prior_temperature: float,
        reply_share: float,
        batch: int,
        symmetries: int,
    ) -> None: ...
    def advance(self, action: int) -> None: ...
    def run(
        self,
        simulations: int,
        seconds: float,
        threads: int,
        devices: tuple[Callable[[bool, NDArray[np.uint8]], NDArray[np.float32]], ...],
        seed: int,
    ) -> None:
        """A device takes (is it for the value network?, [position, row, column, plane]).

        It returns the values or the logits, flattened.
        """

    def root_moves(self) -> list[tuple[int, float, int, float, list[int]]]:
        """Action, prior, visits, value and best line. An unvisited move's value is NaN."""

    def root_value(self) -> float: ...
    @property
    def visits(self) -> int: ...
    @property
    def memory(self) -> int:
        """The tree's bytes."""
