"""Chess and shogi. Only `library.py` imports OpenSpiel, and only when a position is created."""
