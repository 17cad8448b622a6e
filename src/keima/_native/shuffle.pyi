"""A shuffle with no state: the n-th example drawn is a pure function of n and the seed.

That is what lets any number of ranks, stopped and resumed anywhere, see the same batches.
"""

import numpy as np
from numpy.typing import NDArray

def draw(
    counters: NDArray[np.int64], count: int, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Which of `count` examples each draw takes, and under which symmetry.

    Each run of `count` draws is an epoch: it takes every example once, in an order of its own.
    """
