"""The game of Go: rules, coordinates, symmetries, feature planes and records."""

from keima._native.go import Game, legal_moves, losing_ladder_moves, sensible_moves

EMPTY, BLACK, WHITE = 0, 1, 2
MIN_SIZE, MAX_SIZE = 5, 19
KOMI_TOLERANCE = 1.0
"""The most that a game's komi may differ from a value network's, in training and in play."""

__all__ = [
    "BLACK",
    "EMPTY",
    "KOMI_TOLERANCE",
    "MAX_SIZE",
    "MIN_SIZE",
    "WHITE",
    "Game",
    "legal_moves",
    "losing_ladder_moves",
    "sensible_moves",
]
