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
        """Start a simulation through each of these root moves, by walking down to a leaf.

        Each of `moves` is an index into the arrays of `root_moves`, or -1 to let the tree choose.
        Return the node number of each leaf, and the actions that lead from the root to each leaf.
        """

    def expand_and_backup(
        self,
        leaves: Sequence[int],
        logits: NDArray[np.float32],
        values: NDArray[np.float32],
        scores: NDArray[np.float32],
    ) -> None:
        """Give each leaf its children, and add its value and score to the nodes above it.

        Each array has a row for each leaf. The children's priors are the softmax of the leaf's
        logits, and an action whose logit is -inf gets no child. A score is the predicted lead in
        points, and `scores` may be empty.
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
        """Start `count` simulations, and return the leaves that they reach and a table of counts.

        The table has a row for each leaf, with the same five columns as `node_counts`. Each row is
        read just after its leaf was selected, before the next simulation starts.
        """

    def paths(self, leaves: NDArray[np.int32]) -> NDArray[np.int16]:
        """Return the actions from the root to each leaf, in one array with -1 after each path."""

    def expand_many(
        self, leaves: NDArray[np.int32], actions: NDArray[np.int32], priors: NDArray[np.float32]
    ) -> None:
        """Give each leaf its children, from its row of `actions` and its row of `priors`.

        Short rows are padded: the first prior of 0 in a row, and all after it, are ignored.
        """

    def backup_many(
        self,
        leaves: NDArray[np.int32],
        values: NDArray[np.float32],
        scores: NDArray[np.float32],
        channel: Channel,
    ) -> None: ...
    def node_counts(self) -> NDArray[np.int32]:
        """Return a table with a row for each node, and five columns.

        The columns are the number of the node's parent, its finished simulations, its unfinished
        simulations, and how many network values and how many rollouts were backed up through it.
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
        """Return the most visited sequence of actions that starts with each of the root's moves."""

    def root_value(self) -> float: ...
    def root_scores(self) -> NDArray[np.float32]: ...
    def root_moves(
        self,
    ) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.int32], NDArray[np.float32]]:
        """Return four arrays over the root's moves: actions, priors, visits and mean values.

        The value of a move that was never visited is NaN.
        """

class SequentialHalving:
    """The schedule by which Gumbel search (Danihelka et al., 2022) spends its simulations.

    It shares simulations equally among some of the root's moves, drops the worse half of them, and
    repeats. See src/native/search/gumbel.hpp.
    """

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
