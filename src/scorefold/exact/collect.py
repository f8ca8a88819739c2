"""The second pass's tally: it groups and feeds rows as the first did, and then keeps those in doubt."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..counting.bins import Array
from ..counting.ordering import BLOCK, STRAY, route
from ..counting.table import Runs
from ..errors import ChangedError
from ..state.layout import PAIR
from ..state.state import State
from ..tally import Shared, Tally
from ..tally.blocks import Blocks
from ..tally.histograms import Histograms
from .guide import Guide

Sink: TypeAlias = Callable[[int, Array], None]
"""Takes a bucket's number and some of its records."""


def tallies(outline: State, guide: Guide, sink: Sink) -> Callable[[], Tally]:
    """Return what makes each thread's tally."""
    state, shared = outline.copy(), Shared()
    return lambda: Tally(state, shared, partial(_Passing, _Staging(guide, sink)))


class _Staging:
    """One thread's records that wait to fill a chunk."""

    def __init__(self, guide: Guide, sink: Sink) -> None:
        self.guide, self._sink = guide, sink
        # One more bucket takes the rows that are not needed. The odd length keeps buckets apart in the cache.
        self._records: Array = np.empty(
            (guide.buckets + 1, guide.chunk_rows + BLOCK + 24, guide.words), guide.dtype
        )
        self._filled = np.zeros(guide.buckets + 1, np.int64)

    def add(self, runs: Runs) -> None:
        guide, row = self.guide, 0
        while row < len(runs.scores):
            row = route(
                *runs, row, guide.lookup, guide.dropped_bits, guide.chunk_rows, self._records, self._filled
            )
            if row == STRAY:
                raise ChangedError("The input")
            self.flush(guide.chunk_rows)

    def flush(self, least: int = 1) -> None:
        for bucket in np.flatnonzero(self._filled >= least).tolist():
            self._sink(bucket, self._records[bucket, : self._filled[bucket]].copy())
            self._filled[bucket] = 0


class _Passing(Blocks):
    def __init__(self, staging: _Staging, state: State, weighted: bool, shared: Shared) -> None:
        super().__init__(state, weighted, shared, partial(_Collector, staging))
        self._staging = staging

    def fold(self) -> None:
        self._staging.flush()

    def _add_totals(self, kind: str, runs: Runs, score_type: str) -> None:
        """The first pass has these."""


class _Collector(Histograms):
    def __init__(self, staging: _Staging, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._staging = staging

    def add(self, kind: str, runs: Runs) -> None:
        known = self._staging.guide.histograms.get((self._section.dimensions, kind))
        if known is None:
            return
        if runs.owners.max() >= len(known):
            raise ChangedError("The input")
        self._staging.add(runs._replace(owners=runs.owners + known.start))
        if kind == PAIR:
            # A class's own rows are the positives of all its pairs. Pair 0 is empty, and takes no rows.
            width = self._settings.width
            true, own = np.divmod(runs.owners, width)
            for other in range(width):
                owners = np.where(true == own, other * width + own, 0)
                self._staging.add(runs._replace(owners=owners + known.start))
