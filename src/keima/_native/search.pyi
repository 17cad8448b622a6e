import enum
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class Channel(enum.Enum):
    NETWORK = 0
    ROLLOUT = 1

class Rule(enum.Enum):
    PUCT = 0
    UCT = 1

class Tree:
    """See src/native/search/tree.hpp. Nodes are numbers, and the root is 0."""

    def __init__(
        self,
        rule: Rule,
        exploration: float,
        mixing: float,
        virtual_loss: int,
        exploration_base: float = 0,
        inherits_value: bool = True,
        score_weight: float = 0,
        untried_reduction: float = 0,
    ) -> None: ...
    def select_many(self, moves: Sequence[int]) -> tuple[list[int], list[list[int]]]:
        """A leaf below each root move, which is a place in `root_moves`, or -1 for any."""

    def expand_and_backup(
        self,
        leaves: Sequence[int],
        logits: NDArray[np.float32],
        values: NDArray[np.float32],
        scores: NDArray[np.float32],
    ) -> None:
        """An action whose logit is -inf gets no child. `scores` may be empty."""

    def advance(self, action: int) -> None: ...
    def expand(
        self, node: int, actions: NDArray[np.int32], priors: NDArray[np.float32]
    ) -> None: ...
    def backup(self, node: int, value: float, channel: Channel, score: float = 0) -> None: ...
    def release(self, leaves: Sequence[int]) -> None: ...
    def reserve(self, memory: int) -> None:
        """Bytes, so that growing copies no node."""

    def cancel(self, leaves: Sequence[int]) -> None: ...
    def select_leaves(self, count: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The leaves, and their rows of `node_counts` just after each was selected."""

    def paths(self, leaves: NDArray[np.int32]) -> NDArray[np.int16]:
        """The actions from the root to each leaf, with -1 after each."""

    def expand_many(
        self, leaves: NDArray[np.int32], actions: NDArray[np.int32], priors: NDArray[np.float32]
    ) -> None:
        """A leaf's row ends at its first prior of 0."""

    def backup_many(
        self,
        leaves: NDArray[np.int32],
        values: NDArray[np.float32],
        scores: NDArray[np.float32],
        channel: Channel,
    ) -> None: ...
    def node_counts(self) -> NDArray[np.int32]:
        """[node]: its parent, visits, simulations in flight, network's values and rollouts."""

    def claim(self, node: int) -> bool: ...
    def visits(self, node: int) -> int: ...
    @property
    def in_flight(self) -> int: ...
    @property
    def is_expanded(self) -> bool: ...
    @property
    def move_count(self) -> int: ...
    @property
    def memory(self) -> int: ...
    def best_lines(self) -> list[list[int]]:
        """For each of the root's moves."""

    def root_value(self) -> float: ...
    def root_scores(self) -> NDArray[np.float32]: ...
    def root_moves(
        self,
    ) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.int32], NDArray[np.float32]]:
        """Actions, priors, visits and values. An unvisited move's value is NaN."""

class SequentialHalving:
    """See src/native/search/gumbel.hpp."""

    def __init__(
        self,
        tree: Tree,
        noise: NDArray[np.float64],
        simulations: int,
        considered: int,
        value_scale: float,
    ) -> None: ...
    def next_round(self) -> list[int]: ...
    @property
    def best(self) -> int: ...
    def target(self) -> NDArray[np.float32]: ...
