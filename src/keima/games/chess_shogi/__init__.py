"""Chess and shogi, the games of pieces: rules, planes, actions and records.

Only `library.py` needs OpenSpiel, and only once a position is made.
"""

from keima.games.chess_shogi.chess import Chess
from keima.games.chess_shogi.position import Position
from keima.games.chess_shogi.shogi import Shogi

KINDS: dict[str, type[Position]] = {"chess": Chess, "shogi": Shogi}

__all__ = ["KINDS", "Chess", "Position", "Shogi"]
