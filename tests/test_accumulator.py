import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import awkward
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import scorefold as sf

LABELS, SCORES = [0, 1, 1, 0, 1, 0], [0.25, 0.75, 0.5, 0.5, 0.125, 0.0]


def counted(labels=LABELS, scores=SCORES, settings=None, **others):
    accumulator = sf.Accumulator(**settings or {})
    accumulator.update(labels, scores, **others)
    return accumulator


CONTAINERS = {
    "tuple": tuple,
    "generator": iter,
    "NumPy": np.array,
    "column vector": lambda values: np.array(values)[:, None],
    "strided": lambda values: np.repeat(values, 2)[::2],
    "big-endian": lambda values: np.array(values, ">f8"),
    "float16": lambda values: np.array(values, np.float16),
    "long double": lambda values: np.array(values, np.longdouble),
    "objects": lambda values: np.array(values, object),
    "decimals": lambda values: list(map(Decimal, values)),
    "text": lambda values: list(map(str, values)),
    "pandas": lambda values: pd.Series(values, index=range(6, 0, -1)),
    "pandas nullable": lambda values: pd.Series(values).convert_dtypes(),
    "pandas category": lambda values: pd.Series(values, dtype="category"),
    "pandas on Arrow": lambda values: pd.Series(values, dtype="float[pyarrow]"),
    "Polars": pl.Series,
    "Polars decimal": lambda values: pl.Series(values).cast(pl.Decimal(10, 4)),
    "Arrow": pa.array,
    "Arrow chunks": lambda values: pa.chunked_array([values[:2], values[2:]]),
    "Arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
    "torch": torch.tensor,
    "bfloat16": lambda values: torch.tensor(values, dtype=torch.bfloat16),
    "with a gradient": lambda values: torch.tensor(values, dtype=torch.float32, requires_grad=True) * 1,
    "list of tensors": lambda values: list(torch.tensor(values)),
}


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_state(make):
    weights = [1, 2, 1, 3, 1, 0]
    assert counted(make(LABELS), make(SCORES), weights=make(weights)) == counted(weights=weights)
    twice = counted(make(LABELS), make(SCORES))
    twice.update(make(LABELS), make(SCORES))
    assert twice == counted(LABELS * 2, SCORES * 2)


def test_a_tensor_on_another_device_is_fetched():
    class Elsewhere(torch.Tensor):
        """Refuses to be read in place, as a tensor on a GPU does."""

        def __array__(self, *_):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")

        def numpy(self, *, force=False):
            return super().numpy(force=True) if force else self.__array__()

    assert counted(scores=torch.tensor(SCORES).as_subclass(Elsewhere)) == counted()


def test_a_threshold_is_rounded_as_bfloat16_scores_are():
    scores = torch.tensor([0.7, 0.695], dtype=torch.bfloat16)
    accumulator = counted([0, 1], [0.1, 0.1], {"thresholds": 0.7})
    accumulator.update(torch.ones(2), scores)
    assert accumulator.finalize().at(0.7).tp == (scores >= 0.7).sum() == 1


@pytest.mark.parametrize(
    ("negative", "positive", "settings"),
    [
        (False, True, {}),
        (-1, 1, {}),
        (0.0, 1.0, {}),
        ("0", "1.0", {}),
        (" False", "TRUE", {}),
        ("ok", "Fraud ", {"positive": "fraud"}),
        (1, 0, {"positive": 0}),
        (1, 2, {"positive": 2}),
        (np.uint8(255), np.uint8(1), {"positive": 1}),
    ],
)
def test_labels_may_be_spelled_in_the_usual_ways(negative, positive, settings):
    labels = np.array([positive if label else negative for label in LABELS])
    accumulator = counted(labels, SCORES, settings)
    accumulator.update(labels, np.array(SCORES))
    assert oracle.cells_of(accumulator.finalize().at(0.5)) == [4, 2, 2, 4]


def test_the_matrix_of_predict_proba_works_as_it_is():
    both = np.column_stack([1 - np.array(SCORES), SCORES])
    for matrix in (both, both.tolist(), pd.DataFrame(both), torch.tensor(both)):
        assert counted(scores=matrix) == counted()


def test_missing_values_of_every_library_are_counted():
    labels, scores = [0, 1, None, 1], [0.2, 0.9, 0.5, None]
    masked = lambda values: np.ma.masked_invalid(np.array(values, float))  # noqa: E731
    for make in (list, pl.Series, pa.array, pd.Series, pd.array, masked):
        report = counted(make(labels), make(scores)).finalize()
        assert (report.rows, report.unlabeled, report.skipped) == (2, 1, 1)


def test_the_caller_may_reuse_its_arrays():
    labels, scores, accumulator = np.array(LABELS), np.array(SCORES), counted()
    accumulator.update(labels, scores)
    labels[:], scores[:] = 0, 1
    assert accumulator == counted(LABELS * 2, SCORES * 2)


@pytest.mark.parametrize("kind", [float, np.float32, np.float64])
def test_single_rows_give_the_state_of_a_batch(kind):
    labels, scores = awkward.shape("balanced", 80_000)
    accumulator = sf.Accumulator(max_bins=500)
    for label, score in zip(labels.tolist(), map(kind, scores), strict=True):
        accumulator.update_one(label, score)
    assert accumulator == counted(labels, scores.astype(kind), {"max_bins": 500})


def test_single_rows_take_gaps_weights_slices_and_classes():
    accumulator = sf.Accumulator(by="shop", classes=["a", "b", "c"])
    accumulator.update_one("a", [0.6, 0.3, 0.1], weight=2, by={"shop": 1})
    accumulator.update_one("b", torch.tensor([0.5, 0.25, 0.25]), by={"shop": None})
    accumulator.update_one("c", None, by={"shop": 1})
    report = accumulator.finalize()
    assert (report.rows, report.skipped, report.decisions.accuracy) == (2, 1, 2 / 3)
    assert list(report.by("shop")) == [1, None]


def test_a_stray_single_label_is_refused_at_once():
    accumulator = sf.Accumulator()
    for label in (0, 1, 0, 1):
        accumulator.update_one(label, 0.5)
    with pytest.raises(sf.InputError, match="2 is neither"):
        accumulator.update_one(2, 0.5)
    assert accumulator.finalize().rows == 4


def test_threads_may_update_and_finalize_at_once():
    labels, scores = awkward.shape("balanced", 200_000)
    accumulator = sf.Accumulator(max_bins=300)

    def feed(rows):
        accumulator.update(labels[rows[500:]], scores[rows[500:]])
        for row in rows[:500]:
            accumulator.update_one(int(labels[row]), float(scores[row]))
        return accumulator.finalize().rows

    with ThreadPoolExecutor(6) as threads:
        assert max(threads.map(feed, np.array_split(np.arange(len(labels)), 40))) == len(labels)
    assert accumulator == counted(labels, scores, {"max_bins": 300})


@pytest.mark.parametrize(
    "duplicate",
    [
        sf.Accumulator.copy,
        copy.deepcopy,
        lambda original: pickle.loads(pickle.dumps(original)),
        lambda original: sf.from_bytes(original.to_bytes()),
    ],
)
def test_a_copy_goes_its_own_way_and_is_known_as_a_copy(duplicate):
    original = counted()
    other, report = duplicate(original), original.finalize()
    assert other == original
    other.update([1], [0.5])
    original.update([0, 0], [0.5, 0.5])
    assert (report.rows, other.finalize().rows, original.finalize().rows) == (6, 7, 8)
    with pytest.raises(sf.MergeError, match="both have counted"):
        original.merge(other)
    original.merge(other, duplicates="count")
    assert original.finalize().rows == 15


def test_reset_keeps_the_settings_and_forgets_the_rows():
    accumulator = counted(settings={"thresholds": 0.3})
    before = accumulator.copy()
    accumulator.reset()
    assert accumulator == sf.Accumulator(0.3) != before
    accumulator.update(LABELS, SCORES)
    assert sum([accumulator, before]).finalize().rows == 12


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thresholds": 0.3}, r"thresholds \(\[0.5\] against \[0.3\]\)"),
        ({"logits": True}, "logits"),
        ({"max_bins": 9}, "max_bins"),
        ({"positive": 0}, "positive"),
        ({"by": "shop"}, "by"),
        ({"negative_rate": 0.5}, "negative_rate"),
    ],
)
def test_different_settings_do_not_merge(settings, message):
    with pytest.raises(sf.MergeError, match=message):
        counted() + sf.Accumulator(**settings)


def test_a_third_label_is_refused_when_it_shows_at_a_merge():
    parts = [counted(["fraud", other], [0.9, 0.1], {"positive": "fraud"}) for other in ("ok", "maybe")]
    with pytest.raises(sf.MergeError, match=r'three labels: "fraud", "maybe", "ok"'):
        sf.merge(parts)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 1]}, "has 6 rows, but there are 2 labels"),
        ({"labels": np.array([0, 1, 2, 0, 1, 0]), "scores": np.array(SCORES)}, r"index 2\): 2 is neither"),
        ({"scores": [0, 1, "high", 0, 0, 0]}, r'index 2\): "high" is not a number'),
        ({"scores": [2**53 + 1] * 6}, "float64 cannot hold"),
        ({"scores": np.zeros((6, 3))}, "classes"),
        ({"scores": np.ones((6, 2))}, "do not add up to 1"),
        ({"scores": np.zeros(6, complex)}, "numbers are needed"),
        ({"scores": None}, "scores, predictions= or both"),
        ({"labels": 1, "scores": 0.5}, "update_one"),
        ({"weights": [1, 1, -1, 1, 1, 1]}, r"index 2\): -1 is no weight"),
        ({"weights": [1, 1, 1, None, 1, 1]}, "missing value is no weight"),
        ({"mask": [1, 1, None, 1, 1, 1]}, "is missing"),
        ({"by": {"shop": LABELS}}, "declared first"),
        ({"time": LABELS}, "every"),
        ({"scores": [None] * 6, "strict": True}, "is missing"),
    ],
)
def test_a_bad_batch_is_explained_and_changes_nothing(arguments, message):
    accumulator = counted()
    with pytest.raises(sf.InputError, match=message):
        accumulator.update(**{"labels": LABELS, "scores": SCORES} | arguments)
    assert accumulator == counted()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 0.5}, "no setting"),
        ({"thresholds": [float("nan")]}, "finite"),
        ({"classes": ["a", "A "]}, "the same label"),
        ({"classes": 10**9}, "limit of 50,000"),
        ({"classes": 3, "top_k": 4}, "at most"),
        ({"negative_rate": 0}, "share of negatives"),
        ({"every": "fortnight"}, "such as"),
        ({"every": "1d", "timezone": "Mars"}, "Europe/Berlin"),
        ({"classes": 10_000, "thresholds": np.linspace(0, 1, 5000)}, "limit of 25,000,000"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(sf.SettingsError, match=message):
        sf.Accumulator(**settings)


def test_100_000_slices_are_kept_and_too_many_are_refused():
    labels, scores = awkward.shape("balanced", 300_000)
    accumulator = counted(labels, scores, {"by": "user"}, by={"user": np.arange(300_000) % 100_000})
    with pytest.raises(sf.InputError, match=r'"user" makes more slices than the limit of 250,000'):
        accumulator.update(labels, scores, by={"user": np.arange(300_000)})
    users = accumulator.finalize().by("user")
    assert len(users) == 100_000
    assert oracle.cells_of(users[7].at(0.5)) == oracle.cells(labels[7::100_000], scores[7::100_000] >= 0.5)


def test_10_000_classes_are_kept():
    random = np.random.default_rng(0)
    labels, scores = random.integers(0, 10_000, 100), random.random((100, 10_000), np.float32)
    scores[np.arange(40), labels[:40]] = 1
    report = counted(labels, scores, {"classes": 10_000}).finalize()
    assert report.decisions.accuracy == (scores.argmax(axis=1) == labels).mean()
    oracle.assert_areas_hold(report.per_class[labels[70]], labels == labels[70], scores[:, labels[70]])
