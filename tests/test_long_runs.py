"""Long runs take shortcuts for known bins and slices, which must change no count and miss no tie."""

from collections import Counter

import awkward
import numpy as np
import pyarrow as pa
import pytest
from drawn import seeds
from hypothesis import given
from oracle import AREAS, areas, assert_areas_hold, assert_holds

import scorefold as sf
from scorefold.counting import table


def counted(labels, scores, ends, slices=None, **settings):
    """Count in batches, and finalize after each, which lets the next one start from known bins."""
    accumulator = sf.Accumulator(by=None if slices is None else "slice", **settings)
    for rows in np.split(np.arange(len(labels)), ends):
        accumulator.update(labels[rows], scores[rows], by=None if slices is None else {"slice": slices[rows]})
        accumulator.finalize()
    return accumulator


@pytest.fixture
def shortcut(monkeypatch):
    """Lists how many rows each batch has sent along the shortcut."""
    taken, sift = [], table.sift

    def watched(scores, *others):
        passed = sift(scores, *others)
        taken.append(len(scores) - passed)
        return passed

    monkeypatch.setattr(table, "sift", watched)
    return taken


@given(seeds)
def test_a_long_run_gives_the_state_of_one_batch(seed):
    random = np.random.default_rng(seed)
    size, bins = 12_000, int(2 ** random.uniform(2, 7))
    smooth = awkward.shape(random.choice(list(awkward.SHAPES)), size, seed)[1]
    odd = random.random(size) < np.linspace(*random.choice([0, 0.01, 0.2], 2), size)
    with np.errstate(over="ignore"):
        scores = np.where(odd, awkward.scores(random, size), smooth).astype(random.choice(["f4", "f8"]))
    labels = random.choice([0, 1, np.nan], size, p=[0.6, 0.3, 0.1])
    slices = random.integers(0, np.linspace(1, 4, size).astype(int)) if random.integers(2) else None
    whole, run = (counted(labels, scores, ends, slices, max_bins=bins) for ends in ([], [2000, 3000, 9000]))
    assert run == whole
    known = ~np.isnan(labels)
    assert_areas_hold(run.finalize(), labels[known].astype(int), scores[known])


@pytest.mark.parametrize("name", ["balanced", "logits", "credit score", "near one", "naive Bayes"])
def test_most_rows_of_smooth_scores_take_the_shortcut(name, shortcut):
    labels, scores = awkward.shape(name, 600_000)
    run = counted(labels, scores, [50_000], max_bins=2000 if name != "balanced" else 64)
    assert sum(shortcut) > 0.9 * 550_000
    assert run == counted(labels, scores, [], max_bins=run.settings.max_bins)


@pytest.mark.parametrize("share", [0.01, 0.2])
def test_a_tie_that_begins_late_is_still_found(share, shortcut):
    labels, scores = awkward.shape("balanced", 3_000_000)
    late = (np.random.default_rng(1).random(len(labels)) < share) & (np.arange(len(labels)) > 1_500_000)
    scores[late] = 0.4321
    report, exact = counted(labels, scores, [1_000_000]).finalize(), areas(labels, scores)
    assert sum(shortcut) > 1_500_000
    for area in AREAS:
        assert_holds(getattr(report, area), exact[area])
        assert getattr(report, area).half_width < 6e-5


@pytest.mark.parametrize("digits", [2, 3])
def test_scores_that_become_rounded_keep_the_bounds_narrow(digits):
    labels, scores = awkward.shape("balanced", 3_000_000)
    scores[600_000:] = scores[600_000:].round(digits)
    report = counted(labels, scores, range(100_000, len(labels), 100_000)).finalize()
    assert report.roc_auc.half_width < 3e-5


@pytest.mark.parametrize("kind", [int, str])
def test_many_slices_keep_their_rows_while_batches_name_them_in_any_order(kind):
    random, accumulator, expected = np.random.default_rng(0), sf.Accumulator(by="shop"), Counter()
    for count in (300, 700, 700, 9000, 400, 20):
        shops = [None if shop == 7 else kind(shop) for shop in random.integers(0, count, 4 * count).tolist()]
        accumulator.update(*awkward.shape("balanced", len(shops)), by={"shop": pa.array(shops)})
        expected.update(shops)
    assert {shop: own.rows for shop, own in accumulator.finalize().by("shop").items()} == expected
