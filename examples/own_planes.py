"""The paper's planes, and one more for each of the lines nearest the edge.

keima run runs/lines --set sl_policy.network.encoder=own_planes:WithLines
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keima.go import Game
from keima.go.planes import encode
from keima.plugins import Encoder


class WithLines(Encoder[Game]):
    def __init__(self, *, lines: int = 4) -> None:
        self.lines, self.planes = lines, 48 + lines

    def encode(self, states: Sequence[Game]) -> NDArray[np.uint8]:
        """[game, plane, row, column]. Keima applies the symmetries."""
        steps = np.arange(states[0].size)
        from_edge = np.minimum(steps, steps[::-1])
        lines = np.minimum.outer(from_edge, from_edge) == np.arange(self.lines)[:, None, None]
        return np.concatenate([encode(states), np.tile(lines, (len(states), 1, 1, 1))], axis=1)
