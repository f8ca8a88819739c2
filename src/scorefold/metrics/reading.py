"""The numbers of a whole section, worked out together when a report first asks for one of them."""

import math
from collections import defaultdict
from functools import cached_property

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, Array, Bins, agree
from ..state.layout import CLASS, PAIR, Dimensions
from ..state.section import Key, Section
from ..state.state import State
from ..state.values import sort_key
from . import ranking, sampling
from .bounded import UNDEFINED, Bounded, bounded_mean
from .counts import Counts

PROBABILITY_SLACK = 1e-4


class Readings:
    """A state that no longer changes, with the readings that have been made of it."""

    def __init__(self, state: State, settled: dict[Dimensions, dict[str, Array]] | None = None) -> None:
        """`settled` has the areas that a second pass has narrowed, by section and kind."""
        self.state, self._settled = state, settled or {}
        self._made: dict[Dimensions, Reading] = {}

    def __getitem__(self, dimensions: Dimensions) -> "Reading":
        if dimensions not in self._made:
            self._made[dimensions] = Reading(self.state, dimensions, self._settled.get(dimensions, {}))
        return self._made[dimensions]

    @cached_property
    def score_range(self) -> tuple[float, float]:
        extremes = self.state.whole.bins[CLASS].extremes
        return float(extremes[:, 0].min()), float(extremes[:, 1].max())

    @cached_property
    def probabilities(self) -> bool:
        """Whether the scores can be read as probabilities."""
        lowest, highest = self.score_range
        return self.state.settings.logits or (
            lowest >= -PROBABILITY_SLACK and highest <= 1 + PROBABILITY_SLACK
        )

    @property
    def thresholds_withheld(self) -> bool:
        return self.state.settings.thresholds is None and not self.probabilities


class Reading:
    def __init__(self, state: State, dimensions: Dimensions, areas: dict[str, Array]) -> None:
        self._state, self.section = state, state.section(dimensions)
        self._areas = dict(areas)
        self._counts: dict[str, Array] = {}
        self._sums: dict[str, list[list[float]]] = {}
        self._members: dict[tuple[int, ...], dict[Key, dict[Key, int]]] = {}

    def areas(self, kind: str) -> Array:
        """See `ranking.areas`."""
        if kind not in self._areas:
            self._areas[kind] = ranking.areas(
                ranked_bins(self._state, self.section, kind), self._state.weighted
            )
        return self._areas[kind]

    @cached_property
    def variances(self) -> Array:
        """See `sampling.variances`."""
        return sampling.variances(self.section.bins[CLASS])

    def counts(self, kind: str, entries: slice, threshold: int) -> list[Counts]:
        """Return some entries' counts at the threshold with this number."""
        if kind not in self._counts:
            cells = self.section.totals[kind].cells()
            cells = cells.astype(np.float64) if self._state.weighted else cells
            reached, missed = np.cumsum(cells[:, :0:-1], axis=1)[:, ::-1], np.cumsum(cells[:, :-1], axis=1)
            sides = [side[..., label] for side in (reached, missed) for label in (POSITIVE, NEGATIVE)]
            self._counts[kind] = np.stack(sides, axis=-1)
        return [Counts(*cells) for cells in self._counts[kind][entries, threshold].tolist()]

    def total(self, kind: str, entries: slice, name: int) -> float:
        if kind not in self._sums:
            self._sums[kind] = self.section.totals[kind].sums.sum(axis=-1).T.tolist()
        return math.fsum(self._sums[kind][name][entries])

    def histogram(self, kind: str, entry: int) -> Bins:
        return self.section.bins[kind].span(entry, entry + 1)

    def cells(self, kind: str, group: int) -> tuple[Array, Array]:
        """Return the cell numbers of an exact histogram, and their rows or weights."""
        bins = self.histogram(kind, group)
        amounts = bins.mass[:, POSITIVE]
        return bins.witnesses.astype(np.int64), amounts if self._state.weighted else amounts.astype(np.int64)

    def members(self, fixed: tuple[int, ...], values: Key) -> dict[Key, int]:
        """Return, sorted by the rest of their keys, the groups with given values at given positions."""
        if fixed not in self._members:
            free = [i for i in range(len(self.section.dimensions)) if i not in fixed]
            index: dict[Key, dict[Key, int]] = defaultdict(dict)
            for key in sorted(self.section.groups, key=sort_key):
                index[tuple(key[i] for i in fixed)][tuple(key[i] for i in free)] = self.section.groups[key]
            self._members[fixed] = dict(index)
        return self._members[fixed].get(values, {})

    @cached_property
    def one_vs_one(self) -> Bounded:
        """Hand and Till's mean ROC-AUC over ordered pairs of classes, where the state keeps pairs."""
        bins = self.section.bins
        if PAIR not in bins:
            return UNDEFINED
        # Rows that were selected from slices have no pairs.
        paired, every = (bins[kind].mass[:, POSITIVE].sum() for kind in (PAIR, CLASS))
        if not agree(paired, every, self._state.weighted):
            return UNDEFINED
        return bounded_mean(self.areas(PAIR)[:, 0].tolist())


def ranked_bins(state: State, section: Section, kind: str) -> Bins:
    """Return the histograms whose areas are reported.

    Pair `other * width + own` ranks the score of class `own`: its rows are the positives, and those of
    `other` the negatives. A class has no rows against itself.
    """
    bins, width = section.bins[kind], state.settings.width
    if kind != PAIR:
        return bins
    from ..counting.fold import combine

    pairs = np.flatnonzero(~np.eye(width, dtype=bool))
    both = bins.take(np.concatenate([pairs, pairs % width * (width + 1)]))
    return combine(Bins.empty(), both, np.tile(pairs, 2), len(bins), len(bins.witnesses) + 1, state.weighted)
