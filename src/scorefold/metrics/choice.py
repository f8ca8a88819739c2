"""Choosing a threshold after the fact, among those at which the state knows the counts exactly."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

import numpy as np

from ..counting.bins import TOLERANCE, Array
from ..errors import SettingsError, quoted
from ..state.thresholds import as_probabilities, as_scores
from .counts import Counts, check_beta, false_positive_weight
from .names import NUMBER, read_number
from .points import Points
from .separation import check_share

Merit = Callable[[Array, Array], Array]
"""Rates the points with these true and false positives. Those that do not qualify get NaN."""
AIMS = "f1, f2, precision>=0.9, recall>=0.8, fpr<=0.01, cost=1:20, top=500 or top=1%"
_ROUNDINGS = [[Context(digits, way) for way in (None, ROUND_FLOOR, ROUND_CEILING)] for digits in range(1, 18)]


class Choice(NamedTuple):
    threshold: float
    """As `thresholds=` takes it. NaN only for a logit so large that no float can be its probability."""
    counts: Counts
    score: float
    """The same cut on the scale of the scores, which differs for logits."""


Chosen = tuple[str, dict[str, Any], Choice | None]
"""An aim, the model or class that it was for, and the choice."""


@dataclass(frozen=True, repr=False)
class Chooser:
    """Each method returns a `Choice`, or None if no threshold qualifies. The highest wins a draw."""

    _points: Points
    _declared: dict[float, Counts]
    _score_types: Collection[str]
    _logits: bool

    def __call__(self, aim: str) -> Choice | None:
        """Choose by an aim in words, such as "f1", "precision >= 0.9", "cost = 1:20" or "top = 1%"."""
        return parse(aim)(self)

    def best_f(self, beta: float = 1) -> Choice | None:
        check_beta(beta)
        false, positives = false_positive_weight(beta), self._points.tp[-1]
        return self._best(lambda tp, fp: tp / (false * (tp + fp) + (1 - false) * positives), positives)

    def best_recall(self, *, min_precision: float = 0, max_fpr: float = 1) -> Choice | None:
        """Find the most positives at a precision of at least, and a false positive rate of at most."""
        _check_rates(min_precision=min_precision, max_fpr=max_fpr)
        negatives = self._points.fp[-1]

        def merit(tp: Array, fp: Array) -> Array:
            precise = tp / (tp + fp) >= min_precision if min_precision else True
            return np.where(precise & ~(fp / negatives > max_fpr), tp, np.nan)

        return self._best(merit, self._points.tp[-1])

    def best_precision(self, *, min_recall: float) -> Choice | None:
        """Find the highest precision at a recall of at least; of equals, the one with the most recall."""
        _check_rates(min_recall=min_recall)
        positives = self._points.tp[-1]
        return self._best(
            lambda tp, fp: np.where(tp / positives >= min_recall, tp / (tp + fp), np.nan), positives, True
        )

    def lowest_cost(self, *, false_positive: float, false_negative: float) -> Choice | None:
        """Find the lowest total price of both kinds of error."""
        if not (min(false_positive, false_negative) >= 0 and 0 < false_positive + false_negative < math.inf):
            raise SettingsError(
                f"The prices are {false_positive} and {false_negative}. Give 0 or more, and not 0 for both."
            )
        positives = self._points.tp[-1]
        return self._best(lambda tp, fp: -1.0 * false_positive * fp - false_negative * (positives - tp), True)

    def top(self, k: float | None = None, *, share: float | None = None) -> Choice | None:
        """Flag as many rows as fit a budget of `k`, or of a share of all. Unlabeled rows use it up too."""
        if (k is None) == (share is None) or not (k is None or k >= 0):
            raise SettingsError("Give a budget as a number of rows from 0 up, or else as a share.")
        points = replace(self._points, everyone=True)
        flagged = points.tp + points.fp + points.unlabeled
        if share is not None:
            check_share("share", share)
        budget = k if share is None else share * flagged[-1] * (1 + TOLERANCE)
        chooser = replace(self, _points=points, _declared={})
        return chooser._best(lambda *_: np.where(flagged <= budget, flagged, np.nan), True)

    def _best(self, merit: Merit, defined: object, lowest: bool = False) -> Choice | None:
        points, declared = self._points, list(self._declared.items())
        if len(points.tp) == 1 or not defined:
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            merits = merit(
                np.append(points.tp, [counts.tp for _, counts in declared]),
                np.append(points.fp, [counts.fp for _, counts in declared]),
            )
        while not np.isnan(merits).all():
            most = np.nanmax(merits)
            best = np.flatnonzero(merits >= most - abs(most) * (TOLERANCE if points.weighted else 1e-15))
            if best[0] >= len(points.tp):  # A declared threshold inside a bin beats all edges.
                threshold, counts = declared[best[0] - len(points.tp)]
                return Choice(threshold, counts, float(as_scores([threshold], "float64", self._logits)[0]))
            point = int(best[best < len(points.tp)][-1 if lowest else 0])
            if choice := self._named(point):
                return choice
            merits[point] = np.nan
        return None

    def _named(self, point: int) -> Choice | None:
        """Return None if no threshold parts the two bins in every float type that the scores had."""
        lows, highs = self._points.ranges
        below = float(highs[point]) if point < len(highs) else None
        upto = float(lows[point - 1]) if point else math.inf

        def shortest(logits: bool) -> float:
            ends = np.array([-math.inf if below is None else below, upto])
            tried = np.fromiter(_short_numbers(*(as_probabilities(ends, True) if logits else ends)), float)
            tried = tried[(tried >= 0) & (tried <= 1)] if logits else tried
            fits = np.ones(len(tried), bool)
            for name in self._score_types:
                cuts = as_scores(tried, name, logits).astype(np.float64)
                # Narrow scores in a bin start at the first one of their type above its edge.
                before = np.nextafter(cuts.astype(name), -np.inf) if name != "bfloat16" else cuts
                fits &= ((cuts <= upto) | (before < upto)) & (below is None or cuts > below)
            return float(tried[fits][0]) if fits.any() else math.nan

        with np.errstate(over="ignore"):
            score = shortest(False)
            threshold = shortest(True) if self._logits else score
        return None if math.isnan(score) else Choice(threshold, self._points.counts(point), score)


def _short_numbers(low: float, high: float) -> Iterator[float]:
    """Yield numbers around a range by rising number of digits, and of each the most central first."""
    yield 0.0
    anchors = [float(anchor) for anchor in (low / 2 + high / 2, high, low) if math.isfinite(anchor)]
    anchors += [anchor + step * max(abs(anchor), 1) for anchor in anchors[:1] for step in (0.5, -0.5)]
    exact = list(map(Decimal.from_float, anchors))
    for contexts in _ROUNDINGS:
        yield from (float(context.create_decimal(anchor)) for anchor in exact for context in contexts)
    yield from (1.0, -1.0, high, low)


def _check_rates(**rates: float) -> None:
    for name, rate in rates.items():
        if not 0 <= rate <= 1:
            raise SettingsError(f"{name} is {quoted(rate)}. Give a rate from 0 to 1, such as 0.9.")


def parse(aim: str) -> Callable[[Chooser], Choice | None]:
    pattern = rf"(f|precision>=|recall>=|fpr<=|top=|cost=)({NUMBER})(?::({NUMBER}))?"
    match = re.fullmatch(pattern, "".join(aim.lower().split()))
    if not match or (match[1] == "cost=") != bool(match[3]):
        raise SettingsError(f"{quoted(aim)} is no aim for a threshold. Write it like {AIMS}.")
    value = read_number(match[2])
    aims: dict[str, Callable[[Chooser], Choice | None]] = {
        "f": lambda choose: choose.best_f(value),
        "precision>=": lambda choose: choose.best_recall(min_precision=value),
        "recall>=": lambda choose: choose.best_precision(min_recall=value),
        "fpr<=": lambda choose: choose.best_recall(max_fpr=value),
        "top=": lambda choose: choose.top(share=value) if "%" in aim or value < 1 else choose.top(value),
        "cost=": lambda choose: choose.lowest_cost(
            false_positive=value, false_negative=read_number(match[3])
        ),
    }
    return aims[match[1]]
