"""The loops of an exact pass: sending rows to buckets, and summing the terms of sorted rows."""

from typing import NamedTuple

import numpy as np

from .bins import MANTISSA, POSITIVE, UNLABELED, Array
from .compiled import compiled, inlined, inlined_sum, prefetch, scratch
from .grid import edge_of, key_of, locate, score_of
from .scatter import EMPTY

PACKED, WEIGHED, LOOSE = 1, 2, 3
"""A record is a code with the label as its lowest bit; a code and a weight, below 0 for a negative; or,
where no code can span the bins, the bin's number and the negated score as floats, and such a weight."""
TRUE, FALSE, SCALE, POSITIVES, NEGATIVES = range(5)
"""The `facts` of a bin: the rows above it, the scale of its ROC terms, and its own rows."""
BLOCK = 512
STRAY = -1
WALKED = 4
"""What is known of a bin midway: its positives and negatives before the last tie, and with it."""
_AHEAD = 16
_PADDED = BLOCK + _AHEAD
_TERMS_A_SUM = 1024
_POINTS = _TERMS_A_SUM + 2
_U = np.uint64


class Lookup(NamedTuple):
    """A hash table of bins. Histograms without a chosen bin have no slots."""

    regions: Array
    """For each histogram: its first slot, its number of slots, and its grid."""
    words: Array
    """Three for each slot: the key of a bin's edge, the number that its codes count down from, its bucket."""

    @classmethod
    def empty(cls, regions: Array, slots: int) -> "Lookup":
        return cls(regions, np.full(3 * slots, EMPTY))


@compiled
def pack_buckets(
    spans: Array, rows: Array, highest: np.uint64, most: float, buckets: Array, bases: Array
) -> None:
    """Fill buckets with bins in turn, up to the `highest` code and about `most` rows."""
    bucket, last, held = 0, _U(0), 0.0
    for i in range(len(spans)):
        full = i > 0 and (spans[i] >= highest - last or held + rows[i] > most)
        if full:
            bucket, held = bucket + 1, 0.0
        bases[i] = _U(0) if full or i == 0 else last + _U(1)
        buckets[i], last, held = bucket, min(bases[i] + spans[i], highest), held + rows[i]


@inlined
def _home(number: int, size: int) -> np.uint64:
    return (_U(number) * _U(0x9E3779B97F4A7C15) >> _U(32)) * _U(np.uint32(size)) >> _U(32)


@inlined
def _slot(words: Array, first: int, size: int, home: np.uint64, edge: int) -> np.uint64:
    """Return the first word of the slot that has this edge, or of an empty one."""
    word = (_U(first) + home) * _U(3)
    while words[word] != edge and words[word] != EMPTY:
        word = word + _U(3) if word + _U(3) < _U(3 * (first + size)) else _U(3 * first)
    return word


@compiled
def enter(
    edges: Array, starts: Array, chosen: Array, origins: Array, buckets: Array, spare: int, lookup: Lookup
) -> None:
    """Fill the lookup. `origins` and `buckets` are those of the chosen bins; others go to the `spare` one."""
    regions, words = lookup
    number = 0
    for histogram in range(len(regions)):
        first, size, shift = regions[histogram]
        for i in range(starts[histogram], starts[histogram + 1] if size else 0):
            word = _slot(words, first, size, _home(locate(edges[i], min(shift, MANTISSA))[1], size), edges[i])
            words[word], words[word + _U(2)] = edges[i], buckets[number] if chosen[i] else spare
            if chosen[i]:
                words[word + _U(1)], number = np.int64(origins[number]), number + 1


@inlined
def _locate_all(scores: Array, size: int, shift: int, keys: Array, edges: Array, homes: Array) -> None:
    if shift <= MANTISSA:  # The usual grids, in a form that vectorises.
        for i in range(len(scores)):
            key = keys[i] = key_of(scores[i])
            mask, number = locate(key, shift)
            edges[i], homes[i] = key & mask, _home(number, size)
        return
    for i in range(len(scores)):
        keys[i] = key_of(scores[i])
        edges[i] = edge_of(keys[i], shift)
        homes[i] = _home(locate(edges[i], MANTISSA)[1], size)


@compiled
def route(
    scores: Array,
    labels: Array,
    weights: Array,
    starts: Array,
    histograms: Array,
    row: int,
    lookup: Lookup,
    dropped_bits: int,
    enough: int,
    records: Array,
    filled: Array,
) -> int:
    """Append rows from `row` on to their buckets, until one has `enough`. Return the first row left.

    Return `STRAY` at a score whose bin the first pass has not seen.
    """
    keys, edges, homes = scratch(BLOCK, np.int64), scratch(BLOCK, np.int64), scratch(_PADDED, np.uint64)
    regions, words = lookup
    spare, length, run, fullest = len(filled) - 1, records.shape[2], 0, 0
    high = len(starts) - 1
    while run < high:
        middle = (run + high) // 2
        run, high = (middle + 1, high) if starts[middle + 1] <= row else (run, middle)
    while row < starts[-1] and fullest < enough:
        while starts[run + 1] <= row:
            run += 1
        first, size, shift = regions[histograms[run]]
        end = min(row + BLOCK, starts[run + 1]) if size else starts[run + 1]
        if size:
            _locate_all(scores[row:end], size, shift, keys, edges, homes)
        for i in range(end - row if size else 0):
            prefetch(words, (_U(first) + homes[_U(i + _AHEAD)]) * _U(3))
            word, label = _slot(words, first, size, homes[i], edges[i]), labels[_U(row + i)]
            if words[word] == EMPTY:
                return STRAY
            bucket = _U(spare if label == UNLABELED else words[word + _U(2)])
            at, code = _U(filled[bucket]), _U(words[word + _U(1)]) - _U(keys[i] >> dropped_bits)
            filled[bucket] = np.int64(at) + (bucket != _U(spare))
            fullest = max(fullest, int(np.int64(at)) + 1)
            if length == PACKED:
                records[bucket, at, 0] = code << _U(1) | _U(label)
                continue
            weight = np.float64(weights[_U(row + i)] if len(weights) else 1.0)
            records[bucket, at, length - 1] = np.float64(weight if label == POSITIVE else -weight).view(_U)
            records[bucket, at, 0] = code
            if length == LOOSE:
                records[bucket, at, 0] = np.float64(words[word + _U(1)]).view(_U)
                records[bucket, at, 1] = np.float64(score_of(-keys[i])).view(_U)
        row = end
    return row


@inlined_sum
def _dot(one: Array, other: Array, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += one[i] * other[i]
    return total


@inlined
def _add_terms(trues: Array, falses: Array, facts: Array, terms: Array) -> None:
    """Add the terms of the steps between points of the curve. Before any row, precision is 1."""
    true, false, scale = facts[TRUE], facts[FALSE], facts[SCALE]
    precisions = scratch(_POINTS, np.float64)
    for i in range(len(trues)):
        rows = trues[i] + true + (falses[i] + false)
        precisions[i] = (trues[i] + true) / rows if rows > 0 else 1.0
    positives, negatives = scratch(_POINTS, np.float64), scratch(_POINTS, np.float64)
    heights, steps = scratch(_POINTS, np.float64), len(trues) - 1
    for i in range(steps):
        positives[i], negatives[i] = trues[i + 1] - trues[i], falses[i + 1] - falses[i]
        heights[i] = (true + (trues[i] + trues[i + 1]) / 2) * scale
    after = _dot(positives, precisions[1:], steps)
    terms[0] += _dot(negatives, heights, steps)
    terms[1] += after
    terms[2] += (_dot(positives, precisions, steps) + after) / 2


@inlined
def _walk_some(
    codes: Array, weights: Array, facts: Array, last: np.uint64, walked: Array, terms: Array
) -> np.uint64:
    """Go through rows of one bin by falling score. A tie is a point of the curve once the next begins."""
    trues, falses = scratch(_POINTS, np.float64), scratch(_POINTS, np.float64)
    trues[0], falses[0], trues[1], falses[1] = walked
    point, true, false = _U(1), walked[2], walked[3]
    if len(weights):
        more_true = more_false = 0.0
        for i in range(len(codes)):
            point, last = point + _U(_U(codes[i]) != last), _U(codes[i])
            more_true += (abs(weights[i]) + weights[i]) / 2
            more_false += (abs(weights[i]) - weights[i]) / 2
            trues[point], falses[point] = true + more_true, false + more_false
    else:
        positives = 0
        for i in range(len(codes)):
            tie = _U(codes[i]) >> _U(1)
            point, last, positives = point + _U(tie != last), tie, positives + int(np.int64(codes[i] & 1))
            trues[point], falses[point] = true + positives, false + (i + 1 - positives)
    _add_terms(trues[:point], falses[:point], facts, terms)
    walked[0], walked[1] = trues[point - _U(1)], falses[point - _U(1)]
    walked[2], walked[3] = trues[point], falses[point]
    return last


@compiled
def walk(
    codes: Array, weights: Array, starts: Array, facts: Array, lasts: Array, walked: Array, terms: Array
) -> None:
    """Add the terms of sorted records, where bin `b` has `starts[b]:starts[b + 1]`. More may follow."""
    for b in range(len(facts)):
        for first in range(starts[b], starts[b + 1], _TERMS_A_SUM):  # Short sums round little.
            end = min(first + _TERMS_A_SUM, starts[b + 1])
            lasts[b] = _walk_some(
                codes[first:end], weights[first:end], facts[b], lasts[b], walked[b], terms[b]
            )


@compiled
def close(facts: Array, lasts: Array, walked: Array, terms: Array) -> None:
    """End each bin's last tie, with a row that has another score and no weight."""
    code, weight = scratch(1, np.uint64), scratch(1, np.float64)
    for b in range(len(facts)):
        code[0], weight[0] = ~lasts[b], 0.0
        _walk_some(code, weight, facts[b], lasts[b], walked[b], terms[b])
