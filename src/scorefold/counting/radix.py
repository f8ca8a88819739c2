"""Sorting records by an unsigned code that is spread fairly evenly.

Two radix passes over the highest bits leave them almost in order. That is several times as fast as
NumPy's `argsort`, and as its `sort` on the many CPUs whose vector instructions do not suit it.
"""

import numpy as np

from .bins import Array
from .compiled import compiled, inlined, scratch

_BITS = 12
_DIGITS = 1 << _BITS
_FURTHEST = 48
_U = np.uint64


def sort_by_code(records: Array) -> None:
    """Sort in place. A record is a row of the array: its code, and at most one more word."""
    if len(records) < 2:
        return
    words, width = records.reshape(-1), records.shape[1]
    lowest, highest = _extremes(words, width)
    shift = max(int(highest - lowest).bit_length() - 2 * _BITS, 0)
    _by_high_bits(words, np.empty_like(words), width, _U(lowest), _U(shift))
    if shift:
        crowds = np.empty((len(records) // _FURTHEST + 1, 2), np.int64)
        for start, end in crowds[: _by_low_bits(words, width, _U(lowest), _U(shift), crowds)].tolist():
            crowd = records[start:end]
            if len(crowd) > _DIGITS // 4:
                sort_by_code(crowd)
            else:
                crowd[:] = crowd[np.argsort(crowd[:, 0])]


@compiled
def _extremes(words: Array, width: int) -> tuple[int, int]:
    lowest = highest = words[0]
    if width == 1:  # This form vectorises.
        for i in range(len(words)):
            lowest, highest = min(lowest, words[i]), max(highest, words[i])
    for i in range(len(words) // 2 if width == 2 else 0):
        lowest, highest = min(lowest, words[2 * i]), max(highest, words[2 * i])
    return lowest, highest


@inlined
def _move(
    source: Array, target: Array, width: int, lowest: np.uint64, shift: np.uint64, nexts: Array
) -> None:
    at = _U(0)
    for digit in range(_DIGITS):
        nexts[digit], at = at, at + _U(nexts[digit])
    for i in range(len(source) // width):
        word = _U(i * width)
        own = (_U(source[word]) - lowest) >> shift & _U(_DIGITS - 1)
        at = _U(nexts[own])
        nexts[own], target[at] = at + _U(width), source[word]
        if width == 2:
            target[at + _U(1)] = source[word + _U(1)]


@compiled
def _by_high_bits(words: Array, spare: Array, width: int, lowest: np.uint64, shift: np.uint64) -> None:
    low, high = scratch(_DIGITS, np.uint32), scratch(_DIGITS, np.uint32)
    for digit in range(_DIGITS):
        low[digit] = high[digit] = 0
    for i in range(len(words) // width):
        digits = (_U(words[_U(i * width)]) - lowest) >> shift
        low[digits & _U(_DIGITS - 1)] += width
        high[digits >> _U(_BITS)] += width
    _move(words, spare, width, lowest, shift, low)
    _move(spare, words, width, lowest, shift + _U(_BITS), high)


@compiled
def _by_low_bits(words: Array, width: int, lowest: np.uint64, shift: np.uint64, crowds: Array) -> int:
    """Finish by insertion. Runs with the same high bits that are too long for that go into `crowds`."""
    step, i, found = _U(width), _U(width), 0
    while i < _U(len(words)):
        code, other, at = words[i], words[i + step - _U(1)], i
        while at and words[at - step] > code:
            words[at], words[at + step - _U(1)] = words[at - step], words[at - _U(1)]
            at -= step
        if at != i:
            words[at], words[at + step - _U(1)] = code, other
        if i - at >= _U(_FURTHEST * width):
            high = (_U(code) - lowest) >> shift
            while at and (_U(words[at - step]) - lowest) >> shift == high:
                at -= step
            while i + step < _U(len(words)) and (_U(words[i + step]) - lowest) >> shift == high:
                i += step
            crowds[found, 0], crowds[found, 1] = at // step, i // step + _U(1)
            found += 1
        i += step
    return found
