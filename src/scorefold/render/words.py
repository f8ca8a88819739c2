"""Numbers and names as people read them. A bounded number gets no more digits than its bounds support."""

import math
from datetime import datetime
from typing import Any

from ..errors import printable
from ..metrics.bounded import Bounded
from ..metrics.choice import Choice
from ..metrics.sampling import Interval

_DECIMALS = 4
TITLES = {
    "roc_auc": "ROC-AUC",
    "average_precision": "Average precision",
    "pr_auc": "PR-AUC (trapezoid)",
    "ks": "KS",
    "gini": "Gini",
    "partial_auc": "Partial ROC-AUC",
    "gain": "Gain",
    "lift": "Lift",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "ece": "Calibration error",
    "mean_score": "Mean score",
    "prevalence": "Prevalence",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "f0_5": "F0.5",
    "f2": "F2",
    "specificity": "Specificity",
    "false_positive_rate": "False positive rate",
    "npv": "NPV",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "kappa": "Cohen's kappa",
    "subset_accuracy": "Subset accuracy",
    "hamming_loss": "Hamming loss",
    "tp": "True positives",
    "fp": "False positives",
    "fn": "False negatives",
    "tn": "True negatives",
}


def number(value: Any) -> str:
    """Show a rate. Of a `Bounded`, the last digit shown is off by 1 at most.

    >>> number(Bounded(0.81234, 0.8123, 0.8124)), number(Bounded(0.81234, 0.809, 0.815))
    ('0.8123', '0.81')
    """
    decimals = _DECIMALS
    if isinstance(value, Bounded):
        while decimals and _distance(value, round(value.value, decimals)) > 10**-decimals * (1 + 1e-9):
            decimals -= 1
        if not decimals:
            return f"{math.floor(value.lower * 10) / 10} to {math.ceil(value.upper * 10) / 10}"
        value = value.value
    return (
        "-"
        if math.isnan(value)
        else f"{value:.2e}"
        if 0 < value < 5e-5 and decimals == _DECIMALS
        else f"{value:.{decimals}f}"
    )


def _distance(bounded: Bounded, shown: float) -> float:
    return max(bounded.upper - shown, shown - bounded.lower)


def doubt(bounded: Bounded) -> str:
    distance = _distance(bounded, bounded.value)
    if not distance > 0:
        return "exact" if distance == 0 else ""
    unit = 10.0 ** math.floor(math.log10(distance))
    return f"±{math.ceil(distance / unit) * unit:.0e}"


def amount(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else "-" if math.isnan(value) else f"{value:,.10g}"


def plain(threshold: float) -> str:
    return repr(threshold).removesuffix(".0")


def cut(stop: Choice) -> str:
    """Spell a threshold with all the digits that it takes to get its counts."""
    return f"logit {plain(stop.score)}" if math.isnan(stop.threshold) else plain(stop.threshold)


def name_of(key: Any) -> str:
    if isinstance(key, tuple):
        return " / ".join(map(name_of, key))
    if isinstance(key, datetime):
        return key.isoformat(" ", "seconds" if key.second else "minutes").removesuffix("+00:00")
    text = "(null)" if key is None else printable(str(key)) or '""'
    return text if len(text) <= 40 else text[:37] + "..."


def interval(ends: Interval) -> str:
    """Show a confidence interval, rounded outwards to the digits that its width makes worth reading.

    >>> interval(Interval(0.70312, 0.93788)), interval(Interval(0.90049, 0.90312))
    ('0.70 to 0.94', '0.9004 to 0.9032')
    """
    if math.isnan(ends.low):
        return ""
    width = ends.high - ends.low
    decimals = min(max(1 - math.floor(math.log10(width)), 2), 6) if width > 0 else _DECIMALS
    low, high = math.floor(ends.low * 10**decimals + 1e-9), math.ceil(ends.high * 10**decimals - 1e-9)
    return f"{low / 10**decimals:.{decimals}f} to {high / 10**decimals:.{decimals}f}"


def place(values: dict[str, Any]) -> str:
    """Name a slice, window or class by its columns."""
    return ", ".join(f"{name_of(name)}={name_of(value)}" for name, value in values.items()) or "all rows"
