"""The Evaluator interface, which maps a batch of states to policy, value, ownership and score."""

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
    """An evaluator's outputs for a batch of states, from the view of the side to move in each.

    An output that the evaluator does not provide is an empty array.
    """

    policy: Floats = field(default_factory=_empty)
    """The policy's logits, as [state, action]. A logit of -inf rules the action out.

    The Go policies of AlphaGo (2016) have no logit for pass.
    """
    value: Floats = field(default_factory=_empty)
    """The expected outcome, as [state], from -1 to 1."""
    ownership: Floats = field(default_factory=_empty)
    """The expected ownership of each point, as [state, point], from -1 to 1."""
    score: Floats = field(default_factory=_empty)
    """The expected lead in points after komi, as [state]."""
    deviation: Floats = field(default_factory=_empty)
    """The standard deviation of the final score, as [state]."""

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
        """Evaluate a batch of states.

        `seeds` has a seed for each state. It determines every random choice in that state's
        evaluation, such as how the board is rotated, or the moves of a rollout.
        """


class Backend(Protocol):
    """A callable that runs a network's inference on encoded planes."""

    def __call__(self, planes: NDArray[Any], /) -> dict[str, Floats]:
        """Run the network on a batch of planes, and return its outputs by name.

        The names, such as "policy" and "value", are the same as in `Network.outputs`.
        """
