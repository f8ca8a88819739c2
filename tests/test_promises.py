"""The five promises, on random awkward rows, for every task, class and slice."""

import gc
import tracemalloc

import awkward
import numpy as np
import pytest
from drawn import THRESHOLDS, Case, assert_averages_hold, seeds, tasks
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import AREAS, areas, assert_areas_hold, assert_holds, cells, cells_of, near

import scorefold as sf


@given(seeds, tasks, st.booleans())
def test_counts_at_declared_thresholds_are_exact(seed, task, sliced):
    case = Case.draw(seed, task, sliced)
    for report, labels, scores, weights in case.binary_views(case.in_parts(seed).finalize()):
        assert report.rows == len(labels)
        for threshold in THRESHOLDS:
            found, exact = cells_of(report.at(threshold)), cells(labels, scores >= threshold, weights)
            assert found == (exact if weights is None else pytest.approx(exact, rel=1e-12, abs=0))
            assert {type(count) for count in found} == {int if weights is None else float}


@given(seeds)
@settings(max_examples=settings().max_examples * 5)
def test_the_exact_areas_lie_inside_the_bounds(seed):
    case = Case.draw(seed)
    for accumulator in (case.whole(), case.in_parts(seed)):
        assert_areas_hold(*next(case.binary_views(accumulator.finalize())))


@given(seeds, tasks)
@settings(max_examples=settings().max_examples // 4)
def test_the_bounds_hold_for_every_class_and_slice(seed, task):
    case = Case.draw(seed, task, sliced=True)
    for view in case.binary_views(case.in_parts(seed).finalize()):
        assert_areas_hold(*view)


@given(seeds, st.sampled_from(["multiclass", "multilabel"]))
def test_the_bounds_hold_for_every_average(seed, task):
    case = Case.draw(seed, task)
    assert_averages_hold(case, case.in_parts(seed).finalize())


@given(seeds)
def test_few_distinct_scores_give_the_exact_areas(seed):
    case = Case.draw(seed)
    case.settings["max_bins"] = len(np.unique(case.columns["scores"]))
    report, *rows = next(case.binary_views(case.in_parts(seed).finalize()))
    for name, exact in areas(*rows).items():
        bounded = getattr(report, name)
        assert bounded.value == near(exact)
        assert bounded.lower == bounded.upper or np.isnan(exact)


@given(seeds, tasks, st.booleans(), st.booleans())
def test_any_split_gives_the_same_state(seed, task, sliced, gaps):
    case = Case.draw(seed, task, sliced, gaps)
    whole, merged = case.whole(), case.in_parts(seed)
    assert merged == whole
    frames = [accumulator.finalize().to_frame() for accumulator in (whole, merged)]
    assert frames[0][:, :-5].equals(frames[1][:, :-5])
    assert frames[1][:, -2:].to_numpy() == near(frames[0][:, -2:].to_numpy(), 1e-9)
    assert frames[1]["value"].to_numpy() == near(frames[0]["value"].to_numpy(), 1e-11 if gaps else 1e-12)
    if "weights" not in case.columns:
        ranking = frames[0]["metric"].is_in(AREAS)
        assert frames[0].filter(ranking)["value"].equals(frames[1].filter(ranking)["value"])


@pytest.mark.parametrize("name", awkward.SHAPES)
def test_long_runs_give_the_state_of_short_ones(name):
    """Enough rows to overflow slots and logs, with slices that come in turn and at random."""
    labels, scores = awkward.shape(name, 600_000)
    days = np.arange(len(labels)) // 150_000
    chosen = {"max_bins": 300, "by": ["day"]}
    whole, pieces = sf.Accumulator(**chosen), sf.Accumulator(**chosen)
    whole.update(labels, scores, by={"day": days})
    for rows in np.array_split(np.argsort(scores), 200):
        pieces.update(labels[rows], scores[rows], by={"day": days[rows]})
    assert whole == pieces
    exact = areas(labels[days == 1], scores[days == 1])
    for accumulator in (whole, pieces):
        for area in AREAS:
            assert_holds(getattr(accumulator.finalize().by("day")[1], area), exact[area])


def test_states_with_different_rows_differ():
    def counted(labels, scores, **more):
        accumulator = sf.Accumulator()
        accumulator.update(labels, scores, **more)
        return accumulator

    first = counted([0, 1], [0.1, 0.9])
    others = [counted([0, 1], [0.2, 0.9]), counted([1, 0], [0.1, 0.9]), counted([0, 1, 1], [0.1, 0.9, None])]
    assert all(first != other for other in [*others, counted([0, 1], [0.1, 0.9], weights=[1, 1.001])])


def test_memory_does_not_grow_with_rows():
    random, accumulator, held = np.random.default_rng(0), sf.Accumulator(max_bins=2000), []
    tracemalloc.start()
    try:
        for _ in range(6):
            for size in [20_000] * 40 + [100] * 2000:
                accumulator.update(random.integers(0, 2, size), random.normal(size=size))
            for score in random.random(70_000).tolist():
                accumulator.update_one(1, score)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    # Five million more rows would take 40 MB for their scores alone.
    assert max(held) - held[0] < 4e6


@given(seeds, tasks, st.booleans())
def test_every_row_is_counted_once(seed, task, sliced):
    case = Case.draw(seed, task, sliced, gaps=True)
    labels, scores, predictions = (
        np.isnan(case.columns[name]).reshape(len(case), -1) for name in ("labels", "scores", "predictions")
    )
    kept, skipped = case.columns["mask"], scores.any(1) & predictions.any(1)
    report = case.in_parts(seed).finalize()
    assert report.ignored == (~kept).sum()
    for part, rows in case.slices(report):
        rows = rows & kept
        expected = [
            (rows & ~skipped & ~labels.all(1)).sum(),
            (rows & ~skipped & labels.all(1)).sum(),
            (rows & skipped).sum(),
        ]
        assert [part.rows, part.unlabeled, part.skipped] == expected
        for k, view in part.per_class.items() if task == "multilabel" else ():
            assert view.rows == (rows & ~skipped & ~labels[:, k]).sum()


@given(seeds, tasks, st.sampled_from(["labels", "weights", "scores"]))
def test_a_refused_batch_changes_nothing(seed, task, column):
    case = Case.draw(seed, task, sliced=True)
    accumulator, spoilt = case.whole(), Case.draw(seed, task, sliced=True)
    spoilt.by["b"] = spoilt.by["b"] + 10
    spoilt.columns[column] = spoilt.columns.get(column, np.ones(len(case))).astype(object)
    spoilt.columns[column][-1] = {"labels": 77, "weights": -1, "scores": "high"}[column]
    with pytest.raises(sf.InputError, match=f"index {len(case) - 1}"):
        spoilt.feed(accumulator, slice(None))
    assert accumulator == case.whole()


@pytest.mark.parametrize("light", [0, 1])
def test_the_bounds_allow_for_a_row_whose_weight_is_lost_beside_another(light):
    labels, scores, weights = (
        np.array(column)
        for column in ([1 - light, light, 1, 0], [0.9, 0.2, 0.19, 0.19], [1, 1e3, 1e20, 1e20])
    )
    accumulator = sf.Accumulator(max_bins=2)
    accumulator.update(labels, scores, weights=weights)
    assert_areas_hold(accumulator.finalize(), labels, scores, weights)
