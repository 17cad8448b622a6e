"""Positions with what there is to learn from them, for any game."""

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
    games: list[Seen]
    """Or, for games other than Go, their frames."""
    moves: NDArray[np.int64]
    """What was played next."""
    outcomes: NDArray[np.float32]
    """For the side to move; NaN if unknown."""
    owners: NDArray[np.float32] | None = None
    """[game, point]: +1 if the side to move had it in the end, -1 if not, NaN if unknown."""
    targets: NDArray[np.float32] | None = None
    """[game, action]: the policy that a search found. NaN where illegal moves are masked."""
    komis: NDArray[np.float32] | None = None
    """The lead in area that the side to move must exceed to win."""
    rank_gaps: NDArray[np.float32] | None = None
    """The rank of the player to move, minus the opponent's."""
    move_weights: NDArray[np.float32] | None = None
    """In the policy's loss."""
    next_signs: NDArray[np.float32] | None = None
    """0, unless the next row is later in the same game. Then +1 if the same side moves, else -1."""
    scores: NDArray[np.float32] | None = None
    """The lead after komi that a teacher expects for the side to move."""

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
    """Positions to draw batches from."""

    def __len__(self) -> int: ...

    def take(self, indices: NDArray[np.int64]) -> Sample[Any]: ...
