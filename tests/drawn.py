"""Random awkward rows for every task, with what the oracle needs to judge their report."""

import pickle
from dataclasses import dataclass

import awkward
import numpy as np
from hypothesis import strategies as st
from oracle import AREAS, areas, assert_areas_hold, assert_holds, cells

import scorefold as sf

THRESHOLDS = (0.0, 0.25, 0.5, 0.7, 1.0)
seeds = st.integers(0, 2**32)
tasks = st.sampled_from(["binary", "multiclass", "multilabel"])


def report_of(labels, scores, weights=None, by=None, **settings):
    accumulator = sf.Accumulator(by=list(by or ()), **settings)
    accumulator.update(labels, scores, weights=weights, by=by)
    return accumulator.finalize()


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


def assert_averages_hold(case, report):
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
    if report.task == "multiclass":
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
