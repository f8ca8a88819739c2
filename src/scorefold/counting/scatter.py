"""The loop that puts rows into bins, on a table small enough to stay in the CPU's cache.

A slot is 16 bytes: the key of a witness score, which also tells the slot's bin, and one byte of
count for each label, apart for rows that equal the witness. Whatever does not fit (a count near
its limit, a bin with no free slot) is appended to a log, so nothing here can lose a row.
"""

from typing import NamedTuple

import numpy as np

from .bins import NEGATIVE, POSITIVE, TIED_NEGATIVE, TIED_POSITIVE, UNLABELED, Array
from .compiled import compiled, prefetch, scratch
from .grid import key_of, locate, score_of

BLOCK = 1024
PAGE = 16
"""Neighbouring bins share a page of slots, and so their cache lines."""
STRIDE = PAGE + 1
EMPTY = -(1 << 63)
CELLS = 6
BASE, PAGES, SHIFT, ROOM = range(4)

_TIED = 3
_EARLY_REVIEW, _LAST_REVIEW = 31, 247
"""The counts at which a slot's witness is put to the test, and at which the slot moves to the log."""
_FEW = 8
_NEARLY_FULL = _LAST_REVIEW - _FEW
"""Leaves space for the rows of a witness that is replaced."""
_AHEAD = 32
_PADDED = BLOCK + _AHEAD
_GOLDEN = np.uint64(0x9E3779B9)
_U = np.uint64  # Unsigned indexes spare Numba's test for negative ones.


class Slots(NamedTuple):
    regions: Array
    """For each histogram: first slot, pages, grid, and how many more slots it may take."""
    words: Array
    """Two for each slot: the witness, and the counts."""
    counts: Array
    """The same memory as bytes."""
    weights: Array
    """`CELLS` sums for each slot, or nothing. Each has under 256 terms, so it needs no carry."""


class Log(NamedTuple):
    owners: Array
    witnesses: Array
    mass: Array
    used: Array


class Block(NamedTuple):
    """Up to `BLOCK` rows on their way into the table."""

    keys: Array
    masks: Array
    homes: Array
    owners: Array
    left: Array


@compiled
def _append(log: Log, owner: int, key: int, cells: Array) -> None:
    at = log.used[0]
    log.used[0] = at + 1
    log.owners[at], log.witnesses[at] = owner, score_of(key)
    for label in range(UNLABELED + 1):
        log.mass[at, label] = cells[label] + cells[_TIED + label]
    log.mass[at, TIED_NEGATIVE] = cells[_TIED + NEGATIVE]
    log.mass[at, TIED_POSITIVE] = cells[_TIED + POSITIVE]


@compiled
def _prepare(scores: Array, region: Array, keys: Array, masks: Array, homes: Array) -> None:
    """Find each row's key, bin and first slot to try."""
    base, pages, shift = _U(region[BASE]), _U(np.uint32(region[PAGES])), region[SHIFT]
    for i in range(len(scores)):
        key = key_of(scores[i])
        mask, number = locate(key, shift)
        keys[i], masks[i] = key, mask
        # Multiplying by the golden ratio spreads consecutive pages with hardly a collision.
        page = _U(number) // _U(PAGE)
        mixed = _U(np.uint32(_U(np.uint32(page + (page >> _U(29)))) * _GOLDEN))
        homes[i] = base + ((mixed * pages >> _U(28)) ^ (_U(number) % _U(PAGE)))


@compiled
def _widen(scores: Array, extremes: Array) -> None:
    """Take in the lowest and the highest score. The test for any new one vectorises, and mostly fails."""
    lowest, highest = extremes[0], extremes[1]
    low, high = scores.dtype.type(lowest), scores.dtype.type(highest)
    outside = (low < lowest) | (high > highest)
    for i in range(len(scores)):
        outside |= (scores[i] < low) | (scores[i] > high)
    for i in range(len(scores) if outside else 0):
        lowest, highest = min(lowest, scores[i] + 0.0), max(highest, scores[i] + 0.0)
    extremes[0], extremes[1] = lowest, highest


@compiled
def _due(count: int) -> bool:
    return (count == _EARLY_REVIEW) | (count == _LAST_REVIEW)


@compiled
def _count_plain(block: Block, labels: Array, words: Array) -> int:
    """Count the rows that need only an increment. List the others in `left`."""
    keys, masks, homes, _, left = block
    others, home, next_home = _U(0), homes[0], homes[1]
    for i in range(len(labels)):
        prefetch(words, homes[_U(i + _AHEAD)] * _U(2))
        # Many CPUs hold back loads until they know where earlier stores go. So a store's address
        # is fetched early, and the whole word is written, not a byte that depends on the witness.
        word, home, next_home = home * _U(2), next_home, homes[_U(i + 2)]
        difference, counts = words[word] ^ keys[i], words[word + _U(1)]
        place = 8 * np.int64(labels[i]) + (8 * _TIED if difference == 0 else 0)
        if ((difference & masks[i]) == 0) & (not _due(counts >> place & 255)):
            words[word + _U(1)] = counts + (1 << place)
        else:
            left[others] = i
            others += _U(1)
    return int(others)


@compiled
def _count_left(block: Block, size: int, labels: Array, weights: Array, slots: Slots, log: Log) -> None:
    """Count the first `size` rows of `left`, whatever they need."""
    keys, masks, homes, owners, left = block
    regions, words, counts, sums = slots
    weighted = len(sums) > 0
    cells = scratch(CELLS, np.float64)
    for n in range(size):
        i = left[n]
        slot, key, label, owner = homes[i], keys[i], _U(labels[i]), owners[i]
        weight = weights[i] if weighted else 1.0
        if weighted:
            prefetch(words, homes[i + _U(_AHEAD)] * _U(2))
            prefetch(sums, homes[i + _U(_AHEAD)] * _U(CELLS))
            prefetch(sums, homes[i + _U(_AHEAD)] * _U(CELLS) + _U(CELLS - 1))
        witness = words[slot * _U(2)]
        while (witness ^ key) & masks[i] and witness != EMPTY:
            slot += _U(STRIDE)
            if slot >= _U(regions[owner, BASE] + regions[owner, PAGES] * PAGE):
                slot -= _U(regions[owner, PAGES] * PAGE)
            witness = words[slot * _U(2)]
        if witness == EMPTY:
            if regions[owner, ROOM] == 0:
                for c in range(CELLS):
                    cells[c] = weight * (c == _TIED + labels[i])
                _append(log, owner, key, cells)
                continue
            regions[owner, ROOM] -= 1
            witness = words[slot * _U(2)] = key

        first, first_sum = slot * _U(16) + _U(8), slot * _U(CELLS)
        cell = label + _U(_TIED * (witness == key))
        restart = False
        if weighted:
            held = 0.0
            for c in range(CELLS):
                held += sums[first_sum + _U(c)]
            # A row this heavy may stand for a tie of its own, so it must become a witness.
            restart = (witness != key) & (weight > 8 * held)
        if restart | _due(counts[first + cell]):
            repeats, tied, rest = 0, 0.0, 0.0
            for c in range(CELLS):
                restart |= counts[first + _U(c)] >= _NEARLY_FULL
                cells[c] = sums[first_sum + _U(c)] if weighted else counts[first + _U(c)]
            for c in range(_TIED):
                repeats += counts[first + _U(_TIED + c)]
                rest, tied = rest + cells[c], tied + cells[_TIED + c]
            if restart:
                _append(log, owner, witness, cells)
                words[slot * _U(2)], words[slot * _U(2) + _U(1)] = key, 0
                for c in range(CELLS if weighted else 0):
                    sums[first_sum + _U(c)] = 0.0
                cell = label + _U(_TIED)
            elif repeats < _FEW and 4 * tied < rest:
                # The witness has hardly recurred, so this row's score takes its place.
                words[slot * _U(2)] = key
                for c in range(_TIED):
                    counts[first + _U(c)] += counts[first + _U(_TIED + c)]
                    counts[first + _U(_TIED + c)] = 0
                    if weighted:
                        sums[first_sum + _U(c)] += sums[first_sum + _U(_TIED + c)]
                        sums[first_sum + _U(_TIED + c)] = 0.0
        counts[first + cell] += 1
        if weighted:
            sums[first_sum + cell] += weight


@compiled
def scatter(
    scores: Array,
    labels: Array,
    weights: Array,
    starts: Array,
    histograms: Array,
    row: int,
    slots: Slots,
    log: Log,
    extremes: Array,
) -> int:
    """Count rows from `row` on, where run `r` of `starts` belongs to `histograms[r]`.

    Return the first row that is left: the end, unless the log has filled up.
    """
    keys, masks = scratch(BLOCK, np.int64), scratch(BLOCK, np.int64)
    homes, left = scratch(_PADDED, np.uint64), scratch(BLOCK, np.uint64)
    owners = scratch(BLOCK, np.int32)
    block = Block(keys, masks, homes, owners, left)
    for i in range(len(homes)):
        homes[i] = left[i % BLOCK] = i % BLOCK
    run = 0
    while row < starts[-1] and log.used[0] + BLOCK <= len(log.owners):
        size, done = min(BLOCK, starts[-1] - row), 0
        while done < size:
            while starts[run + 1] <= row + done:
                run += 1
            end, owner = min(size, starts[run + 1] - row), histograms[run]
            part, region = scores[row + done : row + end], slots.regions[owner]
            _prepare(part, region, keys[done:], masks[done:], homes[done:])
            _widen(part, extremes[owner])
            for i in range(end - done):
                owners[_U(done + i)] = owner
            done = end
        codes = labels[row : row + size]
        others = size if len(weights) else _count_plain(block, codes, slots.words)
        _count_left(block, others, codes, weights[row : row + size], slots, log)
        row += size
    return row


@compiled
def collect(slots: Slots, first: int, end: int, log: Log) -> None:
    """Append the occupied slots of the histograms `first:end` to a log that has space for them."""
    regions, words, counts, sums = slots
    cells = scratch(CELLS, np.float64)
    for owner in range(first, end):
        base = regions[owner, BASE]
        for slot in range(base, base + regions[owner, PAGES] * PAGE):
            if words[2 * slot] != EMPTY:
                for c in range(CELLS):
                    cells[c] = sums[slot * CELLS + c] if len(sums) else counts[16 * slot + 8 + c]
                _append(log, owner, words[2 * slot], cells)
