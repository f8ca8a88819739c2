"""All windows of a monitor: rows go in, and old windows are rolled up to days and finally dropped."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..counting.bins import Array
from ..sources.columns import Categories
from ..state.section import Key
from ..state.state import State
from . import sketches
from .clock import span_at
from .plan import Plan
from .store import Store, size_of, under
from .window import OTHER, Window, as_bytes, present, state_of

Span: TypeAlias = tuple[int, int]
_LOOSE_BYTES = 1 << 18


def saved_windows(entries: dict[str, Any]) -> dict[Span, Window]:
    rows = under(entries, "window/").values()
    windows = map(Window.restored, rows)
    return {(window.start, window.end): window for window in windows}


def saved_slices(entries: dict[str, Any], plan: Plan) -> list[Key]:
    return [(OTHER,) * len(plan.settings.by), *map(tuple, entries.get("slices", ()))]


class Ledger:
    def __init__(self, plan: Plan, store: Store, entries: dict[str, Any], counts: Counter[str]) -> None:
        self._plan, self._store, self._counts = plan, store, counts
        self.windows, self.slices = saved_windows(entries), saved_slices(entries, plan)
        self._numbers = {key: number for number, key in enumerate(self.slices)}
        self._saved_slices = len(self.slices)
        self._version = max((window.version for window in self.windows.values()), default=0)
        self._rows: dict[Span, list[bytes]] = defaultdict(list)
        self._sketches: dict[Span, list[Any]] = {}
        self._changed: set[Span] = set()

    def slice_numbers(self, keys: Categories) -> Array:
        """Number slices in the order of their first rows, up to the limit. The rest get 0, for "other"."""
        if len(self.slices) <= self._plan.max_slices and not self._numbers.keys() >= set(keys.values):
            for code in np.argsort(np.unique(keys.codes, return_index=True)[1]).tolist():
                if keys.values[code] not in self._numbers and len(self.slices) <= self._plan.max_slices:
                    self._numbers[keys.values[code]] = len(self.slices)
                    self.slices.append(keys.values[code])
        numbers = np.array([self._numbers.get(key, 0) for key in keys.values], np.uint16)[keys.codes]
        self._counts["other"] += len(numbers) - int(np.count_nonzero(numbers))
        return numbers

    def add(self, span: Span, rows: Array, watched: Sequence[Array]) -> None:
        window = self.windows.get(span) or Window(*span)
        labeled = 0 if self._plan.label_wait else int(present(rows["labels"], self._plan.missing).sum())
        self._set(
            window._replace(predictions=window.predictions + len(rows), labeled=window.labeled + labeled)
        )
        self._rows[span].append(rows.tobytes())
        for sketch, values in zip(self._opened(span), watched, strict=True):
            sketches.feed(sketch, values)

    def hold(self, span: Span, labels: Array) -> None:
        """Show the labels that a window's waiting rows have so far."""
        self._version += 1
        self.windows[span] = self.windows[span].holding(labels, self._plan.missing, self._version)

    def settle(self, span: Span, labels: Array) -> None:
        """Give a window's rows their labels for good, since their wait is over."""
        plan = self._plan
        lacking = ~present(labels, plan.missing)
        expired = int(lacking.sum())
        self._counts["expired"] += expired
        window = self.windows[span]
        window = window._replace(labels=labels, labeled=window.labeled + len(labels) - expired)
        if plan.default_label is not None:
            labels[lacking] = plan.default_codes
            window = window._replace(defaulted=window.defaulted + expired)
        if size_of(window.rows) + sum(map(len, self._rows.get(span, ()))) > _LOOSE_BYTES:
            self._replace_counts(window, self._counted(window))
            return
        content = bytearray().join([self._store.read(window.rows), *self._rows.get(span, ())])
        np.frombuffer(content, plan.row_type)["labels"][-len(labels) :] = labels
        self._store.retire(window.rows)
        self._rows[span] = [bytes(content)]
        self._set(window._replace(rows=(), labels=None, joined=0))

    def age(self, now: int) -> None:
        """Roll up and drop the windows whose time has come. The join has let go of them by then."""
        plan, days = self._plan, defaultdict(list)
        # One window longer than the wait, so that alerts see the last of each day once it is final.
        kept = max(plan.roll_up_after, plan.label_wait and plan.label_wait + plan.length)
        for span in [span for span in self.windows if span[1] + min(kept, plan.retention) <= now]:
            day = span_at(plan.days, span[0]) if plan.days else span
            # A day goes as a whole, so that a part of one never passes for all of it.
            if (day if kept < plan.retention else span)[1] + plan.retention <= now:
                self._counts["aged_out"] += self._drop(span).predictions
            elif day != span and day[1] + kept <= now:
                days[day].append(span)
        for day, spans in days.items():
            self._roll_up(day, spans)

    def _roll_up(self, day: Span, spans: list[Span]) -> None:
        total = self.windows.setdefault(day, Window(*day))
        parts = [self.windows[span] for span in spans]
        self._rows[day] += [rows for span in spans for rows in self._rows.get(span, ())]
        # Loose rows are counted in one go, which is what makes a long history of small windows quick.
        state = self._counted(
            total._replace(rows=tuple(blob for own in (total, *parts) for blob in own.rows))
        )
        for span, part in zip(spans, parts, strict=True):
            state = state.plus(self._counted(Window(0, 0, state=part.state))) if part.state else state
            for sketch, own in zip(self._opened(day), self._opened(span), strict=True):
                sketch.merge(own)
            self._drop(span)
            total = total._replace(
                predictions=total.predictions + part.predictions,
                labeled=total.labeled + part.labeled,
                defaulted=total.defaulted + part.defaulted,
            )
        self._replace_counts(total, state)

    def save(self) -> None:
        store = self._store
        for span in list(self._rows):
            window, fresh = self.windows[span], sum(map(len, self._rows[span]))
            # Counting rewrites the state, so it waits until the rows are worth that.
            if self._plan.label_wait or size_of(window.rows) + fresh < _LOOSE_BYTES + 2 * size_of(
                window.state
            ):
                self._set(window._replace(rows=store.appended(window.rows, b"".join(self._rows.pop(span)))))
            else:
                self._replace_counts(window, self._counted(window))
        for span, own in self._sketches.items():
            store.retire(self.windows[span].sketches)
            blobs = tuple(store.add(sketch.serialize()) for sketch in own)
            self._set(self.windows[span]._replace(sketches=blobs))
        for span in self._changed:
            store.put(
                "window/{}/{}".format(*span), self.windows[span].saved() if span in self.windows else None
            )
        if self._saved_slices < len(self.slices):
            store.put("slices", self.slices[1:])
        self._sketches, self._changed, self._saved_slices = {}, set(), len(self.slices)

    def _opened(self, span: Span) -> list[Any]:
        if self._plan.watch and span not in self._sketches:
            saved = [sketches.opened(self._store.read([blob])) for blob in self.windows[span].sketches]
            self._sketches[span] = saved or [sketches.opened() for _ in self._plan.watch]
        return self._sketches.get(span, [])

    def _counted(self, window: Window) -> State:
        fresh = b"".join(self._rows.pop((window.start, window.end), ()))
        return state_of(window, self._plan, self.slices, self._store, fresh)

    def _replace_counts(self, window: Window, state: State) -> None:
        self._store.retire(window.state + window.rows)
        self._set(window._replace(state=self._store.cut(as_bytes(state)), rows=(), labels=None, joined=0))

    def _set(self, window: Window) -> None:
        self._version += 1
        self.windows[window.start, window.end] = window._replace(version=self._version)
        self._changed.add((window.start, window.end))

    def _drop(self, span: Span) -> Window:
        window = self.windows.pop(span)
        self._rows.pop(span, None)
        self._sketches.pop(span, None)
        self._store.retire(window.state + window.rows + window.sketches)
        self._changed.add(span)
        return window
