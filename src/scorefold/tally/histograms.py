"""One thread's way into the histograms of one section."""

from contextlib import nullcontext
from typing import Any

from ..counting.table import Runs, Table
from ..state import layout
from ..state.layout import Dimensions
from ..state.state import State
from .shared import Shared

_MOST_OWN_BINS = 1 << 20


class Histograms:
    def __init__(self, state: State, dimensions: Dimensions, weighted: bool, shared: Shared) -> None:
        self._state, self._settings, self._weighted, self._shared = state, state.settings, weighted, shared
        self._section = state.sections[dimensions]
        self.widths = layout.bins_widths(self._settings, dimensions)
        self._tables: dict[Any, Table] = {}
        self._shares: dict[str, tuple[int, int]] = {}

    def add(self, kind: str, runs: Runs) -> None:
        count, part = len(self._section.groups), self._part(kind)
        share = self._share(kind, count)
        budget = 0 if kind in layout.EXACT_KINDS else share * count * self.widths[kind]
        own = budget <= _MOST_OWN_BINS
        tables = self._tables if own else self._shared.tables
        with nullcontext() if own else self._lock(kind):
            while True:
                if part not in tables:
                    tables[part] = Table(self._section.bins[kind], self._weighted, budget)
                if not (left := tables[part].add(runs, share)):
                    return
                runs = left
                self._fold(kind, tables)

    def fold(self) -> None:
        """Add everything to the section, whose histograms then cover all its groups."""
        for kind in self.widths:
            for tables in (self._tables, self._shared.tables):
                self._fold(kind, tables)

    def _fold(self, kind: str, tables: dict[Any, Table]) -> None:
        with self._lock(kind):
            section, count, part = self._section, len(self._section.groups), self._part(kind)
            histograms, bins = count * self.widths[kind], section.bins[kind]
            if part in tables or len(bins) < histograms:
                table, share = tables.get(part) or Table(bins, False, 0), self._share(kind, count)
                section.bins[kind] = table.fold_into(bins, histograms, share, self._state.weighted)
                tables.pop(part, None)

    def _share(self, kind: str, count: int) -> int:
        if kind not in self._shares or self._shares[kind][0] != count:
            self._shares[kind] = count, layout.share(self._settings, self._section.dimensions, kind, count)
        return self._shares[kind][1]

    def _part(self, kind: str) -> tuple[Any, ...]:
        return self._section.dimensions, kind, self._weighted

    def _lock(self, kind: str) -> Any:
        return self._shared.lock(self._section.dimensions, kind)
