"""What a monitor knew at one commit. It never changes, and any thread may read it.

Taking a status costs nothing. A view's numbers of rows cost little; its report is counted from the folder
when it is first asked for, and is then shared by all statuses for as long as its windows stay the same.
"""

import math
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from ..counting.bins import Bins
from ..errors import option
from ..metrics.report import Report
from ..state import layout
from ..state.section import Key
from ..state.state import State
from ..state.storage import PathLike
from ..state.windows import DAY, HOUR
from . import sketches
from .clock import span_at
from .join import PREDICTIONS
from .ledger import Span, saved_slices, saved_windows
from .plan import Plan
from .pool import saved_marks
from .store import Reader
from .window import Window, state_of, without_labels

ROLLING = {"1h": HOUR, "1d": DAY}
_CACHED_BYTES = 1 << 26
_ONE_VALUE = (
    "Every label so far has the same value, so the labeled rows alone would give a false picture. "
    f"If only these labels are ever sent, set {option('default_label')} for the other rows."
)
_NOT_DUE = "Rows still wait for their label, and get the default one only when the wait ends."


@dataclass(frozen=True)
class Counters:
    """Since the folder was made. They only rise, apart from `pending` and `unmatched`."""

    events: int = 0
    """All that were read, predictions and labels, whatever became of them."""
    predictions: int = 0
    """Those that entered a window."""
    unscored: int = 0
    """Those among them that lack a score."""
    rejected: Mapping[str, int] = field(default_factory=dict)
    """Malformed events by kind of reason: "line", "file", or a role such as "time", "scores" or "labels"."""
    filtered: int = 0
    """Left out by `where`."""
    ignored: int = 0
    """Left out on arrival by `mask` or `ignore_label`."""
    repeats: int = 0
    """Predictions whose id had come before."""
    joined: int = 0
    """Predictions that have met a label."""
    repeated_labels: int = 0
    """Labels that changed nothing: the same one again, or an older one."""
    corrections: int = 0
    """Labels that replaced another."""
    pending: int = 0
    """Predictions that wait for a label now."""
    expired: int = 0
    """Predictions whose wait ended without a label. They have the default label, if there is one."""
    unmatched: int = 0
    """Labels that wait for their prediction now."""
    orphans: int = 0
    """Labels whose wait ended without a prediction."""
    other: int = 0
    """Predictions in the slice "(other)", which takes those past `max_slices`."""
    future: int = 0
    """Predictions dated more than a day ahead. They have their windows, but do not move the watermark."""
    aged_out: int = 0
    """Predictions whose windows have passed the retention."""
    offsets_lost: int = 0
    """Kafka offsets that the broker deleted before they were read."""
    gaps: int = 0
    """How often a log or partition was replaced before it was known to have been read to its end."""


@dataclass(frozen=True)
class Lag:
    """How far the monitor is behind one source."""

    role: str
    """"predictions" or "labels"."""
    source: str
    behind: int | None
    """None where it is not known, as for standard input or a broker that does not answer."""
    unit: str
    """"bytes", "files" or "messages"."""
    caught_up: bool


class Counted:
    """The reports of windows and of runs of them, of which the most recently used are kept."""

    def __init__(self, plan: Plan, slices: Sequence[Key], reader: Reader) -> None:
        self.plan, self.slices, self.reader = plan, slices, reader
        self._kept: OrderedDict[Any, tuple[Report, int]] = OrderedDict()
        self._size, self._lock = 0, threading.RLock()

    def report(self, windows: Sequence[Window], blank: Sequence[bool]) -> Report:
        """`blank` tells for each window if its labels are to be left out."""
        key = tuple((window.start, window.end, window.version) for window in windows), tuple(blank)
        with self._lock:
            if key not in self._kept:
                state = self._state(windows, blank)
                parts = (bins for section in state.sections.values() for bins in section.bins.values())
                size = sum(2 * bins.mass.nbytes + 256 * len(bins) + 4096 for bins in parts)
                self._kept[key], self._size = (Report.of(state), size), self._size + size
            self._kept.move_to_end(key)
            while self._size > _CACHED_BYTES and len(self._kept) > 1:
                self._size -= self._kept.popitem(last=False)[1][1]
            return self._kept[key][0]

    def _state(self, windows: Sequence[Window], blank: Sequence[bool]) -> State:
        if len(windows) < 2:
            state = state_of(windows[0] if windows else Window(0, 0), self.plan, self.slices, self.reader)
            return without_labels(state) if any(blank) else state
        # Cut at a round time, so that the same runs come up again as a view rolls on.
        bit = max((windows[0].start ^ windows[-1].start).bit_length() - 1, 0)
        cut = min(sum(window.start >> bit == windows[0].start >> bit for window in windows), len(windows) - 1)
        first, second = self.report(windows[:cut], blank[:cut]), self.report(windows[cut:], blank[cut:])
        return first._readings.state.plus(second._readings.state)


@dataclass(frozen=True, eq=False)
class View:
    """One window, or several merged. It covers the predictions from `start` up to, and without, `end`."""

    start: datetime
    end: datetime
    closed: bool
    """Whether the watermark has passed its end with all input read. A late row can still change it."""
    _windows: Sequence[Window] = field(repr=False)
    _counted: Counted = field(repr=False)
    _doubt: str | None = field(repr=False)
    """Why the labels of a window that lacks some are not to be trusted."""

    @property
    def rolled_up(self) -> bool:
        """Whether any of its windows is a whole day that shorter ones were merged into."""
        windows = self._counted.plan.windows
        return any(span_at(windows, own.start)[1] != own.end for own in self._windows)

    @property
    def predictions(self) -> int:
        return sum(window.predictions for window in self._windows)

    @property
    def labeled(self) -> int:
        """The predictions whose label has arrived."""
        return sum(window.labeled + window.joined for window in self._windows)

    @property
    def defaulted(self) -> int:
        """The predictions that got the default label."""
        return sum(window.defaulted for window in self._windows)

    @property
    def pending(self) -> int:
        """The predictions that still wait for a label."""
        return sum(window.pending for window in self._windows)

    @property
    def coverage(self) -> float:
        """The share of predictions that have a label, be it the default one. NaN where there are none."""
        return (self.labeled + self.defaulted) / self.predictions if self.predictions else math.nan

    @property
    def provisional(self) -> bool:
        """Whether labels are still awaited."""
        return self.pending > 0

    @property
    def withheld(self) -> str | None:
        """Why the labels of some or all of these windows are left out of `report`, if they are."""
        return self._doubt if any(self._blank) else None

    @property
    def report(self) -> Report:
        """The metrics and slices. Rows whose labels are missing or withheld count as `unlabeled`."""
        return self._counted.report(self._windows, self._blank)

    @property
    def state(self) -> State:
        """The counts behind `report`. They must not be changed."""
        return self.report._readings.state

    @property
    def scores(self) -> Bins:
        """The histogram of all scores, one for each class. The first three columns of `mass` add up to it."""
        return self.state.whole.bins[layout.CLASS]

    @property
    def watched(self) -> dict[str, Any]:
        """A DataSketches `kll_doubles_sketch` for each watched column, merged anew at each call."""
        merged = {name: sketches.opened() for name in self._counted.plan.watch}
        for window in self._windows:
            for sketch, blob in zip(merged.values(), window.sketches, strict=True):
                sketch.merge(sketches.opened(self._counted.reader.read([blob])))
        return merged

    @property
    def version(self) -> tuple[Any, ...]:
        """Views of one monitor that have the same version have the same numbers."""
        return (*((window.start, window.end, window.version) for window in self._windows), self.withheld)

    @property
    def _blank(self) -> list[bool]:
        return [
            bool(self._doubt) and w.labeled + w.joined + w.defaulted < w.predictions for w in self._windows
        ]


@dataclass(frozen=True, eq=False)
class Status:
    plan: Plan = field(repr=False)
    """The monitor's options: `settings`, `watch`, `label_wait` (0 without a join), `default_label`, ..."""
    counters: Counters
    lags: tuple[Lag, ...]
    last_event: float | None
    """When an event last arrived, by the wall clock and in seconds since 1970."""
    last_commit: float
    _head: dict[str, Any] = field(repr=False)
    _windows: Mapping[Span, Window] = field(repr=False)
    _counted: Counted = field(repr=False)
    _delays: bytes = field(repr=False)

    @classmethod
    def of(
        cls, head: dict[str, Any], windows: Mapping[Span, Window], counted: Counted, delays: bytes
    ) -> "Status":
        pending = sum(window.pending for window in windows.values()) if counted.plan.label_wait else 0
        counters = Counters(**head["counts"], rejected=dict(head["rejects"]["counts"]), pending=pending)
        lags = tuple(Lag(*lag) for lag in head["lags"])
        return cls(
            counted.plan,
            counters,
            lags,
            head["last_event"],
            head["last_commit"],
            head,
            windows,
            counted,
            delays,
        )

    @property
    def watermark(self) -> datetime | None:
        """The latest time of a prediction that is believed. Stray times far ahead do not move it."""
        return self.plan.windows.show(now) if (now := self._head["clock"]["watermark"]) else None

    def label_delays(self, shares: Sequence[float] = (0.5, 0.9, 0.99)) -> dict[float, float]:
        """Return quantiles of the seconds from a prediction to its first label, once any has come."""
        if not self._delays or (sketch := sketches.opened(self._delays)).is_empty():
            return {}
        return {share: sketch.get_quantile(share, True) for share in shares}

    @cached_property
    def windows(self) -> tuple[View, ...]:
        """Each window that has rows, oldest first. The oldest may be whole days."""
        return tuple(self._view([window], window.start, window.end) for window in self._sorted)

    @cached_property
    def rolling(self) -> dict[str, View]:
        """The windows that reach into the last "1h" and "1d" before the watermark, merged.

        A length is left out if windows are longer than it, and both are before the first prediction.
        """
        now = self._head["clock"]["shown"]
        return {
            name: self.between(now - length + 1, now + 1)
            for name, length in ROLLING.items()
            if now and self.plan.length <= length
        }

    @cached_property
    def total(self) -> View:
        """All windows that are kept."""
        return self.between(-math.inf, math.inf)

    def between(self, since: float, until: float) -> View:
        """Merge the windows that reach into a span of seconds since 1970."""
        windows = [window for window in self._sorted if window.end > since and window.start < until]
        return self._view(
            windows, windows[0].start if windows else 0, max((w.end for w in windows), default=0)
        )

    @cached_property
    def _sorted(self) -> list[Window]:
        return [self._windows[span] for span in sorted(self._windows)]

    def _view(self, windows: list[Window], start: int, end: int) -> View:
        doubt = _ONE_VALUE if len(self._head["values"]) == 1 else None
        doubt = doubt if self.plan.default_label is None else _NOT_DUE
        show, closed = self.plan.windows.show, 0 < end <= self._head["clock"]["passed"]
        return View(show(start), show(end), closed, windows, self._counted, doubt)


@contextmanager
def read_status(folder: PathLike) -> Iterator[Status]:
    """Read the last commit of a monitor's folder, whether it runs or not, and without disturbing it.

    Take reports and sketches inside the block; they stay usable after it.
    """
    reader = Reader(folder)
    try:
        entries = reader.pin()
        plan, windows = Plan.from_dict(entries["plan"]), saved_windows(entries)
        for span, marks in saved_marks(PREDICTIONS, plan, reader, entries):
            windows[span] = windows[span].holding(marks["labels"].copy(), plan.missing, 0)
        counted = Counted(plan, saved_slices(entries, plan), reader)
        head = entries["head"] | {"entries": entries}
        yield Status.of(head, windows, counted, reader.read(entries.get("delays", ())))
    finally:
        reader.close()
