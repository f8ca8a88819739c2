"""Bringing labels and predictions together by id, in either order.

A prediction is remembered for the whole wait, also once it has its label, so that repeats of either
count once. Of several labels for one id, the one with the latest time wins, and then the last to arrive.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..counting.bins import Array
from . import sketches
from .clock import Clock, by_window
from .events import Labels
from .ledger import Ledger, Span
from .plan import Plan
from .pool import Pool, firsts
from .store import Store
from .window import present

PREDICTIONS = "predictions"
_BEFORE_ANY = (0, 0)
"""The bucket of labels without a time that came before the first prediction."""


class Join:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        entries: dict[str, Any],
        counts: Counter[str],
        ledger: Ledger,
        met: Callable[[Array], None],
    ) -> None:
        """`met` is told the first label of each prediction."""
        self._met = met
        self._plan, self._store, self._counts, self._ledger = plan, store, counts, ledger
        self._held, self._early = (Pool(name, plan, store, entries) for name in (PREDICTIONS, "labels"))
        self._saved_delays = tuple(entries.get("delays", ()))
        self.delays = store.read(self._saved_delays)
        self._delays: Any = None
        """The sketch, while it has delays that are not saved."""
        for span in self._held.buckets:
            ledger.hold(span, self._held.labels_of(span))

    @property
    def buckets(self) -> int:
        return len(self._held.buckets) + len(self._early.buckets)

    def new(self, ids: Array, times: Array) -> Array:
        """Tell which predictions are no repeats."""
        new = self._held.find(ids, times) < 0
        new[new] = firsts(ids[new], times[new], self._plan.label_wait) == np.arange(new.sum())
        self._counts["repeats"] += len(new) - int(new.sum())
        return new

    def hold(self, ids: Array, times: Array) -> Iterator[tuple[Span, Any]]:
        """Take new predictions, and yield them by window. Each gets the label that has waited for it."""
        positions, early = np.empty(len(ids), np.int64), self._early
        for span, rows in by_window(times, self._plan.windows):
            positions[rows] = self._held.add(span, ids[rows], times[rows])
            yield span, rows
        if self._counts["unmatched"]:
            found = early.find(ids, times)
            rows = np.flatnonzero(found >= 0)
            rows = rows[present(early.labels[found[rows]], self._plan.missing)]
            found, first = np.unique(found[rows], return_index=True)
            self._pair(positions[rows[first]], early.labels[found], early.stamps[found], 0)
            early.unlabel(found)
            self._counts["unmatched"] -= len(found)

    def label(self, labels: Labels, now: int) -> None:
        ids, codes, times = labels
        found = self._held.find(ids, times)
        if (met := found >= 0).all():
            self._pair(found, codes, times, now)
            return
        self._pair(found[met], codes[met], times[met], now)
        ids, codes, times, early = ids[~met], codes[~met], times[~met], self._early
        found = early.find(ids, times)
        new = np.flatnonzero(found < 0)
        first = new[firsts(ids[new], times[new], self._plan.label_wait)]
        rows = new[first == new]
        arrivals = np.where(times[rows] > 0, times[rows], now)
        if len(untimed := rows[arrivals == 0]):
            found[untimed] = early.add(_BEFORE_ANY, ids[untimed], times[untimed])
            rows, arrivals = rows[arrivals > 0], arrivals[arrivals > 0]
        for span, own in by_window(arrivals, self._plan.windows):
            found[rows[own]] = early.add(span, ids[rows[own]], times[rows[own]])
        found[new] = found[first]
        self._note("unmatched", early.relabel(found, codes, times))

    def age(self, clock: Clock) -> None:
        """End the waits that are over."""
        last = clock.passed - self._plan.label_wait
        for span in [span for span in self._held.buckets if span[1] <= last]:
            self._ledger.settle(span, self._held.drop(span))
        for span in [span for span in self._early.buckets if (span[1] or clock.first + 1) <= last]:
            orphans = int(present(self._early.drop(span), self._plan.missing).sum())
            self._counts.update(orphans=orphans, unmatched=-orphans)

    def save(self) -> None:
        self._early.save()
        for span in self._held.save():
            self._ledger.hold(span, self._held.labels_of(span))
        if self._delays is not None:
            delays, self._delays = self._delays.serialize(), None
            self._store.retire(self._saved_delays)
            self.delays, self._saved_delays = delays, self._store.cut(delays)
            self._store.put("delays", self._saved_delays)

    def _pair(self, positions: Array, codes: Array, times: Array, now: int) -> None:
        held = self._held
        blank = np.flatnonzero(~present(held.labels.take(positions, axis=0), self._plan.missing))
        outcomes = held.relabel(positions, codes, times)
        if outcomes[0] < len(blank):  # Some ids came twice in this batch.
            blank = blank[np.unique(positions[blank], return_index=True)[1]]
        self._met(codes[blank])
        arrived = np.where(times[blank] > 0, times[blank], now).astype(np.float64)
        if len(blank) and sketches.available():
            self._delays = sketches.opened(self.delays) if self._delays is None else self._delays
            sketches.feed(self._delays, np.maximum(arrived - held.times[positions[blank]], 0))
        self._note("joined", outcomes)

    def _note(self, first: str, outcomes: Array) -> None:
        self._counts.update(
            dict(zip((first, "repeated_labels", "corrections"), outcomes.tolist(), strict=True))
        )
