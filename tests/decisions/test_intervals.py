"""Confidence intervals: against SciPy and DeLong's definition, and their coverage by simulation."""

import awkward
import numpy as np
import pytest
from coverage_of_intervals import SCENES, coverage
from drawn import report_of
from oracle import near, placements
from scipy.stats import binomtest, norm

import scorefold as sf


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
def test_rates_have_wilsons_interval(level):
    report = report_of(*awkward.shape("balanced", 300))
    at = report.at(0.5)
    for name, hits, misses in [
        ("accuracy", at.tp + at.tn, at.fp + at.fn),
        ("precision@0.5", at.tp, at.fp),
        ("recall", at.tp, at.fn),
        ("specificity", at.tn, at.fp),
        ("fpr", at.fp, at.tn),
        ("npv", at.tn, at.fn),
        ("prevalence", at.positives, at.negatives),
    ]:
        assert report.interval(name, level) == near(
            binomtest(hits, hits + misses).proportion_ci(level, "wilson")
        )
    jaccard = binomtest(at.tp, at.tp + at.fp + at.fn).proportion_ci(level, "wilson")
    assert report.interval("f1", level) == near([2 * end / (1 + end) for end in jaccard])


@pytest.mark.parametrize("name", ["balanced", "rounded", "many zeros", "fallback score"])
def test_roc_auc_has_delongs_interval(name):
    labels, scores = awkward.shape(name, 1500)
    sides = placements(labels, scores)
    spread = np.sqrt(sum(side.var(ddof=1) / len(side) for side in sides))
    assert report_of(labels, scores).roc_auc_interval(0.9) == near(
        norm.interval(0.9, sides[0].mean(), spread)
    )


@pytest.mark.parametrize("scene", SCENES)
def test_intervals_cover_the_true_value_about_as_often_as_they_say(scene):
    for name, share in coverage(scene, samples=500).items():
        assert 0.9 <= share <= (0.985 if scene == "balanced, 2,000 rows" else 1), name


def test_a_perfect_score_on_few_rows_is_not_taken_for_certain():
    low, high = report_of([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9]).roc_auc_interval()
    assert low < 0.5 and high == 1


def test_weights_withhold_intervals_and_say_why():
    report = report_of([0, 1, 1], [0.1, 0.7, 0.2], weights=[1, 2, 3])
    assert np.isnan([*report.roc_auc_interval(), *report.interval("recall")]).all()
    assert report.to_dict()["thresholds"][0]["intervals"]["recall"] == {"low": None, "high": None}
    assert any("weights" in note for note in report.notes)


@pytest.mark.parametrize("weighted", [False, True])
def test_tiny_slices_do_not_crowd_out_a_real_problem(weighted):
    random = np.random.default_rng(0)
    shops = np.concatenate([np.zeros(3000, int), np.ones(3000, int), 2 + np.arange(1200) // 4])
    labels = np.arange(len(shops)) % 2
    scores = random.normal(labels * np.where(shops == 1, 0.3, 1.5))
    report = report_of(
        labels, scores, by={"shop": shops}, weights=np.full(len(shops), 50.0) if weighted else None
    )
    assert (
        sum(own.roc_auc.value < report.by("shop")[1].roc_auc.value for own in report.by("shop").values()) > 20
    )
    assert report.worst("shop")[0][0] == 1


def test_a_level_that_is_no_share_is_refused():
    with pytest.raises(sf.SettingsError, match="Give a share"):
        report_of([0, 1], [0.1, 0.9]).roc_auc_interval(95)


@pytest.mark.parametrize("positives", [30, 49, 60, 119])
def test_a_perfect_ranking_has_the_interval_of_its_positives(positives):
    labels = np.arange(positives + 30) < positives
    report = report_of(labels, np.linspace(0.9, 0.1, len(labels)))
    expected = binomtest(positives, positives).proportion_ci(0.95, "wilson")
    assert report.average_precision_interval() == near(tuple(expected))
