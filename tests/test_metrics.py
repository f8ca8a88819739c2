"""Every metric against scikit-learn, or against a recount."""

import itertools
import json

import awkward
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from oracle import near
from scipy.special import expit, softmax
from sklearn import metrics

import scorefold as sf

ROWS = 600


@pytest.fixture(params=["plain", "weighted"])
def weights(request):
    return None if request.param == "plain" else np.random.default_rng(5).random(ROWS)


def reported(labels, scores=None, settings=None, **others):
    accumulator = sf.Accumulator(**settings or {})
    accumulator.update(labels, scores, **others)
    return sf.from_bytes(accumulator.to_bytes()).finalize()


def multiclass(classes=4):
    random = np.random.default_rng(2)
    labels = random.integers(0, classes, ROWS)
    return labels, random.normal(np.eye(classes)[labels])


def assert_rates(counts, labels, predicted, weights):
    def score(function, **options):
        return function(labels, predicted, sample_weight=weights, **options)

    expected = {
        "accuracy": score(metrics.accuracy_score),
        "precision": score(metrics.precision_score),
        "recall": score(metrics.recall_score),
        "f1": score(metrics.f1_score),
        "f0_5": score(metrics.fbeta_score, beta=0.5),
        "f2": score(metrics.fbeta_score, beta=2),
        "specificity": score(metrics.recall_score, pos_label=0),
        "false_positive_rate": 1 - score(metrics.recall_score, pos_label=0),
        "npv": score(metrics.precision_score, pos_label=0),
        "balanced_accuracy": score(metrics.balanced_accuracy_score),
        "mcc": score(metrics.matthews_corrcoef),
        "kappa": score(metrics.cohen_kappa_score),
    }
    assert {name: getattr(counts, name) for name in expected} == near(expected)
    assert counts.fbeta(3) == near(score(metrics.fbeta_score, beta=3))


def assert_averages(decided, labels, predicted, weights):
    for name in ("macro", "weighted", "micro"):
        average = getattr(decided, name)
        expected = metrics.precision_recall_fscore_support(
            labels, predicted, beta=2, average=name, sample_weight=weights
        )
        assert [average.precision, average.recall, average.f2] == near(list(expected[:3]))


def assert_averaged_areas(report, indicators, scores, weights):
    for name in ("macro", "weighted", "micro"):
        average, options = getattr(report, name), {"average": name, "sample_weight": weights}
        oracle.assert_holds(average.roc_auc, metrics.roc_auc_score(indicators, scores, **options))
        exact = metrics.average_precision_score(indicators, scores, **options)
        oracle.assert_holds(average.average_precision, exact)
    assert report.roc_auc == report.macro.roc_auc


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("thresholds", [[0.3, 0.5], np.arange(5, 95) / 100], ids=["few", "many"])
def test_binary_metrics(weights, logits, thresholds):
    labels, raw = awkward.shape("logits", ROWS)
    scores, predicted = expit(raw), (raw > 1).astype(int)
    settings = {"thresholds": thresholds, "logits": logits}
    report = reported(labels, raw if logits else scores, settings, weights=weights, predictions=predicted)
    for threshold in (0.3, 0.5):
        assert_rates(report.at(threshold), labels, (scores >= threshold).astype(int), weights)
    assert_rates(report.decisions, labels, predicted, weights)
    assert report.log_loss == near(metrics.log_loss(labels, scores, sample_weight=weights))
    assert report.brier == near(metrics.brier_score_loss(labels, scores, sample_weight=weights))
    assert report.prevalence == near(np.average(labels, weights=weights))
    assert report.mean_score == near(np.average(scores, weights=weights))
    assert report.majority_accuracy == near(1 - report.prevalence)


def test_log_loss_clips_as_scikit_learn_does():
    labels, scores = [1, 0, 1, 0] * 300, [0.0, 1.0, 1.0, 1e-300] * 300
    assert reported(labels, scores).log_loss == near(metrics.log_loss(labels, scores))


def test_predictions_need_no_scores(weights):
    labels, scores = awkward.shape("balanced", ROWS)
    predicted = (scores > 0.4).astype(int)
    report = reported(labels, weights=weights, predictions=predicted)
    assert_rates(report.decisions, labels, predicted, weights)
    assert report.rows == ROWS and np.isnan(report.roc_auc.value) and "no scores" in report.notes[0]


def test_curves_are_scikit_learns(weights):
    labels, scores = awkward.shape("rounded", ROWS)
    report = reported(labels, scores, weights=weights)
    expected = metrics.roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    assert np.allclose(report.roc_curve()["fpr", "tpr", "threshold"].to_numpy().T, expected)
    precision, recall, thresholds = metrics.precision_recall_curve(labels, scores, sample_weight=weights)
    curve = report.pr_curve()["precision", "recall", "threshold"].reverse()
    assert np.allclose(curve.to_numpy().T, [precision[:-1], recall[:-1], thresholds])


@pytest.mark.parametrize("seed", range(20))
def test_estimates_hold_at_any_threshold(seed):
    random = np.random.default_rng(seed)
    labels, scores, weights = random.random(80) < 0.4, awkward.scores(random, 80), awkward.weights(random, 80)
    report = reported(labels, scores, {"max_bins": int(random.integers(1, 40))}, weights=weights)
    for threshold in [*scores[np.isfinite(scores)][:10], *random.random(10)]:
        exact = sf.Counts(*oracle.cells(labels, scores >= threshold, weights))
        for name in ("tp", "fp", "fn", "tn", "precision", "recall", "f1", "npv", "mcc", "kappa"):
            value, (_, lower, upper) = getattr(exact, name), getattr(report.estimate_at(threshold), name)
            slack = 1e-12 * max(1, abs(value))
            assert np.isnan(value) or lower - slack <= value <= upper + slack, (threshold, name)


def test_scores_that_are_no_probabilities_withhold_what_needs_them():
    labels, scores = awkward.shape("credit score", ROWS)
    report = reported(labels, scores)
    assert np.isnan([report.log_loss, report.brier, report.at(0.5).tp, report.at(0.5).f1]).all()
    assert "logits" in report.notes[0] and "thresholds" in report.notes[0]
    oracle.assert_areas_hold(report, labels, scores)
    declared = reported(labels, scores, {"thresholds": 650})
    assert oracle.cells_of(declared.at(650)) == oracle.cells(labels, scores >= 650)
    with pytest.raises(sf.SettingsError, match="estimate_at"):
        declared.at(600)


def test_sampled_negatives_count_for_those_left_out():
    labels, scores = awkward.shape("balanced", ROWS)
    report = reported(labels, scores, {"negative_rate": 0.05})
    every = np.repeat(np.arange(ROWS), np.where(labels, 1, 20))
    oracle.assert_areas_hold(report, labels[every], scores[every])
    assert_rates(report.at(0.5), labels[every], (scores[every] >= 0.5).astype(int), None)
    assert report.log_loss == near(metrics.log_loss(labels[every], scores[every]))


@pytest.mark.parametrize("logits", [False, True])
def test_multiclass_metrics(weights, logits):
    labels, raw = multiclass()
    scores, predicted, weighted = softmax(raw, axis=1), raw.argmax(axis=1), {"sample_weight": weights}
    settings = {"classes": 4, "logits": logits, "max_bins": 60}
    report = reported(labels, raw if logits else scores, settings, weights=weights)
    decisions = report.decisions
    assert np.allclose(decisions.confusion_matrix, metrics.confusion_matrix(labels, predicted, **weighted))
    assert decisions.accuracy == near(metrics.accuracy_score(labels, predicted, **weighted))
    assert decisions.mcc == near(metrics.matthews_corrcoef(labels, predicted, **weighted))
    assert decisions.kappa == near(metrics.cohen_kappa_score(labels, predicted, **weighted))
    assert report.top_k_accuracy(2) == near(metrics.top_k_accuracy_score(labels, scores, k=2, **weighted))
    assert report.log_loss == near(metrics.log_loss(labels, scores, **weighted))
    assert report.brier == near(metrics.brier_score_loss(labels, scores, **weighted))
    assert_averages(report, labels, predicted, weights)
    assert_averaged_areas(report, np.eye(4)[labels], scores, weights)
    assert_rates(report.per_class[2].decisions, (labels == 2) * 1, (predicted == 2) * 1, weights)
    assert_rates(report.per_class[2].at(0.5), (labels == 2) * 1, (scores[:, 2] >= 0.5) * 1, weights)
    if weights is None:
        oracle.assert_holds(report.roc_auc_ovo, metrics.roc_auc_score(labels, scores, multi_class="ovo"))


def test_columns_named_after_the_classes_may_come_in_any_order():
    labels, raw = multiclass(3)
    names, scores = np.array(["cat", "dog", "eel"]), softmax(raw, axis=1)
    frame = pd.DataFrame(scores, columns=[f"p_{name}" for name in names]).iloc[:, ::-1]
    assert (
        reported(names[labels], frame, {"classes": names}).roc_auc
        == reported(labels, scores, {"classes": 3}).roc_auc
    )


def test_ignored_tokens_are_left_out_and_counted():
    labels, scores = multiclass()
    padded, mask = np.where(np.arange(ROWS) % 7, labels, -100), np.arange(ROWS) % 5 > 0
    kept, settings = (padded >= 0) & mask, {"classes": 4, "logits": True, "ignore_label": -100}
    report = reported(padded.reshape(20, 30), scores.reshape(20, 30, 4), settings, mask=mask.reshape(20, 30))
    assert (report.rows, report.ignored) == (kept.sum(), (~kept).sum())
    assert report.log_loss == near(metrics.log_loss(labels[kept], softmax(scores[kept], axis=1)))


def test_multilabel_metrics(weights):
    random = np.random.default_rng(3)
    labels = (random.random((ROWS, 3)) < [0.1, 0.3, 0.6]).astype(int)
    scores = expit(random.normal(2 * labels - 1)).round(2)
    settings, weighted = (
        {"classes": list("abc"), "multilabel": True, "max_bins": 30},
        {"sample_weight": weights},
    )
    report = reported(labels, scores, settings, weights=weights, predictions=scores > 0.7)
    for decided, predicted in ((report.at(0.5), scores >= 0.5), (report.decisions, scores > 0.7)):
        assert decided.subset_accuracy == near(metrics.accuracy_score(labels, predicted, **weighted))
        assert decided.hamming_loss == near(metrics.hamming_loss(labels, predicted, **weighted))
        assert_averages(decided, labels, predicted, weights)
    assert_averaged_areas(report, labels, scores, weights)
    listed = [list(itertools.compress("abc", row)) for row in labels]
    assert reported(listed, scores, settings, weights=weights).roc_auc == report.roc_auc


def test_slices_and_their_crosses_are_those_of_a_group_by():
    labels, scores = awkward.shape("balanced", ROWS)
    random = np.random.default_rng(4)
    keys = {"shop": random.choice(["a", None], ROWS), "age": random.integers(0, 3, ROWS), "new": labels == 7}
    report = reported(labels, scores, {"by": list(keys)}, by=keys)
    frame = pl.DataFrame({name: values.tolist() for name, values in keys.items()}).with_row_index()
    for names in (["shop"], ["age", "shop"], ["shop", "age", "new"]):
        groups = frame.group_by(names).agg("index").rows()
        assert len(report.by(*names)) == len(groups)
        for *key, rows in groups:
            oracle.assert_areas_hold(report.by(*names)[tuple(key)], labels[rows], scores[rows])
    assert report.by("shop")[None].by("age")[1].roc_auc == report.by("age", "shop")[1, None].roc_auc


def test_json_is_strict_and_keeps_keys_apart_and_the_frame_agrees():
    report = reported([0, 1, 1, 1], [0.1, 0.9, 0.8, 0.3], {"by": "key"}, by={"key": [1, 1, "1", None]})
    data = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert data["roc_auc"] == {"value": 1, "lower": 1, "upper": 1}
    assert (data["schema_version"], data["thresholds"][0]["tp"]) == (1, 2)
    groups = [(group["key"], group["report"]["roc_auc"]["value"]) for group in data["by"]["key"]]
    assert groups == [(1, 1), ("1", None), (None, None)]
    frame = report.to_frame().filter(pl.col("split").is_null(), metric="recall", threshold=0.5)
    assert frame["value"].to_list() == [2 / 3]


def test_slices_that_differ_only_in_case_are_pointed_out():
    report = reported([0, 1], [0.1, 0.9], {"by": "country"}, by={"country": ["de", "DE "]})
    assert len(report.by("country")) == 2 and '"DE ", "de" differ only in case' in report.notes[0]
