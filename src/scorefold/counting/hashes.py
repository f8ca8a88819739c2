"""Hashes of ids that are the same in every process and release."""

import numpy as np

from .bins import Array
from .compiled import compiled, inlined

_U = np.uint64
_SKETCH_SEED = 9001
_MINUS, _POINT, _ZERO = b"-.0"


@inlined
def _mixed(word: np.uint64) -> np.uint64:
    word = (word ^ word >> _U(33)) * _U(0xFF51AFD7ED558CCD)
    word = (word ^ word >> _U(33)) * _U(0xC4CEB9FE1A85EC53)
    return word ^ word >> _U(33)


@compiled
def sketch_hashes(numbers: Array, hashes: Array) -> None:
    """Give each int64 the hash that a theta sketch will: 63 bits of MurmurHash3."""
    start = _U(_SKETCH_SEED ^ 8)
    for i in range(len(numbers)):
        word = _U(numbers[i]) * _U(0x87C37B91114253D5)
        word = (word << _U(31) | word >> _U(33)) * _U(0x4CF5AD432745937F)
        first = (word ^ start) + start
        hashes[i] = (_mixed(first) + _mixed(first + start)) >> _U(1)


@compiled
def text_numbers(text: Array, offsets: Array, numbers: Array) -> None:
    """Turn strings into int64: the integer that one plainly spells, as 7 or 7.0, or else a hash."""
    for i in range(len(numbers)):
        start, end = offsets[i], offsets[i + 1]
        first = start + (end - start > 1 and text[start] == _MINUS)
        last = end - 2 if end - first > 2 and text[end - 2] == _POINT and text[end - 1] == _ZERO else end
        plain = 0 < last - first <= 19 and (text[first] != _ZERO or last - start == 1)
        hashed, number = _U(0xCBF29CE484222325), _U(0)
        for at in range(start, end):
            hashed = (hashed ^ _U(text[_U(at)])) * _U(0x100000001B3)
        for at in range(first, last if plain else first):
            digit = _U(text[_U(at)]) - _U(_ZERO)
            plain, number = plain & (digit < _U(10)), number * _U(10) + digit
        numbers[i] = np.int64((_U(0) - number if first > start else number) if plain else _mixed(hashed))
