"""Seeded openings, so that games between deterministic players differ."""

from collections.abc import Callable
from functools import partial

import numpy as np

from keima.base.errors import KeimaError
from keima.base.seeds import stream
from keima.go import Game
from keima.go.symmetry import canonical

Opening = tuple[int, ...]

_TRIES = 50


def make_openings(count: int, moves: int, size: int, seed: int) -> list[Opening]:
    """Random stones away from the edge. No two openings are alike while the board has room.

    SearchCoroutine for more openings leaves the first ones as they were.
    """
    margin = 2 if size >= 9 else 1
    inner = np.arange(size * size).reshape(size, size)[margin:-margin, margin:-margin].ravel()
    if moves > len(inner) // 2:
        raise KeimaError(f"An opening on {size}x{size} has at most {len(inner) // 2} moves.")
    draw = partial(_draw, inner.tolist(), moves, size)
    return distinct_openings(count, seed, draw, lambda opening: canonical(opening, size))


def distinct_openings(
    count: int,
    seed: int,
    draw: Callable[[np.random.Generator], Opening],
    likeness: Callable[[Opening], Opening],
) -> list[Opening]:
    rng = stream(seed, "openings")
    openings, seen = [], set()
    for _ in range(count):
        for _ in range(_TRIES):
            if likeness(opening := draw(rng)) not in seen:
                break
        seen.add(likeness(opening))
        openings.append(opening)
    return openings


def _draw(points: list[int], moves: int, size: int, rng: np.random.Generator) -> Opening:
    game = Game(size)
    for point in rng.permutation(points).tolist():
        if game.turn < moves and game.is_legal(point):
            game.play(point)
    return tuple(game.actions)
