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
    """The positions: Games for Go, and the encoder's frames for other games."""
    moves: NDArray[np.int64]
    """The move that was played next in each position."""
    outcomes: NDArray[np.float32]
    """The game's outcome for the side to move, or NaN if it is unknown."""
    owners: NDArray[np.float32] | None = None
    """The final owner of each point, as [game, point].

    An entry is +1 for the side to move, -1 for the opponent, and NaN if the owner is unknown.
    """
    targets: NDArray[np.float32] | None = None
    """The policy that a search found, as [game, action]. Masked illegal moves are NaN."""
    komis: NDArray[np.float32] | None = None
    """The lead in area that the side to move must exceed to win."""
    rank_gaps: NDArray[np.float32] | None = None
    """The rank of the player to move, minus the opponent's."""
    move_weights: NDArray[np.float32] | None = None
    """The weight of each position in the policy loss."""
    next_signs: NDArray[np.float32] | None = None
    """How each row relates to the next one.

    An entry is 0 unless the next row is a later position of the same game. Then it is +1 if the
    same side is to move in both, and -1 if not.
    """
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
    """A dataset of positions that batches can be drawn from."""

    def __len__(self) -> int: ...

    def take(self, indices: NDArray[np.int64]) -> Sample[Any]: ...
