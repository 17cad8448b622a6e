"""3x3 convolutions on the CPU by Winograd's method, and inference of a whole residual trunk.

Feature maps have the shape [board, row, column, channel]. Filters are passed after Winograd's
transform, which turns each 3x3 filter into 36 numbers, and have the shape [36, input, output].
"""

import numpy as np
from numpy.typing import NDArray

CHANNEL_STEP: int
"""The number that every channel count must be a multiple of."""
LANES: int
"""The number of floats that this processor can multiply at once: 4, 8 or 16."""
QUANTISED_LANES: int
"""The width of this processor's vectors for products of 16-bit integers: 8 or 16 sums at once.

It is 0 if the processor lacks the instructions for such products.
"""
HAS_FAST_BF16: bool
"""Whether this processor multiplies bf16 numbers twice as fast as floats."""

class Filters:
    """A convolution's filters, held as floats or, with `quantises`, as 16-bit integers.

    `terms` has the filters after Winograd's transform. `lanes` is how many sums are made at once.
    """

    def __init__(self, terms: NDArray[np.float32], quantises: bool, lanes: int) -> None: ...
    @property
    def outputs(self) -> int: ...

def convolve(
    features: NDArray[np.float32],
    filters: Filters,
    result: NDArray[np.float32],
    bias: NDArray[np.float32] | None = None,
    skip: NDArray[np.float32] | None = None,
    relu: bool = False,
    gate: NDArray[np.float32] | None = None,
    threads: int = 1,
) -> None:
    """Apply a 3x3 convolution to `features`, and write the output to `result`.

    `bias` and then `skip` are added to the output, before the optional ReLU. Last, the output is
    set to zero wherever `gate` is not positive, which is the backward pass of a ReLU.
    """

def add_weight_gradients(
    features: NDArray[np.float32],
    gradient: NDArray[np.float32],
    filters: NDArray[np.float32],
    biases: NDArray[np.float32],
    lanes: int,
    in_bf16: bool,
) -> None:
    """Compute the gradients of a convolution's weights, and add them to `filters` and `biases`.

    `features` is the convolution's input, and `gradient` is the gradient of its output. `filters`
    is [thread, 36, input, output], and `biases` is [thread, output]. Each thread adds to its own
    sums, so a whole gradient is the sum over the first axis. `in_bf16` needs `HAS_FAST_BF16`.
    """

POINT_OUTPUTS: int

class Trunk:
    """The residual blocks of a network, for inference, with batch norm folded into the weights.

    Weights other than filters are flat arrays. See src/native/convolution/trunk.hpp.
    """

    def __init__(self, planes: int, width: int, head: NDArray[np.float32]) -> None: ...
    def add(
        self, filters: Filters, bias: NDArray[np.float32], shift: NDArray[np.float32]
    ) -> None: ...
    def run(
        self, planes: NDArray[np.uint8], threads: int = 1
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Run the trunk on input planes of shape [board, row, column, plane].

        Return two arrays. The first, [board, point, output], is each point's final features times
        the `head` matrix that the constructor was given. The second, [board, channel], is the mean
        of each final feature over the board.
        """
