"""The monitor's time, which the predictions tell, and the windows that it is cut into."""

from collections.abc import Iterator
from functools import lru_cache
from time import time
from typing import Any

import numpy as np

from ..counting.bins import Array, starts_of
from ..counting.rows import placed, places_by_code, sizes_by_code
from ..sources.columns import categories
from ..state.windows import DAY, Windows
from .plan import Plan

LAST_SECOND = (1 << 32) - 2
_FEWEST, _MOST = 5, 1000
_SKEW = 600


class Clock:
    """The watermark is the latest time that is believed. It depends on the times seen, not on their order.

    A time is believed if enough events are at least as late, or if it follows closely on one that is.
    """

    def __init__(self, plan: Plan, saved: dict[str, Any]) -> None:
        self._stride = min(plan.length, plan.label_wait or plan.length, plan.retention)
        self._latest, self._seen = np.array(saved.get("latest", []), np.int64), saved.get("seen", 0)
        self.watermark: int = saved.get("watermark", 0)
        self.passed: int = saved.get("passed", 0)
        """The watermark when the monitor had last read all there was. Only this ends waits and windows."""
        self.shown: int = saved.get("shown", 0)
        """Where rolling views end."""
        self.first: int = saved.get("first", 0)
        """The earliest value of `passed`."""

    def see(self, times: Array) -> int:
        """Return how many times lie in the future, and so are never believed."""
        past = times[times <= time() + DAY]
        if len(past):
            self._seen += len(past)
            later = past[past >= past[-_MOST:].min()]  # Few are left to sort, where times mostly rise.
            later = later[later > self._latest[0]] if len(self._latest) == _MOST else later
            latest = self._latest = np.sort(np.concatenate([self._latest, later]))[-_MOST:]
            latest = latest[-min(max(self._seen // 1000, _FEWEST), _MOST) :]
            jumps = np.flatnonzero(np.diff(latest) > self._stride)
            self.watermark = int(latest[jumps[0] if len(jumps) else -1])
            # After a pause, an event of this very moment must show at once, though it ends no wait yet.
            current = abs(past[-1] - time()) < _SKEW
            self.shown = max(self.watermark, int(past[-1]) * bool(current))
        return len(times) - len(past)

    @property
    def reached(self) -> int:
        """A host whose clock runs ahead, or that logs local time, must end no wait before its time."""
        return min(self.watermark, int(time()) + _SKEW)

    def catch_up(self) -> None:
        self.passed = self.reached
        self.first = min(self.first or self.passed, self.passed)

    def saved(self) -> dict[str, Any]:
        marks = {"watermark": self.watermark, "passed": self.passed, "shown": self.shown, "first": self.first}
        return marks | {"latest": self._latest.tolist(), "seen": self._seen}


@lru_cache(maxsize=1 << 16)
def span_at(windows: Windows, moment: int) -> tuple[int, int]:
    """Return the start and the end of the window that holds a moment."""
    start = windows.start(moment)
    later = start + (windows.seconds or windows.months * 28 * DAY)
    while windows.start(later) <= start:  # Months, and days on which the clocks change, are longer.
        later += DAY if windows.months else windows.step
    return start, windows.start(later)


def by_window(times: Array, windows: Windows) -> Iterator[tuple[tuple[int, int], Any]]:
    """Yield each window's span, with an index that picks its rows in their order."""
    if not len(times):
        return
    span = span_at(windows, int(times.min()) // windows.step * windows.step)
    if times.max() < span[1]:
        yield span, slice(None)
        return
    steps = categories(times // windows.step, "time")
    spans = [span_at(windows, step * windows.step) for step in steps.values]
    numbers = {span: number for number, span in enumerate(sorted(set(spans)))}
    codes = np.array([numbers[span] for span in spans], np.int32)[steps.codes]
    starts = starts_of(sizes_by_code(codes, len(numbers)))
    order = placed(np.arange(len(times)), places_by_code(codes, starts))
    for span, number in numbers.items():
        yield span, order[starts[number] : starts[number + 1]]
