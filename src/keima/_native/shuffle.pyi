"""A shuffle of training examples that keeps no state: the n-th one depends only on n and the seed.

Training therefore sees the same batches with any number of processes, and wherever it is stopped
and resumed.
"""

import numpy as np
from numpy.typing import NDArray

def draw(
    counters: NDArray[np.int64], count: int, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Return which training example to use, and under which board symmetry, for each of `counters`.

    A counter n stands for the n-th example that training sees. The result is two arrays: indices
    into a dataset of `count` examples, and symmetries from 0 to 7. The first `count` counters take
    each example once, and so does each later epoch of `count` counters, in a different order.
    """
