"""Checking a batch. Nothing is counted until all of it has passed."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, UNLABELED, Array
from ..counting.rows import looked_up
from ..errors import ColumnError, InputError, listed, option, quoted, renumbered
from ..state import layout
from ..state.settings import Settings
from ..state.state import State
from ..state.values import Value, all_plain, label_key
from .columns import Categories, Column, as_column, categories, crossed, length, one_dimensional, take, viewed
from .ids import id_numbers
from .labels import LabelCoder, in_class_order, missing_code
from .numbers import matrix, numbers, row_width
from .times import window_starts

HEAVIEST = 1e280
"""Leaves room for any number of rows before a sum of weights overflows."""
_SCORE_TYPES = {2: "float16", 4: "float32", 8: "float64"}
_HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


class Rows(NamedTuple):
    """Rows ready to count. They run along the last axis; classes, if any, along the first."""

    labels: Array
    scores: Array | None
    predictions: Array | None
    weights: Array | None


class Batch(NamedTuple):
    rows: Rows
    score_type: str
    keys: Categories | None
    """Each row's key in the cross of all dimensions. The many values of a single one may be left in Arrow."""
    negative: Value
    ids: Array | None = None
    kept: Array | None = None
    """The positions of the rows among those given, if any were ignored."""
    ignored: int = 0

    @property
    def size(self) -> int:
        return self.rows.labels.shape[-1] + self.ignored

    def with_scores(self, scores: Array) -> "Batch":
        """Return the same rows with another model's flat floats."""
        scores, score_type = _widened(scores if self.kept is None else scores[self.kept])
        return self._replace(rows=self.rows._replace(scores=scores), score_type=score_type)


def checked_batch(state: State, strict: bool, labels: Any, scores: Any, others: dict[str, Any]) -> Batch:
    """`others` has the further arguments of `Accumulator.update`, where any is given."""
    settings, negative, batch = state.settings, state.negative, None
    if not (others or strict or labels is None or scores is None):
        batch = plain_batch(labels, scores, settings, negative)
    if batch is None:
        batch = check(
            gather(settings, {"labels": labels, "scores": scores, **others}), settings, negative, strict
        )
    if (type(scores) is not np.ndarray or scores.itemsize == 2) and "bfloat16" in _type_name(scores):
        return batch._replace(score_type="bfloat16")
    return batch


def _widened(scores: Array) -> tuple[Array, str]:
    name = _SCORE_TYPES[scores.itemsize]
    if scores.itemsize == 2:  # NumPy's own cast takes four times as long.
        scores = looked_up(_HALVES, scores.ravel().view(np.uint16)).reshape(scores.shape)
    return scores, name


def slice_role(name: str) -> str:
    return f"by {quoted(name)}"


def plain_batch(labels: Any, scores: Any, settings: Settings, negative: Value) -> Batch | None:
    """Pass the usual batch in few steps: flat arrays of float scores and of labels that are already known.

    For any other, return None. `check` then reads it, or says what is wrong with it.
    """
    if negative is None or not settings.plain:
        return None
    if not type(labels) is type(scores) is np.ndarray:
        labels, scores = viewed(as_column(labels, "labels")), viewed(as_column(scores, "scores"))
    elif not (labels.dtype.isnative and scores.dtype.isnative):
        return None
    if not (type(labels) is type(scores) is np.ndarray and labels.ndim == 1 and labels.shape == scores.shape):
        return None
    codes = LabelCoder(settings, negative).numeric(labels) if scores.dtype.char in "fd" else None
    if codes is None:
        return None
    return Batch(Rows(codes, scores, None, None), _SCORE_TYPES[scores.itemsize], None, negative)


def gather(settings: Settings, given: dict[str, Any]) -> dict[str, Column]:
    """Turn the arguments of an update into columns of one length, by role."""
    by = given.pop("by", None)
    if by is not None or settings.by:
        names = (
            list(by) if isinstance(by, Mapping) else getattr(by, "column_names", getattr(by, "columns", None))
        )
        if names is None or set(names) != set(settings.by):
            needed = f"a dict with the columns {listed(settings.by)}" if settings.by else "declared first"
            raise InputError(f"by= must be {needed}: the accumulator was made with by={list(settings.by)}.")
        given = given | {slice_role(name): by[name] for name in settings.by}
    if (given.get("time") is None) != (settings.every is None):
        raise InputError(f"{option('time')} and the setting {option('every')} only work together.")
    columns = {role: as_column(values, role) for role, values in given.items() if values is not None}
    if "labels" not in columns or not ("scores" in columns or "predictions" in columns):
        raise InputError("Give labels, and with them scores, predictions= or both.")
    labels = columns["labels"]
    if getattr(labels, "ndim", 1) > 1 and settings.task == "multiclass":
        columns = _flattened(columns, labels.shape, settings.width)
    size = length(columns["labels"])
    for role, column in columns.items():
        if length(column) != size:
            raise ColumnError(role, f"has {length(column):,} rows, but there are {size:,} labels.")
    return columns


def _flattened(columns: dict[str, Column], shape: tuple[int, ...], width: int) -> dict[str, Column]:
    """Make a row of each token or pixel, where the scores have the labels' shape and then the classes."""
    if getattr(columns.get("scores"), "shape", None) != (*shape, width):
        return columns
    return {
        role: column.reshape(-1, *column.shape[len(shape) :])
        if getattr(column, "shape", ())[: len(shape)] == shape
        else column
        for role, column in columns.items()
    }


def check(columns: dict[str, Column], settings: Settings, negative: Value, strict: bool) -> Batch:
    """Code and check gathered columns, given the negative label seen so far."""
    coder = LabelCoder(settings, negative)
    keep = None
    if "mask" in columns:
        columns = dict(columns)
        keep = _mask(columns.pop("mask"))
    if keep is None or keep.all():
        labels = coder.code(columns["labels"], "labels")
        keep = (
            None if settings.ignore_label is None or settings.multilabel else labels <= missing_code(settings)
        )
    if keep is not None and not keep.all():
        kept = np.flatnonzero(keep)
        with renumbered(lambda row: int(kept[row])):
            batch = check(
                {role: take(column, kept) for role, column in columns.items()}, settings, negative, strict
            )
        kept = kept if batch.kept is None else kept[batch.kept]
        return batch._replace(kept=kept, ignored=len(keep) - len(kept))

    scores = predictions = None
    score_type = ""
    if "scores" in columns:
        scores, score_type = _widened(_scores(columns["scores"], settings, coder.negative))
    if "predictions" in columns:
        predictions = np.minimum(coder.code(columns["predictions"], "predictions"), missing_code(settings))
    weights = checked_weights(columns["weights"]) if "weights" in columns else None
    rows = Rows(labels, scores, predictions, unsampled(weights, labels, settings))
    if strict:
        _refuse_missing(rows, settings)
    keys = _keys(columns, settings) if settings.by or settings.every else None
    ids = id_numbers(columns["ids"]) if "ids" in columns else None
    return Batch(rows, score_type, keys, coder.negative, ids)


def unsampled(weights: Array | None, labels: Array, settings: Settings) -> Array | None:
    """Let each negative row stand for those that sampling has dropped."""
    if settings.negative_rate == 1:
        return weights
    return np.where(labels == NEGATIVE, 1 / settings.negative_rate, 1.0) * (1 if weights is None else weights)


def _mask(column: Column) -> Array:
    flags = LabelCoder(Settings(), 0)
    try:
        codes = flags.code(column, "mask")
    except ColumnError as error:
        raise ColumnError(
            "mask", "must be true for a row to count and false to leave it out.", error.row
        ) from None
    if (codes == UNLABELED).any():
        raise ColumnError("mask", "is missing. Make it true or false.", int(np.argmax(codes == UNLABELED)))
    return codes != NEGATIVE


def _scores(column: Column, settings: Settings, negative: Value) -> Array:
    if settings.classes is not None:
        if not length(column):
            return np.zeros((settings.width, 0))
        return matrix(
            in_class_order(column, settings) if isinstance(column, dict) else column, settings.width, "scores"
        )
    if type(column) is np.ndarray and column.ndim == 1:
        return numbers(column, "scores")
    width = row_width(column) or 1
    if width > 2:
        raise ColumnError(
            "scores", f"has {width} a row. For so many classes, name them with {option('classes')}."
        )
    both = matrix(column, width, "scores")
    return both[0] if width == 1 else _positive_line(both, column, settings, negative)


def _positive_line(both: Array, column: Column, settings: Settings, negative: Value) -> Array:
    """Take the positive's score from the two columns of `predict_proba`."""
    names = list(map(label_key, column)) if isinstance(column, dict) else []
    labels = {settings.positive_key, label_key(negative), *map(label_key, settings.negative or ())}
    if settings.positive_key in names:
        line = names.index(settings.positive_key)
    elif labels <= {0, 1, None} or labels == {-1, 1}:
        line = int(settings.positive_key == 1)
    else:
        problem = (
            "has two columns, and only labels 0 and 1 tell which is the positive's. Pass that column alone."
        )
        raise ColumnError("scores", problem)
    with np.errstate(invalid="ignore", over="ignore"):
        if settings.logits:
            return np.subtract(both[line], both[1 - line], dtype=np.promote_types(both.dtype, np.float32))
        wrong = np.abs(both[0] + both[1] - 1) > 0.02
    if wrong.any():
        row = int(np.argmax(wrong))
        problem = (
            f"{both[0, row]:g} and {both[1, row]:g} do not add up to 1. "
            f"If they are logits, set {option('logits')}; if not, pass the positive's column alone."
        )
        raise ColumnError("scores", problem, row)
    return both[line]


def checked_weights(column: Column) -> Array:
    weights = numbers(one_dimensional(column, "weights"), "weights").astype(np.float64, copy=False)
    if len(weights) and not 0 <= weights.min() <= weights.max() <= HEAVIEST:
        row = int(np.argmin((weights >= 0) & (weights <= HEAVIEST)))
        shown = "a missing value" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise ColumnError("weights", f"{shown} is no weight. Give a number from 0 to {HEAVIEST:g}.", row)
    return weights


def _refuse_missing(rows: Rows, settings: Settings) -> None:
    for role, values in zip(rows._fields[:3], rows, strict=False):
        if values is not None:
            missing = np.isnan(values) if role == "scores" else values == missing_code(settings)
            if missing.any():
                problem = (
                    f"is missing. Fill it in, or drop {option('strict')} to have such rows counted apart."
                )
                raise ColumnError(role, problem, int(np.argmax(np.atleast_2d(missing).any(axis=0))))


def _keys(columns: dict[str, Column], settings: Settings) -> Categories:
    single = len(layout.dimensions(settings)) == 1
    alone = [categories(columns[slice_role(name)], slice_role(name), single) for name in settings.by]
    if settings.windows:
        alone.append(window_starts(columns["time"], settings.windows))
    if not isinstance(alone[0].values, list):
        return alone[0]
    return reduce(crossed, (Categories(codes, list(zip(all_plain(values)))) for codes, values in alone))


def _type_name(values: Any) -> str:
    """Name the type that scores had before they were widened for NumPy."""
    kind = getattr(values, "dtype", None)
    return kind.type.__name__ if isinstance(kind, np.dtype) else str(kind)
