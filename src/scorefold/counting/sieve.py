"""A shortcut in front of the slots: plain counters for the bins that are known, and known to hold no tie.

A row finds its counter by arithmetic alone, and is then loose in its bin, which is always true.
Every other row passes through. So do all later rows of a bin in which three samples in a row are equal.
"""

from typing import NamedTuple

import numpy as np

from .bins import MANTISSA, NEGATIVE, POSITIVE, TIED_NEGATIVE, TIED_POSITIVE, UNLABELED, Array, Bins
from .compiled import compiled, inlined, prefetch, scratch
from .grid import ONE, key_of, locate
from .log import BITS, MOST, Log, append
from .scatter import BLOCK

_ZONES = 3
"""Bins are numbered without a jump only below 0, from there to 1, and from 1 on."""
_FIRST, _SIZE, _BASE = range(3)
_LINE = UNLABELED + 2
"""A bin has a counter for each label, and then a mark of its last sample."""
_SAMPLING = 16
"""One row in so many is a sample."""
_CLOSED = (1 << 16) - 1
_SPARSEST = 4
"""Counters also cover the gaps between bins, up to so many for each bin."""
_FEWEST_TIED = 4
_AHEAD = 32
_PADDED = BLOCK + _AHEAD
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_U = np.uint64


class Sieve(NamedTuple):
    starts: Array
    shifts: Array
    witnesses: Array
    """These three are of the bins that it was made from."""
    windows: Array
    """By histogram and zone: the first bin number that has counters, how many do, and where they are."""
    counters: Array
    """The first line is closed, and stands for all that is outside the windows."""

    @classmethod
    def of(cls, bins: Bins) -> "Sieve":
        windows = np.zeros((len(bins) + 1, _ZONES, 3), np.uint64)
        lines = _frame(bins.starts, bins.shifts, bins.witnesses, windows)
        counters = np.full(lines * _LINE, _CLOSED, np.uint16)
        made = cls(bins.starts, np.append(bins.shifts, 0), bins.witnesses, windows, counters)
        _open(made, bins.mass)
        return made


@inlined
def _zone(key: int) -> int:
    return (key >= 0) + (key >= ONE)


@inlined
def _number(score: float, shift: int) -> np.uint64:
    return _U(locate(key_of(score), shift)[1])


@compiled
def _frame(starts: Array, shifts: Array, witnesses: Array, windows: Array) -> int:
    """Give each zone a window on its longest run of bins that lie close enough. Return the lines needed.

    The first and last bin are left out, so that no row that the sieve takes can be a new extreme.
    """
    lines = 1
    for histogram in range(len(shifts)):
        shift, last = shifts[histogram], starts[histogram + 1] - 1
        end = starts[histogram] + 1
        while end < last and 0 < shift <= MANTISSA:
            first, zone = end, _zone(key_of(witnesses[end]))
            while end < last and _zone(key_of(witnesses[end])) == zone:
                end += 1
            window, widest, low, most = windows[histogram, zone], _U(_SPARSEST * (end - first)), first, 0
            lowest = _number(witnesses[low], shift)
            for high in range(first, end):
                highest = _number(witnesses[high], shift)
                while highest - lowest >= widest:
                    low += 1
                    lowest = _number(witnesses[low], shift)
                if high - low >= most:
                    most, window[_FIRST], window[_SIZE] = high - low + 1, lowest, highest - lowest + _U(1)
            window[_BASE] = lines
            lines += int(np.int64(window[_SIZE]))
    return lines


@inlined
def _find(scores: Array, sieve: Sieve, histogram: int, places: Array) -> None:
    """Write where each score's line of counters begins."""
    histogram = min(histogram, len(sieve.shifts) - 1)  # The last stands for those that are new.
    shift, own = min(sieve.shifts[histogram], MANTISSA), sieve.windows[histogram]
    below, between, above = _window(own, 0), _window(own, 1), _window(own, 2)
    for i in range(len(scores)):
        key = key_of(scores[i])
        first, size, base = below if key < 0 else between if key < ONE else above
        offset = _number(scores[i], shift) - first
        places[i] = (base + offset) * _U(_LINE) if offset < size else _U(0)


@inlined
def _window(windows: Array, zone: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    return windows[zone, _FIRST], windows[zone, _SIZE], windows[zone, _BASE]


@inlined
def _place_bins(sieve: Sieve, histogram: int, first: int, places: Array) -> int:
    """Find the lines of a block of the sieve's own bins, and return how many it has."""
    witnesses = sieve.witnesses[first : min(first + BLOCK, sieve.starts[histogram + 1])]
    _find(witnesses, sieve, histogram, places)
    return len(witnesses)


@compiled
def _open(sieve: Sieve, mass: Array) -> None:
    places = scratch(BLOCK, np.uint32)
    for histogram in range(len(sieve.starts) - 1):
        for first in range(sieve.starts[histogram], sieve.starts[histogram + 1], BLOCK):
            for i in range(_place_bins(sieve, histogram, first, places)):
                own = mass[first + i]
                tied = own[TIED_NEGATIVE] + own[TIED_POSITIVE]
                if places[i] and (tied < _FEWEST_TIED or 4 * tied < own[NEGATIVE] + own[POSITIVE]):
                    for c in range(_LINE):
                        sieve.counters[places[i] + c] = 0


@inlined
def _log_line(counters: Array, line: int, owner: int, score: float, log: Log) -> None:
    counts = 0
    for label in range(UNLABELED + 1):
        counts += int(counters[line + label]) << BITS * label
    if counts:
        append(log, owner, key_of(score), counts)


@inlined
def _reset(counters: Array, line: int, value: int, owner: int, score: float, log: Log) -> bool:
    """Move a line's counts to the log, and set them to `value`. Tell whether that could be done."""
    if counters[line] == _CLOSED or log.used[0] + BLOCK > len(log.owners):
        return False
    _log_line(counters, line, owner, score, log)
    for label in range(UNLABELED + 1):
        counters[line + label] = value
    return True


@inlined
def _third_alike(counters: Array, line: int, score: float) -> bool:
    """Note a sample. The lowest bit of a mark tells that the sample before had it too."""
    at, mark = _U(line + _LINE - 1), np.uint16(_U(key_of(score)) * _MIXER >> _U(48) | _U(1))
    last = counters[at]
    counters[at] = mark if last | 1 == mark else mark - 1
    return bool(last == mark)


@inlined
def _count(places: Array, first: int, end: int, counters: Array) -> int:
    """Count rows up to the next one whose counter is full or closed."""
    place, following = places[first], places[first + 1]
    for i in range(_U(first), _U(end)):
        prefetch(counters, places[i + _U(_AHEAD)])
        own, place, following = place, following, places[i + _U(2)]
        count = counters[own]
        if count >= MOST:
            return int(np.int64(i))
        counters[own] = count + 1
    return end


@compiled
def sift(
    scores: Array, labels: Array, starts: Array, histograms: Array, sieve: Sieve, log: Log, passed: Array
) -> int:
    """Count the rows that it can. List the others in `passed`, and return how many they are."""
    places, owners, counters = scratch(_PADDED, np.uint32), scratch(BLOCK, np.int32), sieve.counters
    for i in range(len(places)):
        places[i] = 0
    run = others = 0
    for row in range(0, len(scores), BLOCK):
        block, codes, done = scores[row : row + BLOCK], labels[row : row + BLOCK], 0
        while done < len(block):
            while starts[run + 1] <= row + done:
                run += 1
            end, owner = min(len(block), starts[run + 1] - row), histograms[run]
            _find(block[done:end], sieve, owner, places[done:])
            for i in range(end - done):
                owners[_U(done + i)] = owner
            done = end
        for i in range(len(block)):
            places[i] += codes[i]
        done = _count(places, 0, len(block), counters)
        while done < len(block):
            if _reset(counters, int(places[done]) & -_LINE, 0, owners[done], block[done], log):
                counters[places[done]] = 1
            else:
                passed[others] = row + done
                others += 1
            done = _count(places, done + 1, len(block), counters)
        # The samples shift from block to block, so that no rhythm in the rows can hide a tie.
        for i in range(row // BLOCK % _SAMPLING, len(block), _SAMPLING):
            line = int(places[_U(i)]) & -_LINE
            if _third_alike(counters, line, block[_U(i)]):
                _reset(counters, line, _CLOSED, owners[i], block[i], log)
    return others


@compiled
def drain(sieve: Sieve, first: int, end: int, log: Log) -> None:
    """Append the counts of the histograms `first:end` to a log that has space for all their bins."""
    places = scratch(BLOCK, np.uint32)
    for histogram in range(first, min(end, len(sieve.starts) - 1)):
        for start in range(sieve.starts[histogram], sieve.starts[histogram + 1], BLOCK):
            for i in range(_place_bins(sieve, histogram, start, places)):
                if sieve.counters[places[i]] != _CLOSED:
                    _log_line(sieve.counters, int(places[i]), histogram, sieve.witnesses[start + i], log)
