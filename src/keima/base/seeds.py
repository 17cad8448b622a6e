"""Independent random number generators, all derived from the one seed of a pipeline run.

Each generator is identified by that seed, a purpose such as "self-play", and any further numbers,
such as the number of a game.
"""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    # NumPy pads short seeds with zeros, so the length is included to tell (1,) from (1, 0).
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), len(numbers), *numbers])
