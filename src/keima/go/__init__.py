"""The game of Go: rules, coordinates, symmetries, feature planes and records."""

from keima._native.go import Game, legal_moves, sensible_moves

EMPTY, BLACK, WHITE = 0, 1, 2
MIN_SIZE, MAX_SIZE = 5, 19

__all__ = [
    "BLACK",
    "EMPTY",
    "MAX_SIZE",
    "MIN_SIZE",
    "WHITE",
    "Game",
    "legal_moves",
    "sensible_moves",
]
