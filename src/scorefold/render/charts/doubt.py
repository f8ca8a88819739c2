"""The two kinds of doubt about a value, always kept apart: binning bounds and confidence intervals."""

import math
from collections.abc import Sequence

import numpy as np

from ...counting.bins import TOLERANCE, Array
from ...metrics.bounded import UNDEFINED, Bounded
from ...metrics.report import Report
from ...metrics.sampling import NO_INTERVAL, Interval
from .. import words
from .shapes import BINNING, CONFIDENCE, Numbers, Series

_MOST_DOTS = 40


class Readout:
    """One metric of many reports, of which some may be missing."""

    def __init__(self, metric: str, parts: Sequence[Report | None]) -> None:
        self.values = [part.metric(metric) if part else UNDEFINED for part in parts]
        self.intervals = [part.interval(metric) if part else NO_INTERVAL for part in parts]

    def series(self, name: str, tint: str, x: Numbers = (), tips: Sequence[str] = ()) -> Series:
        return series_of(name, tint, x, self.values, self.intervals, tips)

    def columns(self, title: str, named: bool) -> dict[str, list[str]]:
        doubts = [words.doubt(value) for value in self.values]
        columns = {
            BINNING: doubts * any(doubt.startswith("±") for doubt in doubts),
            CONFIDENCE: [words.interval(ends) for ends in self.intervals],
        }
        prefix = f"{title}: " * named
        own = {prefix + name: texts for name, texts in columns.items() if any(texts)}
        return {title: list(map(words.number, self.values))} | own


def series_of(
    name: str,
    tint: str,
    x: Numbers,
    values: Sequence[Bounded],
    intervals: Sequence[Interval],
    tips: Sequence[str],
) -> Series:
    """Draw values with both kinds of doubt: as dots while they are few, and else as a line."""
    y = [value.value for value in values]
    return Series(
        name, "dots" if len(x) <= _MOST_DOTS else "line", x, y, tint, tips, limits(intervals), boxes(values)
    )


def doubts(value: Bounded, ends: Interval) -> list[str]:
    """Name the two kinds of doubt about a value, where it has them."""
    sampling = [f"95% CI: {words.interval(ends)}"] * (not math.isnan(ends.low))
    return sampling + [f"{BINNING}: {words.doubt(value)}"] * (value.half_width > 0)


def span(rows: Bounded) -> str:
    """Show a count, and how far binning may have moved it."""
    reach = max(rows.upper - rows.value, rows.value - rows.lower)
    if reach > rows.value / 10:
        return f"{words.amount(rows.lower)} to {words.amount(rows.upper)}"
    return words.amount(rows.value) + f" ±{words.amount(reach)}" * (reach > rows.value * TOLERANCE)


def boxes(values: Sequence[Bounded]) -> tuple[Array, Array] | None:
    """Return the binning bounds, unless all are narrower than a line of ink."""
    return (
        limits([value[1:] for value in values]) if any(value.half_width > 2e-3 for value in values) else None
    )


def limits(pairs: Sequence[Sequence[float]]) -> tuple[Array, Array] | None:
    """Return all lower and all upper ends, or None if no pair has room between them."""
    low, high = np.array(pairs, float).reshape(-1, 2).T
    return (low, high) if (high > low).any() else None
