"""Features are [board, row, column, channel], and transformed filters [36, input, output]."""

import numpy as np
from numpy.typing import NDArray

CHANNEL_STEP: int
"""Channel counts are multiples of this."""
LANES: int
"""The most floats that this processor multiplies at once: 4, 8 or 16."""
QUANTISED_LANES: int
"""The most sums of 16-bit products that it makes at once: 0, 8 or 16."""

def convolve(
    features: NDArray[np.float32],
    filters: NDArray[np.float32],
    result: NDArray[np.float32],
    bias: NDArray[np.float32] | None = None,
    skip: NDArray[np.float32] | None = None,
    relu: bool = False,
    gate: NDArray[np.float32] | None = None,
    threads: int = 1,
    lanes: int = ...,
) -> None:
    """The result is zero wherever `gate` is not positive, which is the backward pass of a ReLU."""

def add_filter_gradients(
    features: NDArray[np.float32],
    gradient: NDArray[np.float32],
    sums: NDArray[np.float32],
    lanes: int = ...,
) -> None:
    """Add the transformed filters' gradient to `sums`, which is [thread, 36, input, output]."""

POINT_OUTPUTS: int

class Trunk:
    """See src/native/convolution/trunk.hpp. Weights are passed flat."""

    def __init__(
        self, planes: int, width: int, head: NDArray[np.float32], quantised_lanes: int
    ) -> None: ...
    def add(
        self, filters: NDArray[np.float32], bias: NDArray[np.float32], shift: NDArray[np.float32]
    ) -> None: ...
    def run(
        self, planes: NDArray[np.uint8], threads: int = 1
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """From [board, row, column, plane] to [board, point, output] and [board, width] means."""
