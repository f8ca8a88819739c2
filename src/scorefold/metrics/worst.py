"""Ranking slices by the best that they could be, so that a few unlucky rows crowd out no real problem."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import sampling
from .names import Metric

if TYPE_CHECKING:
    from .report import Report

_LOSSES = ("log_loss", "brier", "ece", "false_positive_rate", "hamming_loss", "fp", "fn")


def first(
    groups: Mapping[Any, "Report"], count: int | None, name: str | None = None
) -> list[tuple[Any, "Report"]]:
    """Sort by ROC-AUC unless a metric is named, and by accuracy where there are no scores."""
    items = list(groups.items())
    metric = Metric.parse(name or ("roc_auc" if any(own._has_scores for _, own in items) else "accuracy"))
    sign = -1 if metric.name in _LOSSES else 1

    def at_best(report: "Report") -> tuple[float, float]:
        value, lower, upper = metric.of(report)
        if math.isnan(value):
            return math.inf, 0
        ends = metric.interval(report, sampling.LEVEL)
        if math.isnan(ends.low) and 0 <= value <= 1:
            # A rough size of the sample will do for an order, and is never shown.
            rows = report.rows * min(report.prevalence, 1 - report.prevalence) or report.rows
            ends = sampling.wilson(value * rows, (1 - value) * rows, sampling.LEVEL)
        best = max(sign * end for end in (value, *ends) if end == end)
        return best + (upper - value if sign > 0 else value - lower), sign * value

    return sorted(items, key=lambda item: at_best(item[1]))[:count]
