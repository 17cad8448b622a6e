"""Random streams, each named by the recipe's seed, a purpose and some numbers."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    # NumPy pads short seeds with zeros, so the count keeps (1,) and (1, 0) apart.
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), len(numbers), *numbers])
