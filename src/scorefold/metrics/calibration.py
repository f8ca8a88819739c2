"""How well scores match the share of positives: the reliability table and its expected error.

The table's bins are scikit-learn's: even, and each with its upper end. The first also has 0.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, Array
from ..errors import SettingsError, quoted
from ..state.thresholds import as_probabilities
from . import sampling
from .bounded import UNDEFINED, Bounded
from .points import Points
from .sampling import Interval

if TYPE_CHECKING:
    import polars as pl

_MOST_BINS = 1000


class CalibrationBin(NamedTuple):
    low: float
    high: float
    rows: Bounded
    positives: Bounded
    mean_score: Bounded
    observed: Bounded
    """The share of positives."""
    interval: Interval
    """The 95% confidence interval of that share."""


class Calibration(NamedTuple):
    bins: list[CalibrationBin]
    """The bins that have rows. There are none where the scores are no probabilities."""
    ece: Bounded
    """The mean distance between `mean_score` and `observed`, weighted by rows."""

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        names = [*CalibrationBin._fields[:-1], "ci_low", "ci_high"]
        rows = [[*own[:2], *(part.value for part in own[2:6]), *own.interval] for own in self.bins]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.Float64), orient="row")


def of(points: Points | None, count: int, logits: bool) -> Calibration:
    if not (isinstance(count, int) and 1 <= count <= _MOST_BINS):
        raise SettingsError(f"bins is {quoted(count)}. Give a whole number from 1 to {_MOST_BINS:,}.")
    if points is None or len(points.tp) == 1:
        return Calibration([], UNDEFINED)
    edges = np.linspace(0, 1, count + 1)
    low, high = (as_probabilities(end, logits) for end in points.ranges)
    p, n = points.mass(POSITIVE), points.mass(NEGATIVE)
    first, last = (_places(edges[1:-1], end) for end in (low, high))
    cut = np.flatnonzero(first != last)

    def sums(places: Array, p: Array, n: Array, low: Array, high: Array) -> Array:
        out, firsts, rows = np.zeros((4, count)), np.flatnonzero(np.diff(places, prepend=-1) != 0), p + n
        out[:, places[firsts]] = [np.add.reduceat(own, firsts) for own in (p, n, rows * low, rows * high)]
        return out

    # The values take a histogram bin that the table cuts as lying below the cut.
    doubted = sums(first[cut], p[cut], n[cut], low[cut], np.minimum(high[cut], edges[first[cut] + 1]))
    tied_p, tied_n = points.ties(cut)
    loose_p, loose_n = np.maximum(p[cut] - tied_p, 0), np.maximum(n[cut] - tied_n, 0)
    inside, witnesses = first == last, as_probabilities(points.witnesses[cut], logits)
    sure = sums(first, p * inside, n * inside, low, high)
    value_p, value_n, *value_scores = sure + doubted
    p, n, least, most = sure + sums(_places(edges[1:-1], witnesses), tied_p, tied_n, *[witnesses] * 2)
    places = np.arange(count)[:, None]
    reach = (first[cut] <= places) & (places <= last[cut])
    more_p, more_n = reach @ loose_p, reach @ loose_n

    rows, more, value_rows, scores = p + n, more_p + more_n, value_p + value_n, sum(value_scores) / 2
    with np.errstate(invalid="ignore"):
        columns = [
            _bounded(value_rows, rows, rows + more),
            _bounded(value_p, p, p + more_p),
            _bounded(
                scores / value_rows,
                (least + more * edges[:-1]) / (rows + more),
                (most + more * edges[1:]) / (rows + more),
            ),
            _bounded(value_p / value_rows, p / (rows + more_n), (p + more_p) / (rows + more_p)),
        ]
    under, over = p - most - more_n * edges[1:], p - least + more_p * (1 - edges[:-1])
    gaps = np.abs(value_p - scores), np.maximum(np.maximum(under, -over), 0), np.maximum(-under, over)
    (ece,) = _bounded(*(np.minimum(gap.sum(keepdims=True) / value_rows.sum(), 1) for gap in gaps))
    bins = []
    for k, (size, positives, score, observed) in enumerate(zip(*columns, strict=True)):
        if value_rows[k] + rows[k]:
            ends = sampling.wilson(positives.value, size.value - positives.value, sampling.LEVEL)
            ends = sampling.NO_INTERVAL if points.weighted else ends
            bins.append(CalibrationBin(k / count, (k + 1) / count, size, positives, score, observed, ends))
    return Calibration(bins, ece)


def _places(cuts: Array, falling: Array) -> Array:
    """Count the cuts below each score, by searching for the few cuts instead of the many scores."""
    sizes = np.diff(np.searchsorted(falling[::-1], cuts, "right"), prepend=0, append=len(falling))
    return np.repeat(np.arange(len(cuts), -1, -1), sizes[::-1])


def _bounded(value: Array, lower: Array, upper: Array) -> list[Bounded]:
    value = np.where(np.isnan(value), (lower + upper) / 2, value)
    return list(map(Bounded, value.tolist(), np.fmin(lower, value).tolist(), np.fmax(upper, value).tolist()))
