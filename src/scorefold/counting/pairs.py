"""Rows that several models have scored: where each ranks under each model, and where the models differ."""

import numpy as np

from .bins import MANTISSA, POSITIVE, Array
from .compiled import compiled, inlined, prefetch
from .grid import edge_of, key_of, locate

VACANT = np.iinfo(np.int64).min


@inlined
def _slot(edge: int, slots: int) -> int:
    mixed = np.uint64(edge) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64((mixed >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32)))


@inlined
def _find(table: Array, edge: int, slot: int) -> int:
    while table[slot, 0] != edge and table[slot, 0] != VACANT:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compiled
def enter(witnesses: Array, shift: int, ranks: Array, table: Array) -> None:
    """Fill a hash table from each bin's edge to its two `ranks`, one for each label."""
    for i in range(len(witnesses)):
        edge = edge_of(key_of(witnesses[i]), shift)
        slot = _find(table, edge, _slot(edge, len(table)))
        table[slot, 0], table[slot, 1], table[slot, 2] = edge, ranks[i, 0], ranks[i, 1]


@compiled
def look_up(scores: Array, labels: Array, shift: int, table: Array, out: Array) -> bool:
    """Write each row's rank. Return False if a score lies in no bin."""
    for i in range(len(scores) if shift <= MANTISSA else 0):  # The same edges, in a form that vectorises.
        out[i] = key_of(scores[i]) & locate(key_of(scores[i]), shift)[0]
    for i in range(len(scores) if shift > MANTISSA else 0):
        out[i] = edge_of(key_of(scores[i]), shift)
    for i in range(len(scores)):
        prefetch(table, 3 * _slot(out[min(i + 16, len(scores) - 1)], len(table)))
        slot = _find(table, out[i], _slot(out[i], len(table)))
        if table[slot, 0] == VACANT:
            return False
        out[i] = table[slot, 1 + labels[i]]
    return True


@compiled
def add_disagreements(
    labels: Array, rank_a: Array, rank_b: Array, level_a: Array, level_b: Array, squares: Array, steps: Array
) -> None:
    """Compare two models, given each row's rank and number of thresholds reached under both.

    The running sum of `steps[m]` is the number of rows that only model `m` has right, by threshold.
    """
    negatives = positives = 0.0
    for i in range(len(labels)):
        square, positive = float(rank_a[i] - rank_b[i]) ** 2, labels[i] == POSITIVE
        positives += square * positive
        negatives += square * (not positive)
        first, second = level_a[i], level_b[i]
        if first != second:
            right = int((first > second) != positive)
            steps[right, min(first, second)] += 1
            steps[right, max(first, second)] -= 1
    squares[0] += negatives
    squares[1] += positives
