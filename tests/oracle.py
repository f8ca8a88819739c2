"""The right answers, from scikit-learn on all rows at once."""

import math

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn import metrics

AREAS = ("roc_auc", "average_precision", "pr_auc")


def near(value, tolerance=1e-12):
    return pytest.approx(value, rel=tolerance, abs=tolerance, nan_ok=True)


def areas(labels, scores, weights=None):
    labels, scores = np.asarray(labels, int), np.asarray(scores)
    if weights is not None:
        labels, scores, weights = (column[weights > 0] for column in (labels, scores, weights))
    if not labels.any():
        return dict.fromkeys(AREAS, math.nan)
    ranks = rankdata(scores)  # scikit-learn refuses infinite scores, and only the order matters.
    precision, recall, _ = metrics.precision_recall_curve(labels, ranks, sample_weight=weights)
    return {
        "roc_auc": math.nan if labels.all() else metrics.roc_auc_score(labels, ranks, sample_weight=weights),
        "average_precision": metrics.average_precision_score(labels, ranks, sample_weight=weights),
        "pr_auc": metrics.auc(recall, precision),
    }


def cells(labels, predicted, weights=None):
    """Return tp, fp, fn and tn."""
    labels, predicted = np.asarray(labels, bool), np.asarray(predicted, bool)
    masks = [labels & predicted, ~labels & predicted, labels & ~predicted, ~labels & ~predicted]
    return [int(mask.sum()) if weights is None else math.fsum(weights[mask]) for mask in masks]


def cells_of(counts):
    return [counts.tp, counts.fp, counts.fn, counts.tn]


def assert_holds(bounded, exact):
    if math.isnan(exact):
        assert np.isnan(list(bounded)).all()
    else:
        assert bounded.lower - 1e-12 <= exact <= bounded.upper + 1e-12, (bounded, exact)
        assert 0 <= bounded.lower <= bounded.value <= bounded.upper <= 1


def assert_areas_hold(report, labels, scores, weights=None):
    for name, exact in areas(labels, scores, weights).items():
        assert_holds(getattr(report, name), exact)


def placements(labels, scores):
    """Return, for each positive and for each negative, the share of its pairs that are ranked rightly."""
    pairs = (np.sign(scores[labels == 1][:, None] - scores[labels == 0]).astype(float) + 1) / 2
    return pairs.mean(axis=1), pairs.mean(axis=0)
