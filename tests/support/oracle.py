"""What the core is checked against: the bundle's NumPy encoder, applied to Keima's records."""

from keima.models.standalone.encoder import Board, legal, replay
from keima.models.standalone.encoder import feature_planes as planes

__all__ = ["Board", "history", "legal", "planes", "turned"]


def history(record, moves=None):
    """The board before the first move, and after each."""
    start = Board.set_up(record.size, record.black_setup, record.white_setup, record.first)
    return replay(start, record.actions[:moves])


def turned(array, symmetry):
    """Of the last two axes."""
    array = array[..., ::-1, :] if symmetry & 1 else array
    array = array[..., ::-1] if symmetry & 2 else array
    return array.swapaxes(-1, -2) if symmetry & 4 else array
