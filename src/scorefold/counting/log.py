"""Parts of bins in no order, which wait to be folded.

A record has a witness and six cells: the rows of each label that are loose, and then those that equal the
witness. Counts are packed into one word, ten bits a cell.
"""

from typing import NamedTuple

import numpy as np

from .bins import MASS_COLUMNS, TIED_NEGATIVE, UNLABELED, Array
from .compiled import compiled, inlined, prefetch
from .fold import Records, sort_records
from .grid import score_of

CELLS = 6
TIED = 3
BITS = 10
MOST = (1 << BITS) - 1
_AHEAD = 16


class Log(NamedTuple):
    owners: Array
    witnesses: Array
    counts: Array
    weights: Array
    """`CELLS` sums for each record, which stand in for its counts, or nothing."""
    used: Array

    @classmethod
    def empty(cls, size: int, weighted: bool) -> "Log":
        weights, used = np.empty((size * weighted, CELLS)), np.zeros(1, np.int64)
        return cls(np.empty(size, np.int32), np.empty(size), np.empty(size, np.int64), weights, used)

    def take(self, records: Array, size: int) -> "Log":
        """Copy some records to the start of a log of this size."""
        part = Log.empty(size, len(self.weights) > 0)
        for column, source in zip(part[:4], self[:4], strict=True):
            if len(source):
                np.take(source, records, axis=0, out=column[: len(records)], mode="clip")
        part.used[0] = len(records)
        return part

    def sorted(self, first: int, end: int) -> Records:
        """Return the records, which are all of the histograms `first:end`, as `fold` takes them."""
        used = self.used[0]
        starts, order = sort_records(self.owners[:used] - np.int32(first), self.witnesses[:used], end - first)
        witnesses, mass = np.empty(used), np.empty((used, MASS_COLUMNS))
        _unpack(self, order, witnesses, mass)
        return Records(starts, order, witnesses, mass, mass[:0])


@inlined
def append(log: Log, owner: int, key: int, counts: int) -> int:
    """Add a record, and return its number. The caller writes its weights."""
    at = log.used[0]
    log.used[0] = at + 1
    log.owners[at], log.witnesses[at], log.counts[at] = owner, score_of(key), counts
    return int(at)


@inlined
def cell_of(counts: int, cell: int) -> int:
    return counts >> BITS * cell & MOST


@compiled
def _unpack(log: Log, order: Array, witnesses: Array, mass: Array) -> None:
    """Write out the records in the given order, which then becomes the plain one."""
    _, scores, counts, weights, _ = log
    for n in range(len(order)):
        ahead = order[min(n + _AHEAD, len(order) - 1)]
        prefetch(scores, ahead)
        prefetch(counts, ahead)
        prefetch(weights, ahead * CELLS * (len(weights) > 0))
        i = np.uint64(order[n])
        witnesses[n], order[n] = scores[i], n
        for label in range(UNLABELED + 1):
            loose = weights[i, label] if len(weights) else cell_of(counts[i], label)
            tied = weights[i, TIED + label] if len(weights) else cell_of(counts[i], TIED + label)
            mass[n, label] = loose + tied
            if label != UNLABELED:
                mass[n, TIED_NEGATIVE + label] = tied
