"""Counting a block of rows into the groups of one section."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from ..counting.bins import Array, starts_of
from ..counting.rows import kept, placed, places_by_code, sizes_by_code
from ..counting.sums import add_totals
from ..counting.table import Runs, Table, read_only
from ..counting.totals import Totals
from ..sources.batch import Rows
from ..state import layout, thresholds
from ..state.layout import PAIR, Dimensions
from ..state.section import add_rows
from ..state.state import State
from .feeds import Feed, Gaps, both, feeds, find_gaps, one_against_rest
from .shared import Shared

_NONE = np.zeros(0)
_MOST_OWN_BINS = 1 << 20


class Grouped(NamedTuple):
    """Rows in the order of their groups: those from `starts[r]` on belong to `groups[r]`."""

    rows: Rows
    gaps: Gaps
    starts: Array
    groups: Array


class SectionTally:
    def __init__(self, state: State, dimensions: Dimensions, weighted: bool, shared: Shared) -> None:
        self._state, self._settings, self._weighted, self._shared = state, state.settings, weighted, shared
        self._section = state.sections[dimensions]
        self._totals_widths = layout.totals_widths(self._settings)
        self._bins_widths = layout.bins_widths(self._settings, dimensions)
        self._counters = self._section.counters[:0]
        self._totals = {
            kind: Totals.empty(0, len(self._settings.cuts), weighted) for kind in self._totals_widths
        }
        self._tables: dict[Any, Table] = {}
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
            for tables in (self._tables, self._shared.tables):
                self._fold_bins(kind, tables)
        with self._shared.lock():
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
            keep = np.ascontiguousarray(np.broadcast_to(keep, (lines, size))).ravel()
            scores, labels = kept(scores, keep), kept(labels, keep)
            starts = (
                np.searchsorted(np.flatnonzero(keep), starts)
                if len(starts) > 2
                else starts.clip(0, len(scores))
            )
            weights = kept(weights, keep) if self._weighted else weights
        if not len(scores):
            return
        runs = Runs(
            read_only(scores),
            read_only(labels),
            read_only(weights),
            starts,
            (grouped.groups * lines + line).ravel(),
        )
        for kind in feed.totals:
            self._add_totals(kind, runs, score_type)
        for kind in feed.bins:
            pooled = self._bins_widths[kind] < lines
            self._scatter(kind, runs._replace(owners=np.tile(grouped.groups, lines)) if pooled else runs)

    def _add_totals(self, kind: str, runs: Runs, score_type: str) -> None:
        tails = np.exp(-np.abs(runs.scores, dtype=np.float64)) if self._settings.logits else _NONE
        add_totals(*runs, tails, self._cuts_for(score_type), self._totals[kind])

    def _cuts_for(self, score_type: str) -> Array:
        if score_type not in self._cuts:
            cuts = thresholds.as_scores(self._settings.cuts, score_type, self._settings.logits)
            self._cuts[score_type] = np.insert(cuts, 0, -np.inf)
        return self._cuts[score_type]

    def _scatter(self, kind: str, runs: Runs) -> None:
        share, part = self._shares[kind], self._part(kind)
        budget = 0 if kind in layout.EXACT_KINDS else share * self._count * self._bins_widths[kind]
        own = budget <= _MOST_OWN_BINS
        tables = self._tables if own else self._shared.tables
        with nullcontext() if own else self._lock(kind):
            while True:
                if part not in tables:
                    tables[part] = Table(self._section.bins[kind], self._weighted, budget)
                if not (left := tables[part].add(runs, share)):
                    return
                runs = left
                self._fold_bins(kind, tables)

    def _fold_bins(self, kind: str, tables: dict[Any, Table]) -> None:
        with self._lock(kind):
            section, count, part = self._section, len(self._section.groups), self._part(kind)
            histograms, bins = count * self._bins_widths[kind], section.bins[kind]
            if part in tables or len(bins) < histograms:
                table, share = tables.get(part) or Table(bins, False, 0), self._share(kind, count)
                section.bins[kind] = table.fold_into(bins, histograms, share, self._state.weighted)
                tables.pop(part, None)

    def _part(self, kind: str) -> tuple[Any, ...]:
        return self._section.dimensions, kind, self._weighted

    def _lock(self, kind: str) -> Any:
        return self._shared.lock(self._section.dimensions, kind)
