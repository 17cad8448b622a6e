"""Hashes of a game's moves, by which copies of it are recognised under other names."""

import hashlib

import numpy as np

from keima.go.record import Record
from keima.go.symmetry import action_images


def identity(game: Record) -> bytes:
    """Return a hash of a game's starting position and moves, which is used to find duplicates."""
    content = np.array(_header(game) + game.black_setup + game.white_setup + game.actions, "<u2")
    return hashlib.blake2b(content.tobytes(), digest_size=16).digest()


def symmetric_identity(game: Record, moves: int | None = None) -> str:
    """Return a hash of a game that is the same for all its rotations and reflections.

    With `moves`, the hash covers only that many of the first moves.
    """
    points = np.array(game.black_setup + game.white_setup + game.actions[:moves], np.intp)
    images = action_images(game.size).take(points, axis=1).astype("<u2")
    black, white = len(game.black_setup), len(game.white_setup)
    # The order in which setup stones are listed means nothing.
    images[:, :black].sort()
    images[:, black : black + white].sort()
    content = np.array(_header(game), "<u2").tobytes() + min(row.tobytes() for row in images)
    return hashlib.blake2b(content, digest_size=8).hexdigest()


def _header(game: Record) -> tuple[int, ...]:
    return game.size, game.first, len(game.black_setup), len(game.white_setup)
