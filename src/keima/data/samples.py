"""Batches of positions with their training labels, for any game."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from keima.go import Game

Seen = TypeVar("Seen", default=Game)


@dataclass(frozen=True)
class Sample(Generic[Seen]):
    """A batch of positions with their training labels. Each array has one row for each position."""

    games: list[Seen]
    """The positions. For Go each is a `Game`, and for other games it is encoded as bytes."""
    moves: NDArray[np.int64]
    """The move that was played next in each position."""
    outcomes: NDArray[np.float32]
    """The game's result for the side to move, from -1 (a loss) to 1 (a win), or NaN if unknown."""
    owners: NDArray[np.float32] | None = None
    """The final owner of each point, as [game, point].

    An entry is +1 for the side to move, -1 for the opponent, and NaN if the owner is unknown.
    """
    targets: NDArray[np.float32] | None = None
    """The move probabilities that a search found, which the policy learns, as [position, action].

    In games whose policy loss leaves out illegal moves, such as chess, those moves are NaN.
    """
    komis: NDArray[np.float32] | None = None
    """The lead in area that the side to move must exceed to win each game.

    In an even game with komi 7.5, it is 7.5 if Black is to move, and -7.5 if White is.
    """
    rank_gaps: NDArray[np.float32] | None = None
    """How many ranks stronger the player to move is than the opponent. It is negative if weaker."""
    move_weights: NDArray[np.float32] | None = None
    """The weight of each position in the policy loss."""
    next_signs: NDArray[np.float32] | None = None
    """For each position, whether the next one in the batch comes later in the same game.

    An entry is 0 if it does not. Otherwise the entry is +1 if the same side is to move in both
    positions, and -1 if not.
    """
    scores: NDArray[np.float32] | None = None
    """The final lead in points, after komi, that a teacher model expects for the side to move."""
    counted_scores: NDArray[np.float32] | None = None
    """The side to move's lead in the game's recorded result, or NaN if it was not counted."""

    @classmethod
    def join(cls, samples: Sequence[Self]) -> Self:
        columns = ([getattr(sample, each.name) for sample in samples] for each in fields(cls)[1:])
        arrays: list[Any] = [None if c[0] is None else np.concatenate(c) for c in columns]
        return cls([game for sample in samples for game in sample.games], *arrays)

    def rows(self, order: NDArray[np.intp]) -> Self:
        columns = (getattr(self, each.name) for each in fields(self)[1:])
        arrays: list[Any] = [None if column is None else column[order] for column in columns]
        return type(self)([self.games[row] for row in order], *arrays)


class Examples(Protocol):
    """A dataset of positions that batches can be drawn from."""

    def __len__(self) -> int: ...

    def take(self, indices: NDArray[np.int64]) -> Sample[Any]: ...
