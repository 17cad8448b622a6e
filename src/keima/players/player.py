"""The player interface, and the loop that plays many games at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from keima.go import BLACK, Game


class Player(Protocol):
    def choose(self, games: Sequence[Game], rngs: Sequence[np.random.Generator]) -> Sequence[int]:
        """A legal action for each unfinished game, using no randomness but that game's own."""


Seat = Callable[[Game], Player]
"""Says who is to move in a game."""


def seats(black: Player, white: Player) -> Seat:
    return lambda game: black if game.to_move == BLACK else white


def play_out(
    games: Sequence[Game], seating: Sequence[Seat], rngs: Sequence[np.random.Generator]
) -> None:
    """Play the games to their ends, in place. Each player gets all its games in one batch."""
    running = list(range(len(games)))
    while running := [number for number in running if not games[number].is_over]:
        waiting: dict[Player, list[int]] = defaultdict(list)
        for number in running:
            waiting[seating[number](games[number])].append(number)
        # Serving only the longest queue lets the others grow: batches come out about twice as big.
        player, queue = max(waiting.items(), key=lambda entry: len(entry[1]))
        actions = player.choose([games[n] for n in queue], [rngs[n] for n in queue])
        for number, action in zip(queue, actions, strict=True):
            games[number].play(action)
