"""Seeded openings for chess and shogi."""

from keima.arena.openings import Opening, distinct_openings
from keima.games.chess_shogi import Position
from keima.games.chess_shogi.starts import random_line


def piece_openings(count: int, moves: int, kind: type[Position], seed: int) -> list[Opening]:
    return distinct_openings(
        count, seed, lambda rng: random_line(kind(), moves, rng).actions, tuple
    )
