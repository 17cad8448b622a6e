"""Chess and shogi. Only `library.py` needs OpenSpiel, and only once a position is made."""
