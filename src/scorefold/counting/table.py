"""One thread's buffer in front of a set of histograms: rows go in fast, and are folded in later."""

from typing import NamedTuple

import numpy as np

from .bins import MANTISSA, Array, Bins, spans, starts_of
from .fold import Records, fold, probe
from .log import CELLS, Log
from .rows import placed, places_by_code, sizes_by_code
from .scatter import BASE, EMPTY, PAGE, PAGES, ROOM, SHIFT, STRIDE, Slots, collect, scatter
from .sieve import Sieve, drain, sift

_SHORTEST_LOG, _LONGEST_LOG = 1 << 17, 1 << 21
_SHORTEST_PROBE = 512
_LEARNING_ROWS = 7.5
"""After so many rows for each bin, most further rows fall into known bins."""
_FEWEST_SIFTED = 1 << 12
_PASSING_COST = 8
"""A row that passes the sieve costs about as much time as so many that it takes save."""
_SPAN = 1 << 15


class Runs(NamedTuple):
    """Rows to count, with no NaN score and no zero weight. Run `r` of `starts` is for `owners[r]`."""

    scores: Array
    labels: Array
    weights: Array
    """Empty where there are none."""
    starts: Array
    owners: Array

    def take(self, rows: Array) -> "Runs":
        """Keep some rows, which have no weights."""
        scores, labels = read_only(self.scores[rows]), read_only(self.labels[rows])
        return Runs(scores, labels, self.weights, np.searchsorted(rows, self.starts), self.owners)

    def after(self, row: int) -> "Runs":
        scores, labels, weights = (column[row:] for column in self[:3])
        return Runs(scores, labels, weights, np.maximum(self.starts - row, 0), self.owners)


class Table:
    """Holds rows for histograms that were last seen as `bins`. They try the sieve, the slots and the log.

    A histogram gets slots when its first rows arrive, on a grid that is known to be no coarser than
    its own will be. So slots always fit into bins.
    """

    def __init__(self, bins: Bins, weighted: bool, budget: int) -> None:
        self._weighted, self._budget, self._rows = weighted, budget, 0
        self._sizes, self._shifts = bins.sizes, bins.shifts
        self._rooms, self._extremes = np.zeros(0, np.int64), Bins.empty().extremes
        self._slots = Slots(np.zeros((0, 4), np.int64), np.zeros(0, np.int64), np.zeros(0))
        self._taken = 0
        self._allocate(PAGE)
        # Folding costs as much as there are bins, so the log grows with them to spread that cost.
        size = max(
            min(2 * budget, _LONGEST_LOG) // (1 + 2 * weighted), len(bins.witnesses) // 4, _SHORTEST_LOG
        )
        self._log = Log.empty(size, weighted)
        self._known = bins if budget and not weighted else None
        self._sieve: Sieve | None = None
        self._losses, self._due = 0, np.inf

    def add(self, runs: Runs, share: int) -> Runs | None:
        """Count rows. Once it is time to fold, return those that are left."""
        overgrown = self._rows > self._taken > 4 * self._budget + _SHORTEST_LOG
        if overgrown or (self._rows > self._due and self._slots.regions[:, SHIFT].any()):
            return runs
        if self._known is not None and self._rows + len(runs.scores) > max(
            len(self._known.witnesses), _FEWEST_SIFTED
        ):
            self._learn(self._known)
        runs = self._sifted(runs)
        self._rows += len(runs.scores)
        self._grow(int(runs.owners.max()) + 1)
        if not self._rooms[runs.owners].all():
            self._open(runs, share)
        row = scatter(*runs, self._slots, self._log, self._extremes)
        return runs.after(row) if row < len(runs.scores) else None

    def _learn(self, known: Bins) -> None:
        """Make a sieve if enough bins are known, and plan the fold after which more will be."""
        self._known, counted = None, known.counted()
        if known.shifts.any() and counted > _LEARNING_ROWS * len(known.witnesses):
            self._sieve = Sieve.of(known)
        # Where ties make every sieve useless, such folds get rarer.
        self._due = max(2 * _LEARNING_ROWS * self._budget, 8 * counted, 4 * _SHORTEST_LOG)

    def _sifted(self, runs: Runs) -> Runs:
        """Return the rows that the sieve does not take."""
        size = len(runs.scores)
        if not self._sieve or self._losses > _FEWEST_SIFTED:
            return runs
        passed = np.empty(size, np.int64)
        count = sift(runs.scores, runs.labels, runs.starts, runs.owners, self._sieve, self._log, passed)
        self._losses = max(self._losses + count - size // _PASSING_COST, 0)
        return runs.take(passed[:count])

    def fold_into(self, bins: Bins, count: int, share: int, weighted: bool) -> Bins:
        """Return `bins`, grown to `count` histograms, with this table's rows added."""
        self._grow(count)
        log, slots = self._log, self._slots
        owners = log.owners[: log.used[0]]
        logged = sizes_by_code(owners, count)
        log_starts = starts_of(logged)
        by_owner = np.arange(len(owners), dtype=np.uint32)
        if count > 1:
            by_owner = placed(by_owner, places_by_code(owners, log_starts))
        sizes = logged + (self._rooms - slots.regions[:, ROOM])[:count]
        if self._sieve:
            sizes[: len(self._sizes)] += self._sizes

        def run(first: int, end: int) -> Records:
            part = log.take(by_owner[log_starts[first] : log_starts[end]], int(sizes[first:end].sum()))
            collect(slots, first, end, part)
            if self._sieve:
                drain(self._sieve, first, end, part)
            return part.sorted(first, end)

        out = Bins.empty(count, min(len(bins.witnesses) + int(sizes.sum()), count * share), weighted)
        out.extremes[:], out.shifts[:] = self._extremes[:count], slots.regions[:count, SHIFT]
        return fold(bins, (run(*span) for span in spans(sizes, _SPAN)), out, share)

    def _open(self, runs: Runs, share: int) -> None:
        closed = np.flatnonzero(self._rooms[runs.owners] == 0)
        owners, first = np.unique(runs.owners[closed], return_index=True)
        starts, ends = runs.starts[closed[first]], runs.starts[closed[first] + 1]
        sizes, shifts = np.zeros((2, len(owners)), np.int64)
        known = owners[owners < len(self._sizes)]
        sizes[: len(known)], shifts[: len(known)] = self._sizes[known], self._shifts[known]
        if self._rows < sizes.sum() // 8:
            return  # A few rows are cheaper to sort than many slots are to clear and search.
        # Where slices arrive one after another, each would otherwise learn its grid through the log.
        for i in np.flatnonzero((ends - starts > max(2 * share, _SHORTEST_PROBE)) & (shifts == 0)):
            shifts[i], occupied = probe(runs.scores[starts[i] : min(ends[i], starts[i] + 4 * share)], share)
            sizes[i] = max(sizes[i], occupied + occupied // 4)
        rooms = np.minimum(sizes + sizes // 4 + 4096 // len(self._rooms) + 4, share + share // 4)
        # At most half full, longer than the stride of the search, and of a size that it does not divide.
        pages = np.maximum(rooms * 2 // PAGE + 1, 2)
        pages += pages % STRIDE == 0
        bases = self._taken + starts_of(pages) * PAGE
        self._allocate(int(bases[-1]))
        regions = self._slots.regions
        regions[owners, BASE], regions[owners, PAGES] = bases[:-1], pages
        regions[owners, SHIFT] = np.minimum(shifts, MANTISSA)
        regions[owners, ROOM] = self._rooms[owners] = rooms

    def _allocate(self, end: int) -> None:
        """Make the slots up to `end` usable."""
        regions, words, weights = self._slots
        if 2 * end > len(words):
            # Memory is only taken where it is touched, so reserving generously spares most moves.
            size = max(2 * end, 4 * self._budget)
            larger = np.empty(2 * size, np.int64), np.empty(size * CELLS * self._weighted)
            larger[0][: 2 * self._taken] = words[: 2 * self._taken]
            larger[1][: CELLS * self._taken] = weights[: CELLS * self._taken]
            self._slots = Slots(regions, *larger)
        self._slots.words[2 * self._taken : 2 * end : 2] = EMPTY
        self._slots.weights[CELLS * self._taken : CELLS * end] = 0
        self._taken = end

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


def read_only(array: Array) -> Array:
    """Arrow's arrays are read-only, and Numba would compile once more for those that are not."""
    view = array.view()
    view.flags.writeable = False
    return view
