"""Loops that make rows ready for counting: coding labels, ranking classes, and sorting by key."""

import numpy as np

from .bins import NEGATIVE, POSITIVE, UNLABELED, Array
from .compiled import compiled

SAW_NEGATIVE, SAW_OTHER = 1, 2


@compiled
def match_labels(labels: Array, pair: Array, codes: Array) -> int:
    """Code numeric binary labels, NaN as unlabeled. Return the flags of what was seen.

    `pair` is the negative and the positive label, in the type of the labels.
    """
    seen, negative, positive = np.uint8(0), pair[NEGATIVE], pair[POSITIVE]
    for i in range(len(labels)):
        label = labels[i]
        code = POSITIVE if label == positive else NEGATIVE if label == negative else UNLABELED
        codes[i] = code
        other = (code == UNLABELED) & (label == label)
        seen = np.uint8(seen | (code == NEGATIVE) * SAW_NEGATIVE | other * SAW_OTHER)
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
    for i in range(len(codes)):
        sizes[np.uint64(codes[i])] += 1


@compiled
def _place(codes: Array, places: Array, order: Array) -> None:
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        order[np.uint64(places[code])] = i
        places[code] += 1


def sizes_by_code(codes: Array, count: int) -> Array:
    """Count the rows of each code. All must be in `range(count)`."""
    sizes = np.zeros(count, np.int64)
    _count(codes, sizes)
    return sizes


def order_by_code(codes: Array, starts: Array) -> Array:
    """Sort row numbers by code, stably and in linear time, given where each code's run starts."""
    order = np.empty(len(codes), np.int64)
    _place(codes, starts.copy(), order)
    return order
