"""Counting blocks of rows into every section.

Rows are sorted once, by their group in the cross. Totals are kept for those groups and summed up at the end.
Histograms cannot be, since each section has its own precision.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..counting.bins import Array, starts_of
from ..counting.rows import kept, placed, places_by_code, sizes_by_code
from ..counting.sums import add_totals
from ..counting.table import Runs, read_only
from ..counting.totals import Totals
from ..sources.batch import Rows
from ..state import layout, thresholds
from ..state.layout import PAIR, WHOLE, Dimensions
from ..state.section import Section, add_rows, entries
from ..state.state import State
from .feeds import Feed, Gaps, both, counters, feeds, find_gaps, one_against_rest
from .histograms import Histograms
from .shared import Shared

Parents = dict[Dimensions, Array]
"""See `Groups.parents`."""
_NONE = np.zeros(0)


class Grouped(NamedTuple):
    """Rows in the order of their groups: those from `starts[r]` on belong to `groups[r]`."""

    rows: Rows
    gaps: Gaps
    starts: Array
    groups: Array


class Blocks:
    def __init__(
        self, state: State, weighted: bool, shared: Shared, histograms: Callable[..., Histograms] = Histograms
    ) -> None:
        self._state, self._settings, self._weighted, self._shared = state, state.settings, weighted, shared
        self._histograms = {names: histograms(state, names, weighted, shared) for names in state.sections}
        self._widths = layout.totals_widths(self._settings)
        self._counters = state.whole.counters[:0]
        self._totals = {kind: Totals.empty(0, len(self._settings.cuts), weighted) for kind in self._widths}
        self._cuts: dict[str, Array] = {}
        self._parents: Parents = {}

    def count(self, rows: Rows, groups: Array | None, parents: Parents, score_type: str) -> None:
        """Count rows, each in its group of the cross. Without any dimension they need none."""
        self._grow(parents)
        grouped = self._grouped(rows, groups, len(parents[WHOLE]))
        starts = grouped.starts
        for counter, mask in counters(grouped.rows, grouped.gaps, self._settings):
            if groups is None:
                self._counters[0, counter] += starts[1] if mask is None else np.count_nonzero(mask)
            else:
                self._counters[grouped.groups, counter] += np.diff(
                    starts if mask is None else _kept_starts(starts, mask)
                )
        for feed in feeds(grouped.rows, grouped.gaps, self._settings):
            if runs := self._runs(feed, grouped):
                for kind in feed.totals:
                    self._add_totals(kind, runs, score_type)
                self._add_bins(feed, runs, grouped.groups)
        if PAIR in self._histograms[WHOLE].widths and rows.scores is not None:
            self._count_pairs(rows)

    def fold(self) -> None:
        """Add everything to the state, whose arrays then cover all its groups."""
        for histograms in reversed(self._histograms.values()):
            histograms.fold()
        with self._shared.lock():
            sections = [self._state.sections[names] for names in self._parents]
            sums = list(map(self._summed, sections, self._parents.values()))
            for section, own in zip(sections, sums, strict=True):
                section.counters, section.totals = own
            self._parents = {}

    def _summed(self, section: Section, parents: Array) -> tuple[Array, dict[str, Totals]]:
        count = len(section.groups)
        totals = {
            kind: section.totals[kind].plus(self._totals[kind], entries(parents, width), count * width)
            for kind, width in self._widths.items()
        }
        return add_rows(section.counters, self._counters, parents, count), totals

    def _grow(self, parents: Parents) -> None:
        self._parents, count = parents, len(parents[WHOLE])
        if count > len(self._counters):
            size = max(count, len(self._counters) * 3 // 2)
            self._counters = add_rows(self._counters, self._counters, np.arange(0), size)
            self._totals = {
                kind: self._totals[kind].grown(size * width) for kind, width in self._widths.items()
            }

    def _grouped(self, rows: Rows, groups: Array | None, count: int) -> Grouped:
        if groups is None or groups.strides == (0,):
            starts, present = (
                np.array([0, rows.labels.shape[-1]]),
                np.array([0 if groups is None else int(groups[0])]),
            )
        else:
            sizes = sizes_by_code(groups, count)
            present = np.flatnonzero(sizes)
            starts = starts_of(sizes[present])
            if len(present) > 1:
                places = places_by_code(groups, starts_of(sizes))
                rows = Rows._make(None if array is None else placed(array, places) for array in rows)
        return Grouped(rows, find_gaps(rows, self._settings), starts, present)

    def _runs(self, feed: Feed, grouped: Grouped) -> Runs | None:
        """Lay the lines of a feed end to end, for the histograms of the cross."""
        lines, size = feed.scores.shape
        scores, labels, weights, keep = feed.scores.ravel(), feed.labels.ravel(), _NONE, feed.keep
        starts = grouped.starts
        if lines > 1:
            starts = np.append(np.arange(lines)[:, None] * size + starts[:-1], lines * size)
        if self._weighted:
            weights = np.ones(size) if grouped.rows.weights is None else grouped.rows.weights
            keep = keep if weights.all() else both(keep, weights > 0)
            weights = np.tile(weights, lines) if lines > 1 else weights
        if keep is not None:
            keep = np.ascontiguousarray(np.broadcast_to(keep, (lines, size))).ravel()
            scores, labels, starts = kept(scores, keep), kept(labels, keep), _kept_starts(starts, keep)
            weights = kept(weights, keep) if self._weighted else weights
        if not len(scores):
            return None
        return Runs(
            read_only(scores), read_only(labels), read_only(weights), starts, _owners(grouped.groups, lines)
        )

    def _add_totals(self, kind: str, runs: Runs, score_type: str) -> None:
        if score_type not in self._cuts:
            cuts = thresholds.as_scores(self._settings.cuts, score_type, self._settings.logits)
            self._cuts[score_type] = np.insert(cuts, 0, -np.inf)
        tails = np.exp(-np.abs(runs.scores, dtype=np.float64)) if self._settings.logits else _NONE
        add_totals(*runs, tails, self._cuts[score_type], self._totals[kind])

    def _add_bins(self, feed: Feed, runs: Runs, groups: Array) -> None:
        lines = len(feed.scores)
        for names, histograms in self._histograms.items():
            own, starts = self._parents[names][groups], runs.starts
            if names == WHOLE:
                own, starts = own[:1], starts[:: len(groups)].copy()
            for kind in feed.bins:
                owners = np.tile(own, lines) if histograms.widths[kind] < lines else _owners(own, lines)
                histograms.add(kind, runs._replace(starts=starts, owners=owners))

    def _count_pairs(self, rows: Rows) -> None:
        """The true classes are this kind's groups, and rows without one come last."""
        width = self._settings.width
        grouped = self._grouped(rows, rows.labels, width + 1)
        feed, unlabeled = one_against_rest(grouped.rows, grouped.gaps), grouped.gaps.label
        feed = feed._replace(keep=both(feed.keep, None if unlabeled is None else ~unlabeled))
        if runs := self._runs(feed, grouped._replace(groups=np.minimum(grouped.groups, width - 1))):
            self._histograms[WHOLE].add(PAIR, runs)


def _owners(groups: Array, lines: int) -> Array:
    return groups if lines == 1 else (groups * lines + np.arange(lines)[:, None]).ravel()


def _kept_starts(starts: Array, mask: Array) -> Array:
    """Return where runs start once only the rows of a mask are left."""
    if len(starts) == 2:
        return np.array([0, np.count_nonzero(mask)])
    return np.searchsorted(np.flatnonzero(mask), starts)
