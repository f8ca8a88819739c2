"""Counting a block of rows into the groups of one section."""

import threading
from typing import Any, NamedTuple

import numpy as np

from ..counting.bins import Array, starts_of
from ..counting.rows import placed, places_by_code, sizes_by_code
from ..counting.sums import add_totals
from ..counting.table import Runs, Table
from ..counting.totals import Totals
from ..sources.batch import Rows
from ..state import layout, thresholds
from ..state.layout import PAIR, Dimensions
from ..state.section import add_rows
from ..state.state import State
from .feeds import Feed, Gaps, both, feeds, find_gaps, one_against_rest

_NONE = np.zeros(0)


class Locks:
    """One lock for each part of a state, so that a thread's long fold holds up no other part."""

    def __init__(self) -> None:
        self._locks: dict[Any, threading.Lock] = {}

    def __call__(self, *part: Any) -> threading.Lock:
        return self._locks.setdefault(part, threading.Lock())


class Grouped(NamedTuple):
    """Rows in the order of their groups: those from `starts[r]` on belong to `groups[r]`."""

    rows: Rows
    gaps: Gaps
    starts: Array
    groups: Array


class SectionTally:
    def __init__(self, state: State, dimensions: Dimensions, weighted: bool, locks: Locks) -> None:
        self._state, self._settings, self._weighted, self._locks = state, state.settings, weighted, locks
        self._section = state.sections[dimensions]
        self._totals_widths = layout.totals_widths(self._settings)
        self._bins_widths = layout.bins_widths(self._settings, dimensions)
        self._counters = self._section.counters[:0]
        self._totals = {
            kind: Totals.empty(0, len(self._settings.cuts), weighted) for kind in self._totals_widths
        }
        self._tables: dict[str, Table] = {}
        self._shares: dict[str, int] = {}
        self._cuts: dict[str, Array] = {}
        self._count = 0

    def count(
        self,
        rows: Rows,
        gaps: Gaps,
        counters: list[tuple[int, Array | None]],
        groups: Array | None,
        score_type: str,
    ) -> None:
        """Count rows, each in its group. The whole needs no groups."""
        self._grow()
        grouped = self._grouped(rows, gaps, groups, self._count)
        for counter, mask in counters:
            if mask is None:
                self._counters[grouped.groups, counter] += np.diff(grouped.starts)
            elif groups is None:
                self._counters[0, counter] += np.count_nonzero(mask)
            else:
                self._counters[: self._count, counter] += sizes_by_code(groups[mask], self._count)
        for feed in feeds(grouped.rows, grouped.gaps, self._settings):
            self._feed(feed, grouped, score_type)
        if PAIR in self._bins_widths and rows.scores is not None:
            # The true classes are this kind's groups, and rows without one come last.
            grouped = self._grouped(rows, gaps, rows.labels, self._settings.width + 1)
            feed = one_against_rest(grouped.rows, grouped.gaps)
            keep = both(feed.keep, None if grouped.gaps.label is None else ~grouped.gaps.label)
            grouped = grouped._replace(groups=np.minimum(grouped.groups, self._settings.width - 1))
            self._feed(Feed(feed.scores, feed.labels, keep, bins=(PAIR,)), grouped, score_type)

    def fold(self) -> None:
        """Add everything to the state, whose arrays then cover all its groups."""
        for kind in self._bins_widths:
            self._fold_bins(kind)
        with self._locks():
            section, count = self._section, len(self._section.groups)
            counters = add_rows(section.counters, self._counters, np.arange(self._count), count)
            totals = {
                kind: section.totals[kind].plus(
                    self._totals[kind], np.arange(self._count * width), count * width
                )
                for kind, width in self._totals_widths.items()
            }
            section.counters, section.totals, self._count = counters, totals, 0

    def _grow(self) -> None:
        count = len(self._section.groups)
        if count == self._count:
            return
        self._count = count
        self._shares = {kind: self._share(kind, count) for kind in self._bins_widths}
        if count > len(self._counters):
            size = max(count, len(self._counters) * 3 // 2)
            self._counters = add_rows(self._counters, self._counters, np.arange(0), size)
            self._totals = {
                kind: self._totals[kind].grown(size * width) for kind, width in self._totals_widths.items()
            }

    def _share(self, kind: str, count: int) -> int:
        return layout.share(self._settings, self._section.dimensions, kind, count)

    def _grouped(self, rows: Rows, gaps: Gaps, groups: Array | None, count: int) -> Grouped:
        if groups is None:
            return Grouped(rows, gaps, np.array([0, rows.labels.shape[-1]]), np.zeros(1, np.int64))
        sizes = sizes_by_code(groups, count)
        present = np.flatnonzero(sizes)
        if len(present) > 1:
            places = places_by_code(groups, starts_of(sizes))
            rows = Rows._make(None if array is None else placed(array, places) for array in rows)
            gaps = find_gaps(rows, self._settings)
        return Grouped(rows, gaps, starts_of(sizes[present]), present)

    def _feed(self, feed: Feed, grouped: Grouped, score_type: str) -> None:
        lines, size = feed.scores.shape
        scores, labels, weights, keep = feed.scores.ravel(), feed.labels.ravel(), _NONE, feed.keep
        line = np.arange(lines)[:, None]
        starts = np.append(line * size + grouped.starts[:-1], lines * size)
        if self._weighted:
            weights = np.ones(size) if grouped.rows.weights is None else grouped.rows.weights
            keep = keep if weights.all() else both(keep, weights > 0)
            weights = np.tile(weights, lines) if lines > 1 else weights
        if keep is not None:
            kept = np.flatnonzero(np.broadcast_to(keep, (lines, size)))
            scores, labels, starts = scores[kept], labels[kept], np.searchsorted(kept, starts)
            weights = weights[kept] if self._weighted else weights
        if not len(scores):
            return
        runs = Runs(
            _read_only(scores),
            _read_only(labels),
            _read_only(weights),
            starts,
            (grouped.groups * lines + line).ravel(),
        )
        for kind in feed.totals:
            tails = np.exp(-np.abs(scores, dtype=np.float64)) if self._settings.logits else _NONE
            add_totals(*runs, tails, self._cuts_for(score_type), self._totals[kind])
        for kind in feed.bins:
            pooled = self._bins_widths[kind] < lines
            self._scatter(kind, runs._replace(owners=np.tile(grouped.groups, lines)) if pooled else runs)

    def _cuts_for(self, score_type: str) -> Array:
        if score_type not in self._cuts:
            cuts = thresholds.as_scores(self._settings.cuts, score_type, self._settings.logits)
            self._cuts[score_type] = np.insert(cuts, 0, -np.inf)
        return self._cuts[score_type]

    def _scatter(self, kind: str, runs: Runs) -> None:
        row, share = 0, self._shares[kind]
        while True:
            if kind not in self._tables:
                budget = 0 if kind in layout.EXACT_KINDS else share * self._count * self._bins_widths[kind]
                self._tables[kind] = Table(self._section.bins[kind], self._weighted, budget)
            row = self._tables[kind].add(runs, row, share)
            if row == len(runs.scores):
                return
            self._fold_bins(kind)

    def _fold_bins(self, kind: str) -> None:
        with self._locks(self._section.dimensions, kind):
            section, count = self._section, len(self._section.groups)
            histograms, bins = count * self._bins_widths[kind], section.bins[kind]
            if kind in self._tables or len(bins) < histograms:
                table = self._tables.get(kind) or Table(bins, False, 0)
                section.bins[kind] = table.fold_into(
                    bins, histograms, self._share(kind, count), self._state.weighted
                )
                self._tables.pop(kind, None)


def _read_only(array: Array) -> Array:
    """Arrow's arrays are read-only, and Numba would compile once more for those that are not."""
    view = array.view()
    view.flags.writeable = False
    return view
