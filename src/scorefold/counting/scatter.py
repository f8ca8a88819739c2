"""The loop that puts rows into bins, on a table small enough to stay in the CPU's cache.

A slot is 16 bytes: the key of a witness score, which also tells the slot's bin, and ten bits of
count for each label, apart for rows that equal the witness. Whatever does not fit (a count near
its limit, a bin with no free slot) is appended to a log, so nothing here can lose a row.
"""

from typing import NamedTuple

import numpy as np

from .bins import Array
from .compiled import compiled, inlined, prefetch, scratch
from .grid import key_of, locate
from .log import BITS, CELLS, TIED, Log, append, cell_of

BLOCK = 1024
PAGE = 16
"""Neighbouring bins share a page of slots, and so their cache lines."""
STRIDE = PAGE + 1
EMPTY = -(1 << 63)
BASE, PAGES, SHIFT, ROOM = range(4)

_ONES = sum(1 << BITS * cell for cell in range(CELLS))
_MOST = 1 << BITS - 1
_DUE = _MOST * _ONES
"""Counts are stored with a head start, so that this bit of one comes on when the slot needs a look."""
_LAST_STAGE = 2
"""At a count of 32 and of 128 a slot's witness is put to the test. At 512 the slot moves to the log."""
_FEW = 8
_HEAVY = 8
_AHEAD = 32
_PADDED = BLOCK + _AHEAD
_GOLDEN = np.uint64(0x9E3779B9)
_U = np.uint64  # Unsigned indexes spare Numba's test for negative ones.


class Slots(NamedTuple):
    regions: Array
    """For each histogram: first slot, pages, grid, and how many more slots it may take."""
    words: Array
    """Two for each slot: the witness, and the counts."""
    weights: Array
    """`CELLS` sums for each slot, or nothing. Each has at most 512 terms, so it needs no carry."""


class Block(NamedTuple):
    """Up to `BLOCK` rows on their way into the table."""

    keys: Array
    masks: Array
    homes: Array
    owners: Array
    left: Array


@inlined
def _prepare(scores: Array, region: Array, keys: Array, masks: Array, homes: Array) -> None:
    """Find each row's key, bin, and the word of the first slot to try."""
    base, pages, shift = _U(region[BASE]), _U(np.uint32(region[PAGES])), region[SHIFT]
    for i in range(len(scores)):
        key = key_of(scores[i])
        mask, number = locate(key, shift)
        keys[i], masks[i] = key, mask
        # Multiplying by the golden ratio spreads consecutive pages with hardly a collision.
        page = _U(number) // _U(PAGE)
        mixed = _U(np.uint32(_U(np.uint32(page + (page >> _U(29)))) * _GOLDEN))
        homes[i] = (base + ((mixed * pages >> _U(28)) ^ (_U(number) % _U(PAGE)))) * _U(2)


@inlined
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


@inlined
def _head_start(stage: int) -> int:
    return (_MOST - (32 << 2 * stage)) * _ONES + (stage << BITS * CELLS)


@inlined
def _counts_of(word: int) -> int:
    return word - _head_start(word >> BITS * CELLS)


@inlined
def _log_slot(slots: Slots, slot: int, owner: int, log: Log) -> None:
    _, words, sums = slots
    at = append(log, owner, words[2 * slot], _counts_of(words[2 * slot + 1]))
    for c in range(CELLS if len(sums) else 0):
        log.weights[at, c] = sums[slot * CELLS + c]


@inlined
def _count_plain(block: Block, first: int, labels: Array, weights: Array, slots: Slots) -> tuple[int, int]:
    """Count rows that need only an increment, and list the others in `left`, until that has a few.

    Return the next row and the length of the list. A slot that needs a look would send all its rows there.
    """
    keys, masks, homes, _, left = block
    _, words, sums = slots
    others, home, next_home = _U(0), homes[first], homes[first + 1]
    for i in range(_U(first), _U(len(labels))):
        ahead = homes[i + _U(_AHEAD)]
        prefetch(words, ahead)
        # Many CPUs hold back loads until they know where earlier stores go, so that is fetched early.
        word, home, next_home = home, next_home, homes[i + _U(2)]
        difference = words[word] ^ keys[i]
        step = 1 << BITS * TIED if difference == 0 else 1
        counts = words[word + _U(1)] + (step << BITS * np.int64(labels[i]))
        plain = (difference & masks[i]) == 0 and (counts & _DUE) == 0
        if len(weights):
            prefetch(sums, ahead * _U(CELLS // 2))
            cell = word * _U(CELLS // 2) + _U(labels[i]) + _U(TIED * (difference == 0))
            plain = plain and weights[i] <= _HEAVY * sums[cell]
            if plain:
                sums[cell] += weights[i]
        if plain:
            words[word + _U(1)] = counts
        else:
            left[others] = i
            others += _U(1)
            if others == _FEW:
                return int(np.int64(i)) + 1, _FEW
    return len(labels), int(np.int64(others))


@inlined
def _count_left(block: Block, size: int, labels: Array, weights: Array, slots: Slots, log: Log) -> None:
    """Count the first `size` rows of `left`, whatever they need."""
    keys, masks, homes, owners, left = block
    regions, words, sums = slots
    weighted = len(sums) > 0
    for n in range(size):
        i = left[n]
        word, key, label, owner = homes[i], keys[i], np.int64(labels[i]), owners[i]
        weight = weights[i] if weighted else 1.0
        while (words[word] ^ key) & masks[i] and words[word] != EMPTY:
            word += _U(2 * STRIDE)
            if word >= _U(2 * (regions[owner, BASE] + regions[owner, PAGES] * PAGE)):
                word -= _U(2 * regions[owner, PAGES] * PAGE)
        if words[word] == EMPTY:
            if regions[owner, ROOM] == 0:
                at = append(log, owner, key, 1 << BITS * (TIED + int(label)))
                for c in range(CELLS if weighted else 0):
                    log.weights[at, c] = weight * (c == TIED + label)
                continue
            regions[owner, ROOM] -= 1
            words[word], words[word + _U(1)] = key, _head_start(0)

        first_sum, held = word * _U(CELLS // 2), 0.0
        for c in range(CELLS if weighted else 0):
            held += sums[first_sum + _U(c)]
        cell = label + TIED * (words[word] == key)
        # A row this heavy may stand for a tie of its own, so it must become a witness.
        heavy = weighted & (cell == label) & (weight > _HEAVY * held)
        if heavy or (words[word + _U(1)] + (1 << BITS * cell)) & _DUE:
            if heavy or words[word + _U(1)] >> BITS * CELLS == _LAST_STAGE:
                _log_slot(slots, int(np.int64(word)) // 2, owner, log)
                words[word], words[word + _U(1)], cell = key, _head_start(0), label + TIED
                for c in range(CELLS if weighted else 0):
                    sums[first_sum + _U(c)] = 0.0
            else:
                _review(slots, int(np.int64(word)) // 2, key)
        words[word + _U(1)] += 1 << BITS * cell
        if weighted:
            sums[first_sum + _U(cell)] += weight


@inlined
def _review(slots: Slots, slot: int, key: int) -> None:
    """Move a slot on to its next stage. If its witness has hardly recurred, put `key` in its place."""
    _, words, sums = slots
    stage, counts = words[2 * slot + 1] >> BITS * CELLS, _counts_of(words[2 * slot + 1])
    repeats, tied, rest = 0, 0.0, 0.0
    for c in range(TIED):
        repeats += cell_of(counts, TIED + c)
        rest += sums[slot * CELLS + c] if len(sums) else cell_of(counts, c)
        tied += sums[slot * CELLS + TIED + c] if len(sums) else cell_of(counts, TIED + c)
    if repeats < _FEW and 4 * tied < rest:
        words[2 * slot] = key
        counts = counts % (1 << BITS * TIED) + (counts >> BITS * TIED)
        for c in range(TIED if len(sums) else 0):
            sums[slot * CELLS + c] += sums[slot * CELLS + TIED + c]
            sums[slot * CELLS + TIED + c] = 0.0
    words[2 * slot + 1] = counts + _head_start(stage + 1)


@compiled
def scatter(
    scores: Array,
    labels: Array,
    weights: Array,
    starts: Array,
    histograms: Array,
    slots: Slots,
    log: Log,
    extremes: Array,
) -> int:
    """Count rows, where run `r` of `starts` belongs to `histograms[r]`.

    Return the first row that is left: the end, unless the log has filled up.
    """
    keys, masks = scratch(BLOCK, np.int64), scratch(BLOCK, np.int64)
    homes, left = scratch(_PADDED, np.uint64), scratch(_FEW, np.uint64)
    owners = scratch(BLOCK, np.int32)
    block = Block(keys, masks, homes, owners, left)
    for i in range(len(homes)):
        homes[i] = 0
    run = row = 0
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
        codes, own, done = labels[row : row + size], weights[row : row + size], 0
        while done < size:
            done, others = _count_plain(block, done, codes, own, slots)
            _count_left(block, others, codes, own, slots, log)
        row += size
    return row


@compiled
def collect(slots: Slots, first: int, end: int, log: Log) -> None:
    """Append the occupied slots of the histograms `first:end` to a log that has space for them."""
    regions, words, _ = slots
    for owner in range(first, end):
        base = regions[owner, BASE]
        for slot in range(base, base + regions[owner, PAGES] * PAGE):
            if words[2 * slot] != EMPTY:
                _log_slot(slots, slot, owner, log)
