"""The nested grids that scores are binned on.

A *key* is an int64 that sorts as its float does. The grid at `shift` drops that many bits: shift 0
keeps every score, 52 leaves one bin per power of two and 64 leaves one bin. In [0.5, 1) the bits
are dropped from the distance to 1, so both ends of a probability are resolved equally. Every bin
is a union of bins of the next finer grid, and is named by its lower edge.
"""

import numpy as np

from .bins import COARSEST, MANTISSA, Array
from .compiled import compiled, inlined

_MAGNITUDE = (1 << 63) - 1
_HALF = 1022 << MANTISSA
ONE = 1023 << MANTISSA
_INFINITY = 2047 << MANTISSA
# [0.5, 1) spans 53 powers of two of the distance to 1; six more dropped bits make them one bin.
_LAST_MIRRORED = MANTISSA + 6


@inlined
def key_of(score: float) -> int:
    bits = int(np.float64(score).view(np.int64))
    return -(bits & _MAGNITUDE) if bits < 0 else bits


def keys_of(scores: Array) -> Array:
    bits = scores.astype(np.float64, copy=False).view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits) if bits.min(initial=0) < 0 else bits


@inlined
def score_of(key: int) -> float:
    magnitude = float(np.int64(abs(key)).view(np.float64))
    return -magnitude if key < 0 else magnitude


@inlined
def _depth(key: int) -> int:
    """Measure a key in [0.5, 1) by its distance to 1: 0 at 0.5, and 2**52 more per halving."""
    return _HALF - int(np.float64(1.0 - np.int64(key).view(np.float64)).view(np.int64))


@inlined
def locate(key: int, shift: int) -> tuple[int, int]:
    """Return the mask of the bits that name the key's bin, and a number that neighbours count up.

    For shifts up to 52. Branch-free once compiled, so that a loop over it vectorises.
    """
    depth = _depth(key)
    mirrored = (key >= _HALF) & (key < ONE)
    # Unsigned shifts, since AVX2 has no signed one. Each halving drops one bit less.
    halvings = np.uint64(depth) >> np.uint64(MANTISSA)
    inside = np.uint64(((1 << shift) - 1) >> 1) >> (halvings & np.uint64(63))
    mask = ~np.int64(inside) if mirrored else -1 << shift
    return int(mask), int(np.int64(np.uint64(_HALF + depth if mirrored else key) >> np.uint64(shift)))


@inlined
def edge_of(key: int, shift: int) -> int:
    """Return the lowest key of the bin that holds `key`."""
    if shift <= MANTISSA:
        return key & locate(key, shift)[0]
    if shift == COARSEST:
        return -_INFINITY
    if shift > _LAST_MIRRORED or key < _HALF:
        return max(key & (-1 << shift), -_INFINITY)
    if key >= ONE:
        return max(key & (-1 << shift), ONE)
    halvings = (_depth(key) & (-1 << shift)) >> MANTISSA
    return ONE - (1 << (MANTISSA - halvings))


@inlined
def _top_of(key: int, shift: int) -> int:
    """Return the highest key of the bin that holds `key`."""
    if shift <= MANTISSA:
        return min(key | ~locate(key, shift)[0], _INFINITY)
    edge = edge_of(key, shift)
    for bit in range(62, -1, -1):
        while key <= _INFINITY - (1 << bit) and edge_of(key + (1 << bit), shift) == edge:
            key += 1 << bit
    return key


@compiled
def write_edges(scores: Array, starts: Array, shifts: Array, upper: bool, edges: Array) -> None:
    """Write the lowest or highest score of each score's bin, for histograms that begin at `starts`."""
    for histogram in range(len(shifts)):
        for i in range(starts[histogram], starts[histogram + 1]):
            key, shift = key_of(scores[i]), shifts[histogram]
            edges[i] = score_of(_top_of(key, shift) if upper else edge_of(key, shift))
