"""The game of Go: rules, coordinates, symmetries, feature planes and records."""

from keima._native.go import Game, legal_moves, losing_ladder_moves, sensible_moves

EMPTY, BLACK, WHITE = 0, 1, 2
MIN_SIZE, MAX_SIZE = 5, 19
KOMI_TOLERANCE = 1.0
"""How many points a game's komi may differ from the komi that a value network is trained for.

Beyond this, a game's result is not used to train the network. In play, a search replaces a value
network that is separate from the policy with rollouts.
"""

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
