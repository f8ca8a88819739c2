"""One thread's buffer in front of a set of histograms: rows go in fast, and are folded in later."""

import numpy as np

from .bins import MANTISSA, MASS_COLUMNS, Array, Bins, spans, starts_of
from .fold import Records, fold, sort_records
from .rows import order_by_code, sizes_by_code
from .scatter import BASE, CELLS, EMPTY, PAGE, PAGES, ROOM, SHIFT, STRIDE, Log, Slots, collect, scatter

_SHORTEST_LOG = 1 << 16


class Table:
    """Holds rows for histograms that were last seen as `bins`.

    Its grids are theirs at that time, and theirs only get coarser, so its slots always fit into
    their bins. Histograms that it has no slots for, or too few, overflow into the log.
    """

    def __init__(self, bins: Bins, share: int, weighted: bool, rows: int) -> None:
        self._weighted = weighted
        sizes = bins.sizes
        # A few rows are cheaper to sort than a large table is to clear and search.
        worthwhile = rows >= len(bins.witnesses) // 8
        spare = 4096 // max(len(bins), 1) + 4
        self._rooms = np.minimum(sizes + sizes // 4 + spare, share) * worthwhile
        regions = np.zeros((len(bins), 4), np.int64)
        # At most half full, and of a size that the stride of the search does not divide.
        pages = self._rooms * 2 // PAGE + 2
        regions[:, PAGES] = pages + (pages % STRIDE == 0)
        bases = (starts_of(regions[:, PAGES]) + 1) * PAGE
        regions[:, BASE], regions[:, ROOM] = bases[:-1], self._rooms
        regions[:, SHIFT] = np.minimum(bins.shifts, MANTISSA)
        words = np.zeros(2 * bases[-1], np.int64)
        words[::2] = EMPTY
        weights = np.zeros(bases[-1] * CELLS * weighted)
        self._slots = Slots(regions, words, words.view(np.uint8), weights)
        # Folding costs as much as there are bins, so the log grows with them to spread that cost.
        self._log = _new_log(max(_SHORTEST_LOG, len(bins.witnesses) // 4))
        self._extremes = Bins.empty(len(bins)).extremes

    def add(
        self, scores: Array, labels: Array, weights: Array, starts: Array, histograms: Array, row: int
    ) -> int:
        """Count rows from `row` on. Return the first one left, which is the end unless it is full."""
        self._grow(int(histograms.max()) + 1)
        return scatter(
            scores, labels, weights, starts, histograms, row, self._slots, self._log, self._extremes
        )

    def fold_into(self, bins: Bins, count: int, share: int, weighted: bool) -> Bins:
        """Return `bins`, grown to `count` histograms, with this table's rows added."""
        self._grow(count)
        log, slots = self._log, self._slots
        owners = log.owners[: log.used[0]]
        logged = sizes_by_code(owners, count)
        log_starts = starts_of(logged)
        by_owner = order_by_code(owners, log_starts)
        sizes = logged + (self._rooms - slots.regions[:, ROOM])[:count]

        def run(first: int, end: int) -> Records:
            taken = by_owner[log_starts[first] : log_starts[end]]
            part = _new_log(int(sizes[first:end].sum()))
            for column, source in zip(part[:3], log[:3], strict=True):
                np.take(source, taken, axis=0, out=column[: len(taken)], mode="clip")
            part.used[0] = len(taken)
            collect(slots, first, end, part)
            starts, order = sort_records(part.owners - np.int32(first), part.witnesses, end - first)
            return Records(starts, order, part.witnesses, part.mass, part.mass[:0])

        room = min(len(bins.witnesses) + int(sizes.sum()), count * share)
        out = Bins.empty(count, room, weighted)
        out.extremes[:] = self._extremes[:count]
        return fold(bins, (run(*span) for span in spans(sizes)), out, share)

    def _grow(self, count: int) -> None:
        """Point new histograms at the first page, which stays empty: their rows go to the log."""
        missing = count - len(self._rooms)
        if missing > 0:
            missing = max(missing, len(self._rooms) // 2)
            regions = np.zeros((missing, 4), np.int64)
            regions[:, PAGES] = 1
            self._slots = self._slots._replace(regions=np.concatenate([self._slots.regions, regions]))
            self._rooms = np.concatenate([self._rooms, regions[:, ROOM]])
            self._extremes = np.concatenate([self._extremes, Bins.empty(missing).extremes])


def _new_log(size: int) -> Log:
    return Log(np.empty(size, np.int32), np.empty(size), np.empty((size, MASS_COLUMNS)), np.zeros(1, np.int64))
