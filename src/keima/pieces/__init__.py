"""Chess and shogi, the games of pieces: rules, planes, actions and records.

Only `library.py` needs OpenSpiel, and only once a position is made.
"""

from keima.pieces.chess import Chess
from keima.pieces.position import Position
from keima.pieces.shogi import Shogi

KINDS: dict[str, type[Position]] = {"chess": Chess, "shogi": Shogi}

__all__ = ["KINDS", "Chess", "Position", "Shogi"]
