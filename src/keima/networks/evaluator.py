"""The Evaluator interface: a batch of states to a policy, a value, ownership and a score."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Seeds = NDArray[np.uint64]

_State = TypeVar("_State", contravariant=True)


def _empty() -> Floats:
    return np.empty(0, np.float32)


@dataclass(frozen=True, slots=True)
class NetOutput:
    """For the side to move in each state. An output that the evaluator lacks is empty."""

    policy: Floats = field(default_factory=_empty)
    """[state, action] logits; -inf rules an action out. The Go policies of 2016 have no pass."""
    value: Floats = field(default_factory=_empty)
    """[state], from -1 to 1."""
    ownership: Floats = field(default_factory=_empty)
    """[state, point], from -1 to 1."""
    score: Floats = field(default_factory=_empty)
    """[state]: the expected lead in points, after komi."""
    deviation: Floats = field(default_factory=_empty)
    """[state]: the standard deviation of the final score."""

    def __getitem__(self, rows: slice) -> "NetOutput":
        return NetOutput(
            self.policy[rows],
            self.value[rows],
            self.ownership[rows],
            self.score[rows],
            self.deviation[rows],
        )


class Evaluator(Protocol[_State]):
    """A network, rollouts, or anything else that evaluates unfinished states."""

    def __call__(self, states: Sequence[_State], seeds: Seeds | None = None, /) -> NetOutput:
        """Each state's seed decides all that is random, such as a symmetry or a rollout."""


class Backend(Protocol):
    """Runs a network's inference."""

    def __call__(self, planes: NDArray[Any], /) -> dict[str, Floats]:
        """The outputs by name, as in `Network.outputs`."""
