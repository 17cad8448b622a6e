"""Seeded starts, so that games differ."""

import numpy as np

from keima.base.errors import KeimaError
from keima.games.chess_shogi.position import MOVE_CAP, Position

_TRIES = 50
_MOST_SCATTERING_MOVES = 30


def random_line(start: Position, moves: int, rng: np.random.Generator) -> Position:
    """The position after so many random moves, none of which ends the game."""
    for _ in range(_TRIES):
        position = start.after([])
        while position.turn < moves and not position.is_over:
            position.play(random_action(position, rng))
        if not position.is_over:
            return position
    raise KeimaError(f"No game of {start.name} lasts {moves} random moves. Ask for fewer.")


def random_action(position: Position, rng: np.random.Generator) -> int:
    actions = position.legal_actions
    return actions[rng.integers(len(actions))]


def few_pieces(kind: type[Position], rng: np.random.Generator) -> str:
    """A FEN: each side keeps a random share of its pieces, which random moves then scatter.

    Its move number is random too, so that a network which learns from short games knows long ones.
    """
    while True:
        shares = rng.uniform(0, 0.6, 2)
        board = [
            piece if piece in ("K", "k") or rng.random() < shares[int(piece.isupper())] else ""
            for piece in kind().board()
        ]
        position = kind(kind.arranged(board, int(rng.integers(MOVE_CAP))))
        for _ in range(rng.integers(_MOST_SCATTERING_MOVES)):
            if not position.is_over:
                position.play(random_action(position, rng))
        if not position.is_over:
            return position.fen()
