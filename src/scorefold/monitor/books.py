"""Everything that a monitor counts, and that commits in one transaction."""

import json
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from time import time
from typing import Any

import numpy as np

from ..counting.bins import Array
from ..errors import SettingsError
from ..sources.columns import take
from .clock import Clock, by_window
from .events import Labels, Predictions
from .join import Join
from .ledger import Ledger
from .plan import Plan
from .rejects import Rejects
from .status import Counted, Lag, Status
from .store import Store
from .window import present


class Books:
    """One thread at a time uses it. After any exception, only the folder is to be trusted."""

    def __init__(self, plan: Plan, store: Store, entries: dict[str, Any]) -> None:
        self._plan, self._store = plan, store
        counts = Counter(entries.get("head", {}).get("counts", {}))
        changes = "plan" in entries and plan.differences(entries["plan"])
        used = counts["predictions"] - counts["unscored"] + counts["unmatched"] + counts["orphans"]
        if changes and not used:  # It is as good as new, so a first mistake can be put right.
            store.clear(entries)
        head = entries.get("head", {})
        if head and changes:
            raise SettingsError(
                f"{store.name} was counted with other settings: {'; '.join(changes)}. "
                "Go back to those, or start with a new folder."
            )
        store.put("plan", plan.to_dict())
        self.id = entries.get("id") or secrets.token_hex(16)
        store.put("id", self.id)
        self.counts: Counter[str] = Counter(head.get("counts", {}))
        self.rejects = Rejects(store.folder, head.get("rejects", {}))
        self._clock = Clock(plan, head.get("clock", {}))
        self._aged: tuple[int, ...] = ()
        self._values: set[int] = set(head.get("values", ()))
        self._events, self._last_event = self.counts["events"], head.get("last_event")
        self._ledger = Ledger(plan, store, entries, self.counts)
        self._join = (
            Join(plan, store, entries, self.counts, self._ledger, self._see_values)
            if plan.label_wait
            else None
        )
        self._counted = Counted(plan, self._ledger.slices, store.reader)

    def take(self, events: Iterable[Predictions | Labels]) -> None:
        for batch in events:
            if isinstance(batch, Predictions):
                self._predictions(batch)
                given = present(batch.labels.codes, self._plan.missing)
                batch = Labels(*(own if given.all() or not len(own) else own[given] for own in batch.labels))
            if not self._join:
                self._see_values(batch.codes)
            elif len(batch.ids):
                self._join.label(batch, self._clock.watermark)

    def catch_up(self) -> bool:
        """Let time pass, now that all input has been read. Tell if there may be something to commit."""
        if self._aged == self._extent():
            return False
        self._clock.catch_up()
        if self._join:
            self._join.age(self._clock)
        self._ledger.age(self._clock.passed)
        self._aged = self._extent()
        return True

    def _extent(self) -> tuple[int, ...]:
        return self._clock.reached, len(self._ledger.windows), self._join.buckets if self._join else 0

    def commit(self, lags: Sequence[Lag]) -> Status:
        self._ledger.save()
        if self._join:
            self._join.save()
        if self._events != self.counts["events"]:
            self._events, self._last_event = self.counts["events"], time()
        with self._store.failures("written"):
            rejects = self.rejects.save()
        head = {
            "counts": self.counts,
            "rejects": rejects,
            "clock": self._clock.saved(),
            "values": sorted(self._values),
            "lags": list(map(astuple, lags)),
            "last_event": self._last_event,
            "last_commit": time(),
        }
        self._store.put("head", head)
        self._store.commit()
        delays = self._join.delays if self._join else b""
        return Status.of(json.loads(json.dumps(head)), dict(self._ledger.windows), self._counted, delays)

    def _predictions(self, batch: Predictions) -> None:
        rows, times, slices, watched, (ids, _, _) = batch
        if self._join and not (new := self._join.new(ids, times)).all():
            kept = np.flatnonzero(new)
            rows, times, ids, watched = rows[kept], times[kept], ids[kept], [own[kept] for own in watched]
            slices = slices and take(slices, kept)
        if slices:
            rows["slice"] = self._ledger.slice_numbers(slices)
        unscored = int(np.isnan(rows["scores"]).any(axis=1).sum()) if self._plan.columns["scores"] else 0
        self.counts.update(predictions=len(rows), unscored=unscored, future=self._clock.see(times))
        for span, own in self._join.hold(ids, times) if self._join else by_window(times, self._plan.windows):
            picked = rows[own] if isinstance(own, slice) else rows.take(own)
            self._ledger.add(span, picked, [values[own] for values in watched])

    def _see_values(self, codes: Array) -> None:
        """Note the first two label values, to tell a stream that has only one. A correction has no say."""
        if len(self._values) < 2:
            self._values.update(np.unique(codes[codes < self._plan.missing])[:2].tolist())
