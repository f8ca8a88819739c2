"""Confidence intervals: how far a metric may lie from its value on endless rows of the same kind.

They take rows as independent draws, and say nothing of binning. docs/uncertainty.md has their coverage.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..counting.bins import Array, Bins
from ..errors import SettingsError, quoted
from .bounded import mean
from .counts import Counts, false_positive_weight

LEVEL = 0.95
_FEWEST_ROWS = 20
_FEWEST_ERRORS = 5
"""With fewer rows of a label, or fewer that account for what is misranked, a variance is not trusted."""


class Interval(NamedTuple):
    """A confidence interval. Both ends are NaN where there is none."""

    low: float
    high: float


NO_INTERVAL = Interval(math.nan, math.nan)


@lru_cache
def z_of(level: float) -> float:
    if not 0 < level < 1:
        raise SettingsError(f"The confidence level is {quoted(level)}. Give a share such as 0.95.")
    return -NormalDist().inv_cdf((1 - level) / 2)


def wilson(hits: float, misses: float, level: float) -> Interval:
    square, rows = z_of(level) ** 2, hits + misses
    if not rows > 0:
        return NO_INTERVAL
    middle, reach = hits + square / 2, math.sqrt(square * (hits * misses / rows + square / 4))
    return Interval(
        (middle - reach) / (rows + square) if hits else 0.0,
        min((middle + reach) / (rows + square), 1.0) if misses else 1.0,
    )


def of_rate(counts: Counts, rate: str, level: float) -> Interval:
    """Return Wilson's interval, or for balanced accuracy Newcombe's sum of two."""
    tp, fp, fn, tn = counts.tp, counts.fp, counts.fn, counts.tn
    match rate:
        case "accuracy":
            return wilson(tp + tn, fp + fn, level)
        case "precision":
            return wilson(tp, fp, level)
        case "recall":
            return wilson(tp, fn, level)
        case "specificity":
            return wilson(tn, fp, level)
        case "false_positive_rate":
            return wilson(fp, tn, level)
        case "npv":
            return wilson(tn, fn, level)
        case "balanced_accuracy":
            ends = zip(wilson(tp, fn, level), wilson(tn, fp, level), strict=True)
            down, up = (math.hypot(a - counts.recall, b - counts.specificity) / 2 for a, b in ends)
            return Interval(counts.balanced_accuracy - down, counts.balanced_accuracy + up)
    return NO_INTERVAL


def of_fbeta(counts: Counts, beta: float, level: float) -> Interval:
    """Carry over Wilson's interval for hits against errors, of which an F-score is a rising function.

    The two kinds of error weigh differently, so they count as the fewer equal ones that vary as much.
    """
    false = false_positive_weight(beta)
    missed, fn, fp = 1 - false, counts.fn, counts.fp
    unit = (missed**2 * (fn + 1) + false**2 * (fp + 1)) / (missed * (fn + 1) + false * (fp + 1))
    ends = wilson(counts.tp, (missed * fn + false * fp) / unit, level)
    return Interval(*(end / (end + unit * (1 - end)) for end in ends))


def of_roc_auc(value: float, variance: float, fewer: float, level: float) -> Interval:
    """Return DeLong's interval, or on too little data Wilson's for the most that the variance can be."""
    if not _trusted(value, variance, fewer):
        return wilson(value * fewer, (1 - value) * fewer, level)
    reach = z_of(level) * math.sqrt(variance)
    return Interval(max(value - reach, 0.0), min(value + reach, 1.0))


def of_average_precision(value: float, variance: float, positives: float, level: float) -> Interval:
    """Return Wilson's interval for as many rows as would give this variance."""
    rows = value * (1 - value) / variance if variance > 0 and value < 1 else positives
    rows = rows if _trusted(value, variance, positives) else min(rows, positives)
    return wilson(value * rows, (1 - value) * rows, level)


def _trusted(value: float, variance: float, rows: float) -> bool:
    return rows >= _FEWEST_ROWS and value * (1 - value) * min(value, 1 - value) > _FEWEST_ERRORS * variance


def averaged(intervals: Sequence[Interval], weights: Sequence[float] | None = None) -> Interval:
    """Average the ends, which is wide enough however the classes' metrics move together."""
    return Interval(*(mean(ends, weights) for ends in zip(*intervals, strict=True)))


def variances(bins: Bins) -> Array:
    """Return, by histogram, DeLong's variance of ROC-AUC and the delta method's of average precision."""
    from .terms import write_variances

    write_variances(bins.mass, bins.starts, out := np.empty((len(bins), 2)))
    return out
