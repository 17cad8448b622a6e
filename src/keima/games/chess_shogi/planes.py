"""AlphaZero's input planes: 119 for chess and 362 for shogi, as the side to move sees the board.

Each of the last few positions has planes for the pieces of the side to move, the opponent's pieces,
how often the position has occurred and, in shogi, both sides' pieces in hand. The last planes hold
the colour to move and the move count and, in chess, the castling rights and the fifty-move counter.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keima.games.chess_shogi.position import Position
from keima.games.chess_shogi.shogi import Shogi
from keima.games.spec import Encoder

# Counts are divided by these, to keep them near the other planes' range of 0 to 1.
_PER_HAND, _PER_MOVE_COUNT, _PER_QUIET_MOVES = 2, 256, 100


class PositionEncoder(Encoder[Position]):
    def __init__(self, kind: type[Position], planes: int | None = None, history: int = 1) -> None:
        self._kind, constant = kind, 2 if kind is Shogi else 7
        self.history = (planes - constant) // _per_step(kind) if planes else history
        self.planes = self.history * _per_step(kind) + constant

    def encode(self, states: Sequence[Position]) -> NDArray[np.float16]:
        return self.encode_frames([state.frames(self.history) for state in states])

    def frame(self, state: Position) -> bytes:
        return state.frames(1)

    def encode_frames(self, frames: Sequence[bytes]) -> NDArray[np.float16]:
        return encode(self._kind, frames)


def encode(kind: type[Position], frames: Sequence[bytes]) -> NDArray[np.float16]:
    """Convert a batch of positions to input planes, as [position, plane, row, column].

    Each of `frames` is one position and its recent history, in the bytes that `Position.frames`
    returns. The array is channels-last in memory.
    """
    count, area, pieces = len(frames), kind.size**2, len(kind.pieces)
    steps = np.frombuffer(b"".join(frames), np.uint8).reshape(count, -1, kind.frame_length())
    history, (repeats, colours, moves, quiet) = steps.shape[1], steps[..., -4:].transpose(2, 0, 1)
    is_second = colours[:, :1, None].astype(bool)
    boards = np.where(is_second, steps[..., kind.encoding.flipped], steps[..., :area])
    held = steps[..., area:-4]
    held = np.where(is_second, np.roll(held, len(kind.holdings), axis=2), held)

    each = [np.zeros((count, history, 2 * pieces)), repeats[..., None] > range(kind.most_repeats)]
    once = [colours[:, :1], moves[:, :1] / _PER_MOVE_COUNT]
    if kind is Shogi:
        each.append(held / _PER_HAND)
    else:
        once += [held[:, 0], quiet[:, :1] / _PER_QUIET_MOVES]
    everywhere = np.hstack([np.concatenate(each, axis=2).reshape(count, -1), *once])
    planes = np.repeat(everywhere.astype(np.float16)[:, None], area, axis=1)

    position, step, square = boards.nonzero()
    piece = (boards[position, step, square] - 1 + pieces * is_second[position, 0, 0]) % (2 * pieces)
    planes[position, square, step * _per_step(kind) + piece] = 1
    return planes.reshape(count, kind.size, kind.size, -1).transpose(0, 3, 1, 2)


def _per_step(kind: type[Position]) -> int:
    hands = 2 * len(kind.holdings) * (kind is Shogi)
    return 2 * len(kind.pieces) + kind.most_repeats + hands
