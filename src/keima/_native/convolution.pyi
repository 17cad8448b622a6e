"""Features are [board, row, column, channel], and transformed filters [36, input, output]."""

import numpy as np
from numpy.typing import NDArray

CHANNEL_STEP: int
"""Channel counts are multiples of this."""
LANES: int
"""The most floats that this processor multiplies at once: 4, 8 or 16."""

def convolve(
    features: NDArray[np.float32],
    filters: NDArray[np.float32],
    result: NDArray[np.float32],
    bias: NDArray[np.float32] | None = None,
    skip: NDArray[np.float32] | None = None,
    relu: bool = False,
    threads: int = 1,
    lanes: int = ...,
) -> None: ...
def filter_gradients(
    features: NDArray[np.float32], gradient: NDArray[np.float32], threads: int = 1, lanes: int = ...
) -> NDArray[np.float32]:
    """[thread, 36, input, output]: their sum is the gradient of the transformed filters."""
