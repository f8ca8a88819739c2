"""Kinds of fault that metric libraries have had, each on a small input."""

import math
import tracemalloc

import numpy as np
import polars as pl
import pytest
from oracle import cells, cells_of, near

import scorefold as sf


def counted(*batches, **settings):
    accumulator = sf.Accumulator(**settings)
    for batch in batches:
        accumulator.update(*batch)
    return accumulator


def report(*batches, **settings):
    return counted(*batches, **settings).finalize()


def test_no_batch_is_taken_for_logits():
    assert tuple(report(([0, 1], [0.8, 0.9]), ([0, 1], [-1, 1.2])).roc_auc) == (1, 1, 1)


def test_large_logits_stay_apart():
    found = report(([0, 0, 1, 1], [41, 44, 47, 52]), logits=True)
    assert tuple(found.roc_auc) == (1, 1, 1)
    assert found.log_loss == near(-math.log(np.finfo(float).eps) / 2)


def test_multiclass_logits_are_ranked_as_their_softmax(data):
    rows, classes = pl.read_csv(data / "yardstick_hpc_cv.csv"), ["VF", "F", "M", "L"]
    logits = np.log(rows[classes].to_numpy()) + np.random.default_rng(0).normal(0, 30, (len(rows), 1))
    assert report((rows["obs"], logits), classes=classes, logits=True).roc_auc.value == near(0.86926, 5e-6)


def test_tiny_scores_stay_apart():
    assert tuple(report(([0, 0, 1, 1], [1e-4, 2e-4, 3e-4, 4e-4])).roc_auc) == (1, 1, 1)


def test_counters_do_not_stall():
    size = 2**24 + 1
    found = report((np.ones(size, np.int8), np.full(size, 0.9, np.float32)))
    assert found.at(0.5).tp == found.roc_curve()["tp"][-1] == 16_777_217


def test_products_of_counts_do_not_overflow():
    accumulator = counted(([1, 1, 1, 1, 0, 0, 0, 0], [0.8, 0.8, 0.8, 0.2, 0.8, 0.2, 0.2, 0.2]))
    for _ in range(30):
        accumulator.merge(accumulator, duplicates="count")
    found = sf.from_bytes(accumulator.to_bytes()).finalize()
    assert (found.rows, found.roc_auc.value, found.at(0.5).mcc) == (8 * 2**30, 0.75, 0.5)


@pytest.mark.parametrize("weight", [2.0**30, 1e-300, 1e270])
def test_the_scale_of_weights_changes_no_rate(weight):
    accumulator = sf.Accumulator()
    accumulator.update(
        [1, 1, 1, 1, 0, 0, 0, 0], [0.8, 0.8, 0.8, 0.2, 0.8, 0.2, 0.2, 0.2], weights=[weight] * 8
    )
    found = accumulator.finalize()
    assert (found.roc_auc.value, found.at(0.5).mcc, found.at(0.5).kappa) == near((0.75, 0.5, 0.5))


def test_a_score_at_the_threshold_is_positive_everywhere():
    found = report(([1, 0, 1], [0.5, 0.5, 0.9]))
    assert (found.at(0.5).tp, found.at(0.5).fp) == (2, 1)
    for curve in (found.roc_curve(), found.pr_curve()):
        assert curve.filter(threshold=0.5).select("tp", "fp").row(0) == (2, 1)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("score", [0.7, 0.1, 0.9])
def test_a_threshold_is_rounded_as_the_scores_are(kind, score):
    batch = [1, 1], np.array([score, np.nextafter(kind(score), kind(0))], kind)
    assert report(batch, thresholds=score).at(score).tp == 1
    assert tuple(report(batch).estimate_at(score).tp) == (1, 1, 1)


@pytest.mark.parametrize("seed", range(5))
def test_ties_are_not_broken_by_row_order(seed):
    order = np.random.default_rng(seed).permutation(5)
    found = report((np.array([0, 1, 0, 1, 0])[order], np.array([0.3, 0.3, 0.3, 0.8, 0.1])[order]))
    assert (found.roc_auc.value, found.average_precision.value) == near((5 / 6, 0.75))


def test_the_trapezoid_is_not_average_precision():
    found = report(([1, 0, 0, 0, 0], [0.4] * 5))
    assert (found.average_precision.value, found.pr_auc.value) == near((0.2, 0.6))


@pytest.mark.parametrize("max_bins", [1, 2, 3, 4, 100])
def test_each_curve_point_equals_a_recount(max_bins):
    labels, scores = np.array([1, 0, 1, 0]), np.array([0.9, 0.8, 0.4, 0.3])
    found = report((labels, scores), max_bins=max_bins)
    for threshold, fpr, tpr, tp, fp in found.roc_curve().rows():
        assert [tp, fp] == [2 * tpr, 2 * fpr] == cells(labels, scores >= threshold)[:2]
    for threshold, precision, recall, tp, fp in found.pr_curve().rows():
        assert [tp, fp] == cells(labels, scores >= threshold)[:2]
        assert (precision, recall) == (tp / (tp + fp), tp / 2)


def test_workers_areas_are_not_averaged():
    assert (counted(([0, 1], [0.1, 0.2])) + counted(([0, 1], [0.7, 0.8]))).finalize().roc_auc.value == 0.75


def test_a_shard_may_have_one_class():
    assert (counted(([0, 0], [0.1, 0.7])) + counted(([1, 1], [0.2, 0.8]))).finalize().roc_auc.value == 0.75


def test_a_shard_may_be_empty():
    found = sf.merge([counted(([], [])), counted(([1], [0.6])), counted(([0, 1], [0.4, 0.2]))]).finalize()
    assert (found.rows, found.roc_auc.value, found.average_precision.value) == near((3, 0.5, 5 / 6))


def test_memory_follows_rows_plus_thresholds():
    random = np.random.default_rng(0)
    labels, scores, thresholds = random.integers(0, 2, 10**6), random.random(10**6), np.linspace(0, 1, 10_000)
    report((labels[:9], scores[:9]))
    tracemalloc.start()
    found = report((labels, scores), thresholds=thresholds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8
    for threshold in thresholds[::999]:
        assert cells_of(found.at(threshold)) == cells(labels, scores >= threshold)


def test_a_nan_score_gets_no_rank():
    found = report(([1, 0, 1, 0], [0.8, 0.3, math.nan, 0.9]))
    assert (found.roc_auc.value, found.rows, found.skipped) == (0.5, 3, 1)


def test_a_nan_label_is_no_class():
    found = report(([0, 1, math.nan, math.nan], [0.2, 0.7, 0.5, 0.6]))
    assert (found.roc_auc.value, found.rows, found.unlabeled) == (1, 2, 2)


def test_one_class_leaves_roc_auc_undefined():
    found = report(([1, 1], [0.3, 0.8]))
    assert math.isnan(found.roc_auc.value) and "no negatives" in found.notes[0]
    assert (found.at(0.5).recall, found.at(0.5).precision) == (0.5, 1)


def test_absent_classes_stay_out_of_a_macro_average():
    found = report(([0, 1, 1], np.eye(4)[[0, 1, 1]]), classes=4)
    assert found.macro.f1 == found.decisions.f1 == found.roc_auc.value == 1
    assert "2 of 4 classes have no rows" in found.notes[0]


def test_the_positive_label_is_never_guessed():
    batch = ["fraud", "ok", "ok", "fraud"], [0.9, 0.2, 0.6, 0.5]
    with pytest.raises(sf.InputError, match=r'"fraud", "ok".*positive='):
        report(batch)
    assert report(batch, positive="fraud").roc_auc.value == 0.75


def test_a_fractional_label_is_refused():
    with pytest.raises(sf.InputError, match=r"row 3 \(index 2\): 0\.2 "):
        report(([0, 1, 0.2], [0.1, 0.2, 0.3]))
