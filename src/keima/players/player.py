"""The player interface, and the loop that plays many games at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from typing_extensions import TypeVar

from keima.games.spec import State
from keima.go import BLACK, Game

G = TypeVar("G", bound=State, default=Game)
G_contra = TypeVar("G_contra", contravariant=True, default=Game)


class Player(Protocol[G_contra]):
    def choose(
        self, games: Sequence[G_contra], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        """Return a legal action for each of `games`, none of which is over.

        Any random choice for `games[i]` must use only the generator `rngs[i]`.
        """


Seat = Callable[[G], Player[G]]
"""A function that returns the player whose turn it is in a game."""


def seats(black: Player[G], white: Player[G]) -> Seat[G]:
    return lambda game: black if game.to_move == BLACK else white


def play_out(
    games: Sequence[G], seating: Sequence[Seat[G]], rngs: Sequence[np.random.Generator]
) -> None:
    """Play the games to their ends, in place.

    `seating[i]` returns the player whose turn it is in `games[i]`, and `rngs[i]` is that game's
    random generator. All the games that wait for one player are given to it in one batch.
    """
    running = list(range(len(games)))
    while running := [number for number in running if not games[number].is_over]:
        waiting: dict[Player[G], list[int]] = defaultdict(list)
        for number in running:
            waiting[seating[number](games[number])].append(number)
        # Serving only the longest queue lets the others grow: batches come out about twice as big.
        player, queue = max(waiting.items(), key=lambda entry: len(entry[1]))
        actions = player.choose([games[n] for n in queue], [rngs[n] for n in queue])
        for number, action in zip(queue, actions, strict=True):
            games[number].play(action)
