"""Performance from scores alone, on the assumption that a score means what it meant in the reference.

Each row counts as positive by the share of positives that the reference had near its score. So this sees a
model that has grown unsure, and is blind to one that is wrong with its old confidence.
"""

from collections.abc import Iterable

import numpy as np

from ...counting.bins import NEGATIVE, POSITIVE, TIED_NEGATIVE, Array
from ...metrics.counts import RATES, Counts
from ...metrics.names import Metric
from ...metrics.report import Report
from ...metrics.sampling import LEVEL, z_of
from ...state.thresholds import as_scores
from .figure import Figure

RANKED = ("roc_auc", "average_precision", "prevalence")
ESTIMATED = (*RANKED, *RATES, "fbeta")
FEWEST = 30
"""The rows of each label that a reference needs."""
_QUANTILES, _DRAWS = 50, 200


class Calibration:
    """The reference's labels in ranges of scores, none of which holds much of either label."""

    def __init__(self, reference: Report, cuts: Iterable[float]) -> None:
        bins, self._weighted = reference._points.bins, reference._readings.state.weighted
        self._withheld = reference._readings.thresholds_withheld
        labeled = bins.mass[:, POSITIVE] + bins.mass[:, NEGATIVE] > 0
        edges, mass = bins.edges()[labeled], bins.mass[labeled][:, [POSITIVE, NEGATIVE]]
        before = (np.cumsum(mass, axis=0) - mass) / mass.sum(axis=0)
        steps = np.floor(before.sum(axis=1) * _QUANTILES)
        steps += np.searchsorted(sorted(_score(reference, cut) for cut in cuts), edges, "right")
        firsts = np.flatnonzero(np.diff(steps, prepend=-1))
        self._edges, self._mass = edges[firsts[1:]], np.add.reduceat(mass, firsts)

    @classmethod
    def of(cls, reference: Report, cuts: Iterable[float]) -> "Calibration | None":
        if reference.task != "binary":
            return None
        counts = reference._scored[0]
        enough = reference.rows * min(reference.prevalence, 1 - reference.prevalence) >= FEWEST - 1e-9
        return cls(reference, cuts) if counts.positives and enough else None

    def estimates(self, live: Report, metrics: Iterable[Metric]) -> list[Figure]:
        """The intervals cover the sampling of both sets of rows, but not a failure of the assumption."""
        bins, metrics = live._points.bins, list(metrics)
        scores, mass = bins.witnesses, bins.mass[:, :TIED_NEGATIVE].sum(axis=1)
        if not mass.any():
            return [Figure()] * len(metrics)
        ranges = np.searchsorted(self._edges, scores, "right")
        rates = (self._mass[:, 0] / self._mass.sum(axis=1))[ranges]
        cuts = [_score(live, live.settings.main_cut if own.at is None else own.at) for own in metrics]
        reached = np.searchsorted(scores, cuts)

        # The draws are of whole ranges, cut at the thresholds. A fixed seed keeps them from flickering.
        firsts = np.union1d(np.flatnonzero(np.diff(ranges, prepend=-1)), reached[reached < len(scores)])
        random = np.random.default_rng(0)
        labels = random.gamma(self._mass, size=(_DRAWS, *self._mass.shape))[:, ranges[firsts]] + 1e-300
        weighted = self._weighted or live._readings.state.weighted
        sizes = np.add.reduceat(mass, firsts)[:, None] * (not weighted)
        drawn = random.poisson(sizes * (labels / labels.sum(axis=2, keepdims=True))).astype(float)

        figures = []
        for metric, first in zip(metrics, reached.tolist(), strict=True):
            value = float(_values(metric, (mass * rates)[None], (mass * (1 - rates))[None], first)[0])
            draws = _values(metric, drawn[..., 0], drawn[..., 1], int(np.searchsorted(firsts, first)))
            reach = z_of(LEVEL) * float(np.nanstd(draws)) if np.isfinite(draws).mean() > LEVEL else np.nan
            lowest = -1.0 if metric.name in ("mcc", "kappa") else 0.0
            figure = Figure(value, ci_low=max(value - reach, lowest), ci_high=min(value + reach, 1.0))
            withheld = metric.name not in RANKED and metric.at is None and self._withheld
            figures.append(Figure() if withheld else figure)
        return figures


def _score(report: Report, threshold: float) -> float:
    return min(float(as_scores([threshold], kind, report.settings.logits)[0]) for kind in report._score_types)


def _values(metric: Metric, p: Array, n: Array, first: int) -> Array:
    """Work out a metric for each row of positives and negatives by rising score."""
    if metric.name not in RANKED:
        cells = (
            part.sum(axis=1).tolist() for part in (p[:, first:], n[:, first:], p[:, :first], n[:, :first])
        )
        return np.array([metric._rate(counts) for counts in map(Counts, *cells)])
    p, n = p[:, ::-1], n[:, ::-1]
    true, false = np.cumsum(p, axis=1), np.cumsum(n, axis=1)
    positives, negatives = true[:, -1], false[:, -1]
    with np.errstate(invalid="ignore"):
        if metric.name == "roc_auc":
            return (n * (true - p / 2)).sum(axis=1) / (positives * negatives)
        if metric.name == "average_precision":
            return np.nansum(p * true / (true + false), axis=1) / positives
        return positives / (positives + negatives)
