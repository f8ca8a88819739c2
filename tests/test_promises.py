"""The five promises, on random awkward rows, for every task, class and slice."""

import gc
import pickle
import tracemalloc
from dataclasses import dataclass

import awkward
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import AREAS, areas, assert_areas_hold, assert_holds, cells, cells_of, near

import scorefold as sf

THRESHOLDS = (0.0, 0.25, 0.5, 0.7, 1.0)
seeds = st.integers(0, 2**32)
tasks = st.sampled_from(["binary", "multiclass", "multilabel"])


@dataclass
class Case:
    settings: dict
    columns: dict
    by: dict

    @classmethod
    def draw(cls, seed, task="binary", sliced=False, gaps=False):
        random = np.random.default_rng(seed)
        size, width = int(random.choice([3, 12, 60, 400, 3000])), int(random.integers(2, 5))
        shape = (size,) if task == "binary" else (size, width)
        scores = awkward.scores(random, int(np.prod(shape))).reshape(shape)
        with np.errstate(over="ignore"):
            scores = scores.astype(random.choice([np.float32, np.float64]))
        if task == "multiclass":
            labels = np.where(random.random(size) < 0.5, scores.argmax(1), random.integers(0, width, size))
        else:
            labels = (random.random(shape) < np.where(scores > 0.5, *random.random(2))).astype(int)
        columns = {"labels": labels, "scores": scores, "weights": awkward.weights(random, size)}
        if gaps:
            columns["predictions"] = np.where(random.random(labels.shape) < 0.7, labels, 0)
            for name in ("labels", "scores", "predictions"):
                columns[name] = np.where(random.random(columns[name].shape) < 0.1, np.nan, columns[name])
            columns["mask"] = random.random(size) < 0.9
        chosen = {"thresholds": THRESHOLDS, "max_bins": int(random.choice([1, 2, 5, 16, 100]))}
        if task != "binary":
            chosen |= {"classes": width, "multilabel": task == "multilabel"}
        by = {"a": random.choice(np.array(["x", "y", None]), size), "b": random.integers(0, 4, size)}
        if sliced:
            chosen |= {"by": list(by), "total_bins": int(random.choice([50, 400, 5000]))}
        return cls(chosen, {name: c for name, c in columns.items() if c is not None}, by if sliced else {})

    def __len__(self):
        return len(self.columns["labels"])

    def feed(self, accumulator, rows):
        by = {name: column[rows] for name, column in self.by.items()}
        accumulator.update(**{name: column[rows] for name, column in self.columns.items()}, by=by or None)
        return accumulator

    def whole(self):
        return self.feed(sf.Accumulator(**self.settings), slice(None))

    def in_parts(self, seed):
        """Count shuffled parts, send some through a file, and merge them in a random tree."""
        random, pending = np.random.default_rng(seed + 1), []
        for part in awkward.parts(random, len(self)):
            accumulator = sf.Accumulator(**self.settings)
            for rows in awkward.parts(random, len(part)):
                self.feed(accumulator, part[rows])
                if random.random() < 0.6:
                    accumulator.finalize()
            pending.append(pickle.loads(pickle.dumps(accumulator)) if random.random() < 0.2 else accumulator)
        while len(pending) > 1:
            pending.append(
                pending.pop(random.integers(len(pending))) + pending.pop(random.integers(len(pending)))
            )
        return pending[0]

    def slices(self, report):
        """Yield the whole, every slice and every cross, each with a mask of its rows."""
        yield report, np.ones(len(self), bool)
        for name, column in self.by.items():
            yield from ((part, column == value) for value, part in report.by(name).items())
        if self.by:
            yield from (
                (part, (self.by["a"] == a) & (self.by["b"] == b))
                for (a, b), part in report.by("a", "b").items()
            )

    def binary_views(self, report):
        """Yield every one-against-the-rest report with its labels, scores and weights."""
        labels, scores, weights = map(self.columns.get, ("labels", "scores", "weights"))
        if report.task == "multiclass":
            labels = labels[:, None] == np.arange(scores.shape[1])
        for part, rows in self.slices(report):
            own = None if weights is None else weights[rows]
            if report.task == "binary":
                yield part, labels[rows], scores[rows], own
            for k, view in part.per_class.items():
                yield view, labels[rows, k], scores[rows, k], own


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
    report = case.in_parts(seed).finalize()
    _, labels, scores, weights = zip(*case.binary_views(report), strict=True)
    pooled = None if weights[0] is None else np.concatenate(weights)
    assert_areas_hold(report.micro, np.concatenate(labels), np.concatenate(scores), pooled)
    each = list(map(areas, labels, scores, weights))
    sizes = np.array([cells(own, own, weights[0])[0] for own in labels])
    for name in AREAS:
        values = np.array([own[name] for own in each])
        defined = ~np.isnan(values)
        assert_holds(getattr(report.macro, name), values[defined].mean() if defined.any() else np.nan)
        if defined.any():
            assert_holds(getattr(report.weighted, name), np.average(values[defined], weights=sizes[defined]))
    if task == "multiclass":
        pairs = [
            (own, labels[own] | labels[other])
            for own in range(len(labels))
            for other in range(len(labels))
            if own != other
        ]
        w = weights[0]
        values = [
            areas(labels[k][rows], scores[k][rows], None if w is None else w[rows])["roc_auc"]
            for k, rows in pairs
        ]
        assert_holds(report.roc_auc_ovo, np.nan if np.isnan(values).all() else np.nanmean(values))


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
    assert frames[0].drop("value", "lower", "upper").equals(frames[1].drop("value", "lower", "upper"))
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
