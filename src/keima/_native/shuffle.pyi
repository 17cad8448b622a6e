"""A stateless shuffle: the n-th example drawn is a pure function of n and the seed.

Training therefore sees the same batches with any number of ranks, and wherever it is stopped and
resumed.
"""

import numpy as np
from numpy.typing import NDArray

def draw(
    counters: NDArray[np.int64], count: int, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Return the example, out of `count`, and the symmetry for each draw number in `counters`.

    Every `count` consecutive draws form an epoch, which takes each example once. Each epoch has a
    different order.
    """
