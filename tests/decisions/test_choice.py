"""Chosen thresholds, against a search over every distinct score."""

import math

import awkward
import numpy as np
import pytest
from drawn import Case, report_of, seeds
from hypothesis import given
from oracle import cells, cells_of, near

import scorefold as sf

AIMS = {
    "f1": lambda c: c.f1,
    "f0.5": lambda c: c.f0_5,
    "precision >= 0.6": lambda c: c.recall if c.precision >= 0.6 else math.nan,
    "fpr <= 20%": lambda c: math.nan if c.false_positive_rate > 0.2 else c.recall,
    "recall >= 0.5": lambda c: c.precision if c.recall >= 0.5 else math.nan,
    "cost = 1:7": lambda c: -c.fp - 7 * c.fn,
}


def reached(scores, threshold):
    with np.errstate(over="ignore"):
        return scores >= threshold


@given(seeds)
def test_a_recount_at_the_chosen_threshold_gives_its_counts(seed):
    case = Case.draw(seed)
    labels, scores, weights = map(case.columns.get, ("labels", "scores", "weights"))
    report = case.whole().finalize()
    for aim in [*AIMS, "top=30%", "top=2"]:
        if choice := report.choose(aim):
            assert cells_of(choice.counts) == near(cells(labels, reached(scores, choice.threshold), weights))


@given(seeds)
def test_no_score_makes_a_better_threshold_and_none_is_shorter(seed):
    random = np.random.default_rng(seed)
    scores = awkward.scores(random, 40, probabilities=True).astype(random.choice(["f2", "f4", "f8"]))
    labels = np.append([0, 1], random.random(38) < scores[2:])
    report = report_of(labels, scores)
    every = [sf.Counts(*cells(labels, scores >= cut)) for cut in [*scores, 2]]
    for aim, merit in AIMS.items():
        choice, merits = report.choose(aim), [merit(counts) for counts in every]
        if np.isnan(merits).all():
            assert choice is None
            continue
        assert merit(choice.counts) == near(np.nanmax(merits))
        digits = len(
            np.format_float_scientific(choice.threshold).partition("e")[0].replace(".", "").strip("-")
        )
        if digits > 1:
            mantissa, exponent = f"{choice.threshold:.{digits - 2}e}".replace(".", "").split("e")
            for step in (-1, 0, 1):
                shorter = float(f"{int(mantissa) + step}e{int(exponent) - digits + 2}")
                assert cells(labels, scores >= shorter) != cells_of(choice.counts)


@pytest.mark.parametrize("name", ["clicks", "fraud", "near one", "logits", "credit score", "fallback score"])
def test_binned_scores_come_close_to_the_best_f1(name):
    labels, scores = awkward.shape(name, 200_000)
    order = np.argsort(-scores)
    best = (2 * np.cumsum(labels[order]) / (np.arange(len(labels)) + 1 + labels.sum())).max()
    choice = report_of(labels, scores).choose.best_f()
    assert cells_of(choice.counts) == cells(labels, scores >= choice.threshold)
    assert best - 1e-3 < choice.counts.f1 <= best + 1e-12


def test_a_budget_is_never_exceeded_and_unlabeled_rows_use_it_up():
    report = report_of([1, None, None, 0, 1, 1], [0.9, 0.8, 0.7, 0.6, 0.6, 0.1])
    assert [report.choose.top(k).threshold for k in (0, 1, 3, 4, 5, 99)] == [1, 0.9, 0.7, 0.7, 0.3, 0]
    assert report.choose.top(share=0.5) == report.choose("top=50%") == report.choose.top(3)


def test_a_threshold_for_logits_can_be_declared():
    labels, scores = awkward.shape("logits", 5000)
    choice = report_of(labels, scores, logits=True).choose.best_recall(min_precision=0.8)
    assert (
        report_of(labels, scores, logits=True, thresholds=choice.threshold).at(choice.threshold)
        == choice.counts
    )
    assert cells_of(choice.counts) == cells(labels, scores >= choice.score)
    saturated = report_of([0, 0, 1, 1], [41, 44, 47, 52], logits=True).choose.best_f()
    assert math.isnan(saturated.threshold) and 44 < saturated.score <= 47 and saturated.counts.f1 == 1


def test_a_declared_threshold_inside_a_bin_can_win():
    scores = np.linspace(0.01, 0.99, 1000)
    assert report_of(scores >= 0.37, scores, thresholds=0.37, max_bins=4).choose.best_f().threshold == 0.37


def test_an_aim_out_of_reach_gives_none_and_a_senseless_one_an_error():
    report = report_of([0, 1, 0], [0.9, 0.5, 0.1])
    assert report.choose("precision>=0.9") is None
    assert report_of([0, 0], [0.1, 0.2]).choose.best_f() is sf.Accumulator().finalize().choose.top(1) is None
    for aim in ("precision>=90", "cost=0:0", "cost=3", "best", "top=200%", "f-1"):
        with pytest.raises(sf.SettingsError):
            report.choose(aim)
