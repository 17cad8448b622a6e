"""What the search needs of a game, and of whatever judges its positions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray


class State(Protocol):
    """A position of a game in which two players move in turn."""

    @property
    def is_over(self) -> bool: ...

    def outcome(self) -> float:
        """The result of a finished game, for the side that would move next."""

    def after(self, actions: Sequence[int], /) -> Self:
        """A new state, with these moves played."""


S = TypeVar("S", bound=State)

Priors = tuple[NDArray[np.int32], NDArray[np.float32]]
"""The actions worth searching in one position, and their probabilities."""


@dataclass(frozen=True)
class Evaluator(Generic[S]):
    """Batched functions of unfinished states. With both `values` and `rollouts`, they are mixed."""

    priors: Callable[[Sequence[S]], Sequence[Priors]]
    values: Callable[[Sequence[S]], NDArray[np.float32]] | None = None
    rollouts: Callable[[Sequence[S], NDArray[np.uint64]], NDArray[np.float32]] | None = None
    """Takes a seed for each state."""
