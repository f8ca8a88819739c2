"""What one histogram says about thresholds that were not declared."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, Array, Bins
from .bounded import UNDEFINED, Bounded
from .counts import CELLS, RATES, Counts
from .points import Points

if TYPE_CHECKING:
    import polars as pl


def _frame(points: Points) -> "pl.DataFrame":
    import polars as pl

    # The curve starts where nothing is predicted positive, but no number lies above an infinite score.
    start = math.nan if points.bins.extremes[0, 1] == math.inf else math.inf
    return pl.DataFrame({"threshold": np.insert(points.edges, 0, start), "tp": points.tp, "fp": points.fp})


def roc_curve(points: Points) -> "pl.DataFrame":
    import polars as pl

    tp, fp = pl.col("tp"), pl.col("fp")
    rates = (fp / fp.last()).alias("fpr"), (tp / tp.last()).alias("tpr")
    return _frame(points).select("threshold", *rates, tp, fp)


def pr_curve(points: Points) -> "pl.DataFrame":
    import polars as pl

    tp, fp = pl.col("tp"), pl.col("fp")
    rates = (tp / (tp + fp)).alias("precision"), (tp / tp.last()).alias("recall")
    return _frame(points).slice(1).select("threshold", *rates, tp, fp)


def gains_curve(points: Points) -> "pl.DataFrame":
    import polars as pl

    tp, fp = pl.col("tp"), pl.col("fp")
    share, gain = (tp + fp) / (tp + fp).last(), tp / tp.last()
    rates = share.alias("share"), gain.alias("gain"), (gain / share).alias("lift")
    return _frame(points).slice(1).select("threshold", *rates, tp, fp)


@dataclass(frozen=True)
class Estimate:
    """Has every count and rate of `Counts`, each as a `Bounded`."""

    fewest: Counts
    """The counts if the threshold is above all rows of the bin that it falls in."""
    most: Counts

    def __getattr__(self, name: str) -> Bounded:
        if name not in CELLS + RATES:
            raise AttributeError(name)
        return self._bounded(attrgetter(name), at_edge=0.0 if name == "mcc" else math.nan)

    def __dir__(self) -> list[str]:
        return [*CELLS, *RATES, "fbeta"]

    def fbeta(self, beta: float) -> Bounded:
        return self._bounded(lambda counts: counts.fbeta(beta))

    def _bounded(self, rate: Callable[[Counts], float], at_edge: float = math.nan) -> Bounded:
        # Every rate moves one way with each count, so its extremes lie at the corners.
        ends = (self.fewest, self.most)
        corners = [rate(Counts(a.tp, b.fp, a.fn, b.tn)) for a in ends for b in ends]
        defined = [corner for corner in corners if corner == corner]
        if not defined:
            return UNDEFINED
        if len(defined) < len(corners) and at_edge == at_edge:
            defined.append(at_edge)
        lower, upper = min(defined), max(defined)
        return Bounded(min(upper, max(lower, rate(self.middle))), lower, upper)

    @property
    def middle(self) -> Counts:
        return Counts(*((getattr(self.fewest, cell) + getattr(self.most, cell)) / 2 for cell in CELLS))


def estimate(bins: Bins, cuts: Array, weighted: bool) -> Estimate:
    """Bound the counts at one threshold, given as each float type among the scores has rounded it."""
    lowest, highest = bins.extremes[0]
    edges, low, high = bins.edges(), float(cuts.min()), float(cuts.max())
    low_edge = replace(bins, starts=np.array([0, 1]), witnesses=np.array([low])).edges()[0]
    surely = 0 if high <= lowest else np.searchsorted(edges, high)
    maybe = len(edges) if low > highest else np.searchsorted(edges, low_edge)

    def counts(first: int) -> Counts:
        kind = np.float64 if weighted else np.int64
        (fp, tp), (tn, fn) = (
            [part[:, label].sum().astype(kind).item() for label in (NEGATIVE, POSITIVE)]
            for part in (bins.mass[first:], bins.mass[:first])
        )
        return Counts(tp, fp, fn, tn)

    return Estimate(counts(int(surely)), counts(int(maybe)))
