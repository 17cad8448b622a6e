"""Random number streams, each identified by the recipe's seed, a purpose and some numbers."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    # NumPy pads short seeds with zeros, so the length is included to tell (1,) from (1, 0).
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), len(numbers), *numbers])
