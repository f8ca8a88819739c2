"""Reports and comparisons of every sort that a picture must cope with, on simulated rows."""

from functools import cache

import awkward
import numpy as np
import pyarrow as pa

import scorefold as sf
from scorefold.metrics.comparison import Comparison

HOSTILE = ["<script>alert(1)</script>", "</script><img src=x>", "$\\bad{$ & $5", "_under", "Zürich <!--"]


def report(labels, scores=None, *, settings=None, **columns):
    accumulator = sf.Accumulator(**(settings or {}))
    accumulator.update(labels, scores, **columns)
    return accumulator.finalize()


def fraud(rows=400_000):
    """A fraud model that is poor in one country, and fades in the third week."""
    random = np.random.default_rng(0)
    countries = np.array(["us", "de", "fr", "gb", "br", "jp", "is"])
    country = random.choice(7, rows, p=[0.38, 0.2, 0.15, 0.14, 0.08, 0.047, 0.003])
    day, labels = random.integers(21, size=rows), random.random(rows) < 0.03
    strength = np.array([2.3, 2.4, 2.2, 2.3, 1.4, 2.1, 2.0])[country] - 0.08 * np.maximum(day - 13, 0)
    scores = awkward.sigmoid(2.2 * random.normal(strength * labels) - 5.7).astype(np.float32)
    settings = {"by": "country", "every": "1d", "thresholds": [0.1, 0.5]}
    time = np.datetime64("2026-03-01") + day
    return report(labels, scores, settings=settings, by={"country": countries[country]}, time=time)


def sliced(count, rows=40_000):
    labels, scores = awkward.shape("balanced", rows)
    return report(labels, scores, settings={"by": "shop"}, by={"shop": np.arange(rows) % count})


def class_rows(count, rows=3000):
    random = np.random.default_rng(0)
    labels, scores = random.integers(count, size=rows), random.normal(size=(rows, count))
    scores[np.arange(rows), labels] += 1 + labels / count + np.log(count) / 4
    return labels, np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


def classes(names, **settings):
    labels, scores = class_rows(len(names))
    labels = np.eye(len(names), dtype=int)[labels] if settings.get("multilabel") else np.array(names)[labels]
    return report(labels, scores, settings={"classes": names, **settings})


def two_models(names=("old", "new")):
    labels, scores = awkward.shape("clicks", 20_000)
    rows = np.arange(len(labels))
    better = awkward.sigmoid(np.log(scores) + labels + 2 + np.random.default_rng(1).normal(0, 0.7, len(rows)))
    columns = {"label": labels, names[0]: scores, names[1]: better, "shop": rows % 4}
    columns["day"] = np.datetime64("2026-03-01") + rows % 7
    return sf.compare(pa.table(columns), score=list(names), by="shop", time="day", every="1d")


def hostile():
    labels, scores = awkward.shape("balanced", 500)
    return report(labels, scores, settings={"by": HOSTILE[1]}, by={HOSTILE[1]: HOSTILE * 100})


def _shape(name, rows=3000, **settings):
    return report(*awkward.shape(name, rows), settings=settings)


def _hours():
    labels, scores = awkward.shape("clicks", 20_000)
    hours = np.datetime64("2026-03-20T00") + np.arange(20_000) // 40
    labels = np.where(np.arange(20_000) > 19_000, np.nan, labels)
    return report(labels, scores, settings={"every": "1h", "timezone": "Europe/Berlin"}, time=hours)


_BITS = np.array([0, 1, 1, 0, 1, 0, 0, 1])
_MAKERS = {
    "empty": lambda: sf.Accumulator(by="shop", every="1d").finalize(),
    "empty classes": lambda: sf.Accumulator(classes=3).finalize(),
    "only positives": lambda: report([1, 1, 1], [0.2, 0.6, 0.9]),
    "only negatives": lambda: report([0, 0, 0], [0.2, 0.6, 0.9]),
    "unlabeled": lambda: report([None, None], [0.2, 0.6]),
    "one score": lambda: report(_BITS, [0.3] * 8),
    "infinities": lambda: report(_BITS, [-np.inf, np.inf, 1.7e308, -1.7e308, 5e-324, 0, np.inf, 2]),
    "predictions": lambda: report(_BITS, predictions=np.sort(_BITS), settings={"by": "a"}, by={"a": _BITS}),
    "predicted classes": lambda: report([0, 1, 2, 2], predictions=[0, 2, 2, 1], settings={"classes": 3}),
    "weighted": lambda: report(*awkward.shape("clicks", 3000), weights=np.linspace(0, 3, 3000)),
    "coarse": lambda: _shape("fallback score", max_bins=12),
    "logits": lambda: _shape("logits", logits=True),
    "credit score": lambda: _shape("credit score"),
    "hours": _hours,
    "multiclass": lambda: classes(HOSTILE),
    "multilabel": lambda: classes(["cat", "dog", "bird"], multilabel=True),
    "1,000 classes": lambda: classes(list(range(1000))),
    "one class": lambda: made("multilabel").per_class["dog"],
    "one window": lambda: next(iter(made("hours").windows.values())),
    "paired": lambda: two_models(HOSTILE[2:4]),
    "unpaired": lambda: Comparison({name: made(name) for name in ("credit score", "hours", "empty")}),
    "classes compared": lambda: Comparison(
        {"a": classes(list("uvwxyz")), "b": classes(list("uvwxyz"), max_bins=9)}
    ),
}
NAMES = list(_MAKERS)


@cache
def made(name):
    return _MAKERS[name]()
