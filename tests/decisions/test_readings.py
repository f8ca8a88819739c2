"""KS, partial AUC, gains, calibration and metrics by name, against scikit-learn, SciPy and brute force."""

import math

import awkward
import numpy as np
import pytest
from drawn import Case, report_of, seeds
from hypothesis import given
from oracle import cells, near
from scipy.stats import ks_2samp, rankdata
from sklearn import metrics
from sklearn.calibration import calibration_curve

import scorefold as sf


def inside(bounded, exact, slack=1e-9):
    assert bounded.lower <= bounded.value <= bounded.upper
    assert bounded.lower - slack * max(abs(exact), 1) <= exact <= bounded.upper + slack * max(abs(exact), 1)


@given(seeds)
def test_ks_partial_auc_and_gains_lie_within_their_bounds(seed):
    case = Case.draw(seed)
    labels, scores, weights = map(case.columns.get, ("labels", "scores", "weights"))
    report, ranks = case.in_parts(seed).finalize(), rankdata(scores)
    positives, negatives, _, _ = cells(labels, np.ones(len(labels)), weights)
    if not (positives and negatives):
        assert np.isnan([*report.ks, *report.partial_auc(0.1)]).all()
        return
    fpr, tpr, _ = metrics.roc_curve(labels, ranks, sample_weight=weights)
    inside(report.ks, np.abs(tpr - fpr).max())
    inside(report.gini, 2 * metrics.auc(fpr, tpr) - 1)
    for share in (0.03, 0.5, 1):
        inside(
            report.partial_auc(share),
            metrics.roc_auc_score(labels, ranks, sample_weight=weights, max_fpr=share),
        )
        flagged = (tpr * positives + fpr * negatives) / (positives + negatives)
        inside(report.lift(share), np.interp(share, flagged, tpr) / share, 1e-6)


@pytest.mark.parametrize("name", awkward.SHAPES)
def test_the_bounds_are_narrow_on_real_shapes(name):
    labels, scores = awkward.shape(name, 150_000)
    report = report_of(labels, scores)
    inside(report.ks, ks_2samp(scores[labels == 1], scores[labels == 0], method="asymp").statistic)
    found = [report.ks, report.partial_auc(0.1), report.gain(0.3), report.calibration().ece]
    assert np.nanmax([bounded.half_width for bounded in found]) < 3e-4


@given(seeds)
def test_the_reliability_table_lies_within_its_bounds(seed):
    random = np.random.default_rng(seed)
    size, count = int(random.choice([3, 50, 2000])), int(random.choice([1, 4, 10, 15]))
    scores = awkward.scores(random, size, probabilities=True).clip(0, 1).astype(random.choice(["f4", "f8"]))
    labels, weights = random.random(size) < scores**2, awkward.weights(random, size)
    found = report_of(labels, scores, weights, max_bins=int(random.choice([1, 3, 30, 5000]))).calibration(
        count
    )
    weights = np.ones(size) if weights is None else weights
    places, table, gap = np.searchsorted(np.linspace(0, 1, count + 1)[1:-1], scores), {}, 0
    for place in set(places[weights > 0]):
        own = places == place
        table[place] = [
            np.average(column[own].astype(float), weights=weights[own]) for column in (scores, labels)
        ]
        gap += abs(table[place][0] - table[place][1]) * weights[own].sum() / weights.sum()
    for own in found.bins:
        place = round(own.low * count)
        inside(own.rows, weights[places == place].sum())
        for bounded, exact in zip((own.mean_score, own.observed), table.get(place, ()), strict=False):
            inside(bounded, exact)
    if table:
        inside(found.ece, gap)


def test_the_reliability_table_is_scikit_learns_with_scores_on_its_edges():
    random = np.random.default_rng(0)
    scores = random.integers(0, 21, 3000) / 20
    labels = random.random(3000) < scores
    table = report_of(labels, scores).calibration().to_frame()
    observed, predicted = calibration_curve(labels, scores, n_bins=10)
    assert table["observed"].to_list() == near(observed) and table["mean_score"].to_list() == near(predicted)


def test_scores_of_exactly_0_and_1_count_and_other_scales_are_withheld():
    found = report_of([0, 1, 1, 0], [0.0, 0.0, 1.0, 1.00001]).calibration()
    assert [(own.rows.value, own.mean_score.value) for own in found.bins] == [(2, 0), (2, 1)]
    assert found.ece == (0.5, 0.5, 0.5)
    assert math.isnan(report_of([0, 1], [-3, 2]).calibration().ece.value)
    assert report_of([0, 1], [0.0, 0.0], logits=True).calibration().ece.value == 0


def test_a_common_score_on_an_edge_of_the_table_leaves_little_doubt():
    labels, scores = awkward.shape("balanced", 300_000)
    scores[::4] = 0.5
    assert report_of(labels, scores).calibration().ece.half_width < 2e-4


def test_metrics_by_name_are_scikit_learns():
    random = np.random.default_rng(1)
    scores = random.dirichlet([1, 1, 1], 500)
    labels = (scores + random.random((500, 3))).argmax(1)
    each, top = np.eye(3)[labels], scores.argmax(1)
    report, several = (
        report_of(labels, scores, classes=3),
        report_of(each, scores, classes=3, multilabel=True),
    )
    for own, name, exact in [
        (report, "F3", metrics.fbeta_score(labels, top, beta=3, average="macro")),
        (report, "weighted.precision", metrics.precision_score(labels, top, average="weighted")),
        (report, "micro.recall@0.3", metrics.recall_score(each, scores >= 0.3, average="micro")),
        (report, "f0.5@0.3", metrics.fbeta_score(each, scores >= 0.3, beta=0.5, average="macro")),
        (report, "mcc", metrics.matthews_corrcoef(labels, top)),
        (report, "fp", (top != labels).sum()),
        (report, "top_2_accuracy", metrics.top_k_accuracy_score(labels, scores)),
        (report, "partial_auc@20%", metrics.roc_auc_score(each, scores, max_fpr=0.2)),
        (report, "micro.AUC", metrics.roc_auc_score(each, scores, average="micro")),
        (several, "accuracy", metrics.accuracy_score(each, scores >= 0.5)),
        (several, "hamming_loss@0.5", metrics.hamming_loss(each, scores >= 0.5)),
        (report.per_class[1], "fpr@.25", (scores[labels != 1, 1] >= 0.25).mean()),
    ]:
        assert list(own.metric(name)) == near([exact] * 3), name
    for name, message in [
        ("recal", "Did you mean .recall"),
        ("lift", "needs a share"),
        ("ks@1", "threshold"),
    ]:
        with pytest.raises(sf.SettingsError, match=message):
            report.metric(name)
