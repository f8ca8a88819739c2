"""At default settings, the bounds are narrow and the file is small on the scores that real models have."""

import awkward
import numpy as np
import pytest
from oracle import AREAS, areas, assert_holds

import scorefold as sf

ROWS = 2_000_000
WIDEST = {"roc_auc": 3e-5, "average_precision": 2e-4, "pr_auc": 2e-4}


def counted(labels, scores, weights=None, batch=ROWS):
    accumulator = sf.Accumulator()
    for start in range(0, len(labels), batch):
        rows = slice(start, start + batch)
        accumulator.update(labels[rows], scores[rows], weights=None if weights is None else weights[rows])
    return accumulator


@pytest.mark.parametrize("name", awkward.SHAPES)
def test_bounds_are_narrow_and_the_file_is_small(name):
    labels, scores = awkward.shape(name, ROWS)
    rising = np.argsort(scores)
    exact = areas(labels[rising], scores[rising])
    shuffled = counted(labels, scores)
    for accumulator in (
        shuffled,
        *(counted(labels[order], scores[order], batch=500) for order in (rising, rising[::-1])),
    ):
        assert accumulator == shuffled
        content = accumulator.to_bytes()
        assert len(content) <= 500_000
        report = sf.from_bytes(content).finalize()
        for area in AREAS:
            assert_holds(getattr(report, area), exact[area])
            assert getattr(report, area).half_width <= WIDEST[area]
    weights = np.random.default_rng(1).lognormal(size=ROWS)
    assert len(counted(labels, scores, weights).to_bytes()) <= 2_000_000


def test_a_cap_on_the_scores_leaves_the_trapezoid_narrow():
    labels, scores = awkward.shape("balanced", ROWS)
    scores = np.minimum(scores, 0.8123)
    report = counted(labels, scores).finalize()
    assert_holds(report.pr_auc, areas(labels, scores)["pr_auc"])
    assert report.pr_auc.half_width <= WIDEST["pr_auc"]


def test_each_of_90_days_and_200_countries_stays_narrow():
    labels, scores = awkward.shape("balanced", 2 * ROWS)
    random = np.random.default_rng(1)
    days, countries = random.integers(0, 90, len(labels)), random.integers(0, 200, len(labels))
    accumulator = sf.Accumulator(by="country", every="1d")
    accumulator.update(labels, scores, by={"country": countries}, time=days.astype("datetime64[D]"))
    report = accumulator.finalize()
    parts = [*report.windows.values(), *report.by("country").values()]
    assert len(parts) == 290 and 0 < max(part.roc_auc.half_width for part in parts) <= 3e-4
    assert report.roc_auc.half_width <= WIDEST["roc_auc"]
