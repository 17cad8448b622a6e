"""Convolutions on the CPU, and inference of a whole residual trunk.

Features have the shape [board, row, column, channel], and transformed filters have the shape [36,
input, output].
"""

import numpy as np
from numpy.typing import NDArray

CHANNEL_STEP: int
"""The number that every channel count must be a multiple of."""
LANES: int
"""The number of floats that this processor can multiply at once: 4, 8 or 16."""
QUANTISED_LANES: int
"""The number of sums of 16-bit products that this processor can compute at once: 0, 8 or 16."""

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
    """Convolve `features` with the transformed `filters`, and write the output to `result`.

    The result is zero wherever `gate` is not positive, which is the backward pass of a ReLU.
    """

def add_filter_gradients(
    features: NDArray[np.float32],
    gradient: NDArray[np.float32],
    sums: NDArray[np.float32],
    lanes: int = ...,
) -> None:
    """Add the transformed filters' gradient to `sums`, which is [thread, 36, input, output]."""

POINT_OUTPUTS: int

class Trunk:
    """A residual trunk for inference, with batch norm folded in.

    Weights are passed as flat arrays. See src/native/convolution/trunk.hpp.
    """

    def __init__(
        self, planes: int, width: int, head: NDArray[np.float32], quantised_lanes: int
    ) -> None: ...
    def add(
        self, filters: NDArray[np.float32], bias: NDArray[np.float32], shift: NDArray[np.float32]
    ) -> None: ...
    def run(
        self, planes: NDArray[np.uint8], threads: int = 1
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Run the trunk on input planes of shape [board, row, column, plane].

        Return the head's outputs as [board, point, output], and the mean of each feature over the
        board as [board, width].
        """
