"""Loops that make rows ready for counting: coding labels, ranking classes, and sorting by key."""

import numpy as np

from .bins import NEGATIVE, POSITIVE, UNLABELED, Array
from .compiled import compiled

SAW_NEGATIVE, SAW_OTHER = 1, 2
_OTHER = UNLABELED + 1


@compiled
def match_labels(labels: Array, pair: Array, codes: Array) -> int:
    """Code numeric binary labels, NaN as unlabeled. Return the flags of what was seen.

    `pair` is the negative and the positive label, in the type of the labels.
    """
    seen, negative, positive = np.uint8(0), pair[NEGATIVE], pair[POSITIVE]
    for i in range(len(labels)):  # Two loops, so that all but the comparisons work on bytes.
        label, code = labels[i], np.uint8(_OTHER)
        code = np.uint8(UNLABELED) if label != label else code
        code = np.uint8(NEGATIVE) if label == negative else code
        codes[i] = np.uint8(POSITIVE) if label == positive else code
    for i in range(len(labels)):
        seen = np.uint8(seen | (codes[i] == NEGATIVE) * SAW_NEGATIVE | (codes[i] == _OTHER) * SAW_OTHER)
    return int(seen)


@compiled
def rank_classes(scores: Array, labels: Array, own: Array, best: Array, tops: Array, ranks: Array) -> None:
    """Find each row's top class, and how many classes come before its own. The first wins a tie.

    `scores` has a line for each class, `own` is each row's score for its true class, and `best`
    arrives as a copy of the first line.
    """
    for k in range(len(scores)):
        line, number = scores[k], np.int32(k)
        for i in range(len(line)):
            tops[i] = number if line[i] > best[i] else tops[i]
            best[i] = max(best[i], line[i])
        for i in range(len(line)):
            ranks[i] += np.int32((line[i] > own[i]) | ((line[i] == own[i]) & (number < labels[i])))


@compiled
def _count(codes: Array, sizes: Array) -> None:
    """Rows take turns at the lines of `sizes`, so that with few codes none waits for the one before."""
    turn = np.uint64(len(sizes) - 1)
    for i in range(len(codes)):
        sizes[np.uint64(i) & turn, np.uint64(codes[i])] += 1


@compiled
def _place(codes: Array, nexts: Array, places: Array) -> None:
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        places[i] = nexts[code]
        nexts[code] += 1


@compiled
def _put(values: Array, places: Array, out: Array) -> None:
    for line in range(len(values)):
        source, target = values[line], out[line]
        for i in range(len(places)):
            target[places[i]] = source[i]


@compiled
def _look_up(table: Array, codes: Array, out: Array) -> None:
    for i in range(len(codes)):
        out[i] = table[np.uint32(codes[i])]


@compiled
def _fill(values: Array, present: Array, out: Array) -> None:
    for i in range(len(values)):
        out[i] = out.dtype.type(values[i]) if present[i] else out.dtype.type(np.nan)


@compiled
def _keep(values: Array, mask: Array, out: Array) -> None:
    at = np.uint64(0)
    for i in range(len(values)):
        out[at] = values[i]
        at += np.uint64(mask[i])


def with_gaps(values: Array, present: Array, kind: type) -> Array:
    """Convert numbers to a float type, with NaN where they are not present."""
    out: Array = np.empty(len(values), kind)
    _fill(values, present, out)
    return out


def kept(values: Array, mask: Array) -> Array:
    """Return `values[mask]`, without a branch for each row."""
    _keep(values, mask, out := np.empty(np.count_nonzero(mask) + 1, values.dtype))
    return out[:-1]


def sizes_by_code(codes: Array, count: int) -> Array:
    """Count the rows of each code. All must be in `range(count)`."""
    sizes = np.zeros((8 if count <= 256 else 1, count), np.int64)
    _count(codes, sizes)
    return sizes.sum(axis=0)


def places_by_code(codes: Array, starts: Array) -> Array:
    """Find where a stable sort by code puts each row, given where each code's run starts."""
    places = np.empty(len(codes), np.uint32)
    _place(codes, starts.astype(np.uint32), places)
    return places


def placed(values: Array, places: Array) -> Array:
    """Move the values along the last axis to their places."""
    out = np.empty(values.shape, values.dtype)
    _put(np.atleast_2d(values), places, np.atleast_2d(out))
    return out


def looked_up(table: Array, codes: Array) -> Array:
    """Return `table[codes]`, several times as fast as NumPy does for 32-bit codes."""
    out = np.empty(len(codes), table.dtype)
    _look_up(table, codes, out)
    return out
