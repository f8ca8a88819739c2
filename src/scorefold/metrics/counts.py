"""The four counts of a binary decision, and every rate that follows from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import SettingsError, quoted
from .bounded import ratio

CELLS = ("tp", "fp", "fn", "tn")
AVERAGED = ("precision", "recall", "f1", "f0_5", "f2", "specificity")
RATES = ("accuracy", *AVERAGED, "false_positive_rate", "npv", "balanced_accuracy", "mcc", "kappa")
_LARGEST_BETA = 1e10


def check_beta(beta: float) -> None:
    if not beta >= 0:
        raise SettingsError(f"beta must be 0 or more, not {quoted(beta)}.")


def false_positive_weight(beta: float) -> float:
    """Return what a false positive costs an F-score. A false negative costs the rest of 1."""
    return 1 / (1 + min(beta, _LARGEST_BETA) ** 2)


class FScores:
    def fbeta(self, beta: float) -> float:
        raise NotImplementedError

    @property
    def f1(self) -> float:
        return self.fbeta(1)

    @property
    def f0_5(self) -> float:
        return self.fbeta(0.5)

    @property
    def f2(self) -> float:
        return self.fbeta(2)


@dataclass(frozen=True)
class Counts(FScores):
    """Exact counts: integers, or sums of weights.

    >>> Counts(tp=3, fp=1, fn=1, tn=3).mcc
    0.5
    """

    tp: float
    fp: float
    fn: float
    tn: float

    @property
    def positives(self) -> float:
        return self.tp + self.fn

    @property
    def negatives(self) -> float:
        return self.fp + self.tn

    @property
    def accuracy(self) -> float:
        return ratio(self.tp + self.tn, self.positives + self.negatives)

    @property
    def precision(self) -> float:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> float:
        return ratio(self.tp, self.positives)

    def fbeta(self, beta: float) -> float:
        """Return the F-score that weighs recall `beta` times as much as precision."""
        check_beta(beta)
        if beta > _LARGEST_BETA:
            return self.recall
        hits = (1 + beta * beta) * self.tp
        return ratio(hits, hits + beta * beta * self.fn + self.fp)

    @property
    def specificity(self) -> float:
        return ratio(self.tn, self.negatives)

    @property
    def false_positive_rate(self) -> float:
        return ratio(self.fp, self.negatives)

    @property
    def npv(self) -> float:
        return ratio(self.tn, self.tn + self.fn)

    @property
    def balanced_accuracy(self) -> float:
        return (self.recall + self.specificity) / 2

    @property
    def mcc(self) -> float:
        return mcc(self._moments)

    @property
    def kappa(self) -> float:
        return kappa(self._moments)

    @property
    def _moments(self) -> list[float]:
        return moments([(self.tp, self.fp, self.fn, self.tn), (self.tn, self.fn, self.fp, self.tp)])


WITHHELD = Counts(math.nan, math.nan, math.nan, math.nan)


def pooled(classes: Sequence[Counts]) -> Counts:
    if len(classes) == 1:
        return classes[0]
    return Counts(*(sum(getattr(counts, cell) for counts in classes) for cell in CELLS))


def mcc(moments: list[float]) -> float:
    """Return Matthews' correlation."""
    covariance, predicted, actual, _ = moments
    return ratio(covariance, predicted if predicted == actual else math.sqrt(predicted) * math.sqrt(actual))


def kappa(moments: list[float]) -> float:
    """Return Cohen's kappa."""
    covariance, _, _, disagreement = moments
    return ratio(covariance, disagreement)


def moments(classes: Sequence[tuple[float, ...]]) -> list[float]:
    """Sum what `mcc` and `kappa` need, from each class's four counts against the rest."""
    total = sum(classes[0])
    # Python's integers are exact at any size. Weights are scaled, so that their products stay finite.
    scale = 1 if isinstance(total, int) else math.ldexp(1, -max(math.frexp(total)[1], -1000))
    covariance = predicted = actual = disagreement = 0 * scale
    for cells in classes:
        tp, fp, fn, tn = cells if scale == 1 else (cell * scale for cell in cells)
        covariance += tp * tn - fp * fn
        predicted += (tp + fp) * (fn + tn)
        actual += (tp + fn) * (fp + tn)
        disagreement += (tp + fp) * (fp + tn)
    return [covariance, predicted, actual, disagreement]
