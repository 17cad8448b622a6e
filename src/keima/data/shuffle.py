"""A shuffle with no state: the n-th example drawn is a pure function of n and the seed.

That is what lets any number of ranks, stopped and resumed anywhere, see the same batches.
"""

import numpy as np
from numpy.typing import NDArray

from keima.go.symmetry import SYMMETRIES

_ROUNDS = 6


def draw(
    counters: NDArray[np.int64], count: int, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Which of `count` examples each draw takes, and under which symmetry.

    Each run of `count` draws is an epoch: it takes every example once, in an order of its own.
    """
    epochs, places = np.divmod(counters.astype(np.uint64), np.uint64(count))
    keys = _mix(_mix(np.full_like(epochs, seed)) + epochs)
    indices = _permute(places, keys, count)
    symmetries = _mix(_mix(~keys) + places) % np.uint64(SYMMETRIES)
    return indices.astype(np.int64), symmetries.astype(np.uint8)


def _permute(
    places: NDArray[np.uint64], keys: NDArray[np.uint64], count: int
) -> NDArray[np.uint64]:
    """A Feistel network permutes a power of four; what lands beyond `count` goes round again."""
    half = max((count - 1).bit_length() + 1 >> 1, 1)
    mask = (1 << half) - 1
    result = places.copy()
    outside = np.ones(len(places), bool)
    while outside.any():
        left, right, key = result[outside] >> half, result[outside] & mask, keys[outside]
        for number in range(_ROUNDS):
            left, right = right, left ^ (_mix(key + (right << 8) + number) & mask)
        result[outside] = left << half | right
        outside = result >= count
    return result


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's hash."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
