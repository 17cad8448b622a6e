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
    """A search tree, which holds statistics and no positions. See src/native/search/tree.hpp.

    Nodes are identified by number, and the root is 0.
    """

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
        """Select a leaf below each of these root moves. Return the leaves and the paths to them.

        A move is an index into `root_moves`, or -1 to let the tree choose.
        """

    def expand_and_backup(
        self,
        leaves: Sequence[int],
        logits: NDArray[np.float32],
        values: NDArray[np.float32],
        scores: NDArray[np.float32],
    ) -> None:
        """Expand each leaf with the softmax of its logits, and back up its value and score.

        An action whose logit is -inf gets no child. `scores` may be empty.
        """

    def advance(self, action: int) -> None: ...
    def expand(
        self, node: int, actions: NDArray[np.int32], priors: NDArray[np.float32]
    ) -> None: ...
    def backup(self, node: int, value: float, channel: Channel, score: float = 0) -> None: ...
    def release(self, leaves: Sequence[int]) -> None: ...
    def reserve(self, memory: int) -> None:
        """Reserve `memory` bytes for nodes, so that the tree can grow without copying them."""

    def cancel(self, leaves: Sequence[int]) -> None: ...
    def select_leaves(self, count: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Select `count` leaves, and return them with their rows of `node_counts`.

        Each row is read just after its leaf was selected.
        """

    def paths(self, leaves: NDArray[np.int32]) -> NDArray[np.int16]:
        """Return the actions from the root to each leaf, in one array with -1 after each path."""

    def expand_many(
        self, leaves: NDArray[np.int32], actions: NDArray[np.int32], priors: NDArray[np.float32]
    ) -> None:
        """Expand each leaf with its row of actions and priors. A row ends at its first 0 prior."""

    def backup_many(
        self,
        leaves: NDArray[np.int32],
        values: NDArray[np.float32],
        scores: NDArray[np.float32],
        channel: Channel,
    ) -> None: ...
    def node_counts(self) -> NDArray[np.int32]:
        """Return a table of counts with a row for each node.

        The columns are the node's parent, its visits, its simulations in flight, and the numbers of
        network values and of rollouts that were backed up through it.
        """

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
        """Return the most visited line of play that starts with each of the root's moves."""

    def root_value(self) -> float: ...
    def root_scores(self) -> NDArray[np.float32]: ...
    def root_moves(
        self,
    ) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.int32], NDArray[np.float32]]:
        """Return the root moves' actions, priors, visits and values (NaN for unvisited moves)."""

class SequentialHalving:
    """Gumbel search's sequential halving of the root's moves. See src/native/search/gumbel.hpp."""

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
