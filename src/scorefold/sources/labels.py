"""Labels and hard predictions as small numbers.

Two labels are coded `NEGATIVE` and `POSITIVE`, and classes by position. The next code stands for a
missing label, and the one after it for `ignore_label`.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..counting.bins import NEGATIVE, POSITIVE, UNLABELED, Array
from ..counting.rows import SAW_NEGATIVE, SAW_OTHER, looked_up, match_labels, sizes_by_code
from ..errors import ColumnError, listed, option, quoted, renumbered
from ..state.settings import Settings
from ..state.values import MISSING_TEXT, Value, label_key, plain
from .columns import Categories, Column, categories, length, nulls_as_nan, one_dimensional
from .numbers import is_list, is_text, matrix, row_width

_USUAL_NEGATIVES = (0, -1)


def missing_code(settings: Settings) -> int:
    return settings.width if settings.task == "multiclass" else UNLABELED


class LabelCoder:
    """Codes the labels and predictions of one batch, and notes the negative label when it shows."""

    def __init__(self, settings: Settings, negative: Value) -> None:
        self._settings, self.negative = settings, negative

    def code(self, column: Column, role: str) -> Array:
        """Return a code for each row; for multilabel, a line of them for each class."""
        if self._settings.multilabel:
            return np.minimum(self._several(column, role), UNLABELED)
        if self._settings.classes is None:
            return self._binary(one_dimensional(column, role), role)
        return self._classes(categories(column, role), role)

    def _binary(self, column: Column, role: str) -> Array:
        if isinstance(column, pa.Array) and _is_plain_number(column.type):
            if pa.types.is_boolean(column.type):
                column = column.cast(pa.uint8())
            column = nulls_as_nan(column, np.float64)
        if isinstance(column, np.ndarray) and (codes := self.numeric(column)) is not None:
            return codes
        found = categories(column, role)
        return looked_up(np.array(self._binary_codes(found, role), np.uint8), found.codes)

    def numeric(self, labels: Array) -> Array | None:
        """Code numbers in one pass, if each is the positive, the expected negative or NaN."""
        settings = self._settings
        negative = int(settings.positive_key == 0) if self.negative is None else self.negative
        labels = labels.view(np.uint8) if labels.dtype.kind == "b" else labels
        pair = label_pair(labels.dtype, negative, settings.positive_key, settings.ignore_label)
        if pair is None or settings.negative:
            return None
        seen = match_labels(labels, pair, codes := np.empty(len(labels), np.uint8))
        if seen & SAW_OTHER:
            return None
        if seen & SAW_NEGATIVE:
            self.negative = negative
        return codes

    def _binary_codes(self, found: Categories, role: str) -> list[int]:
        settings = self._settings
        # "none" is a likely name for the negative, where labels are words.
        known = self._absent(
            UNLABELED, MISSING_TEXT - {"none"} if isinstance(settings.positive_key, str) else MISSING_TEXT
        )
        known |= {label_key(label): NEGATIVE for label in settings.negative or ()}
        known[settings.positive_key] = POSITIVE
        keys = list(map(label_key, found.values))
        if self.negative is None and not settings.negative:
            free = settings.positive is not None
            others = [
                i for i, key in enumerate(keys) if key not in known and (free or key in _USUAL_NEGATIVES)
            ]
            if others:
                # The commonest one, so that an error names the stray label and not the usual one.
                sizes = sizes_by_code(found.codes, len(keys))
                self.negative = plain(found.values[max(others, key=lambda i: sizes[i])])
        if self.negative is not None:
            known[label_key(self.negative)] = NEGATIVE
        codes = [known.get(key, -1) for key in keys]
        if -1 in codes:
            row = int(np.argmax(np.array(codes)[found.codes] < 0))
            labels = [value for value, code in zip(found.values, codes, strict=True) if code < UNLABELED]
            raise ColumnError(
                role, stray_label(found.values[found.codes[row]], labels, settings, self.negative), row
            )
        return codes

    def _absent(self, code: int, spellings: Iterable[str] = MISSING_TEXT) -> dict[Value, int]:
        return dict.fromkeys(spellings, code) | {label_key(self._settings.ignore_label): code + 1, None: code}

    def _classes(self, found: Categories, role: str) -> Array:
        numbers, absent = self._settings.class_numbers, self._absent(self._settings.width)
        codes = np.array(
            [numbers.get(key, absent.get(key, -1)) for key in map(label_key, found.values)], np.int32
        )
        if (codes < 0).any():
            row = int(np.argmax(codes[found.codes] < 0))
            problem = (
                f"{quoted(plain(found.values[found.codes[row]]))} is not among the classes "
                f"({listed(self._settings.classes or ())}). Name all of them in {option('classes')}, in the "
                f"order of the scores, or leave such rows out with {option('ignore_label')}."
            )
            raise ColumnError(role, problem, row)
        return looked_up(codes, found.codes)

    def _several(self, column: Column, role: str) -> Array:
        width = self._settings.width
        if isinstance(column, pa.Array) and is_list(column.type):
            kind = getattr(column.type.value_type, "value_type", column.type.value_type)
            if is_text(kind) or pa.types.is_null(kind):
                return self._named(column, role)
        if isinstance(column, pa.Array):
            column = matrix(column, width, role).T
        if isinstance(column, np.ndarray) and column.shape[1:] == (0,):  # Rows that each list no class.
            return np.zeros((width, len(column)), np.uint8)
        if row_width(column) != width or getattr(column, "ndim", 2) > 2:
            raise ColumnError(role, f"has {row_width(column)} a row, but the classes need {width} a row.")
        if isinstance(column, dict):
            parts = in_class_order(column, self._settings).items()
            return np.stack([self._binary(part, f"{role} {quoted(name)}") for name, part in parts])
        with renumbered(lambda cell: cell // width):
            return self._binary(column.reshape(-1), role).reshape(-1, width).T

    def _named(self, lists: Any, role: str) -> Array:
        """Code rows that list the classes they have."""
        rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
        with renumbered(lambda position: int(rows[position])):
            classes = self._classes(categories(lists.flatten(), role), role)
        codes = np.zeros((self._settings.width + 2, length(lists)), np.uint8)
        codes[classes, rows] = POSITIVE
        codes[:, lists.is_null().to_numpy(zero_copy_only=False)] = UNLABELED
        return codes[:-2]


@lru_cache
def label_pair(kind: np.dtype, negative: Value, positive: Value, ignored: Value) -> Array | None:
    """Return the two labels as numbers of this type, if it holds them and `match_labels` takes it."""
    small = all(isinstance(label, int) and abs(label) < 1 << 24 for label in (negative, positive))
    if not small or kind.kind not in "iuf" or kind.char in "eg" or label_key(ignored) == negative:
        return None
    pair = np.array([negative, positive]).astype(kind)
    return pair if pair.tolist() == [negative, positive] else None


def _is_plain_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def stray_label(value: Any, labels: Sequence[Any], settings: Settings, negative: Value) -> str:
    """Say why a value is no binary label, and what to do about it."""
    shown = quoted(plain(value))
    negatives = settings.negative or (() if negative is None else (negative,))
    key = label_key(value)
    if isinstance(key, float) and settings.positive is None:
        return f"{shown} is neither 0 nor 1. Round soft labels first, and check that these are not scores."
    if settings.positive is None and not negatives and isinstance(key, str):
        return (
            f"{shown} is not 0/1, -1/1 or true/false. The values are {listed(map(plain, labels))}: "
            f"name the positive one with {option('positive')}, or all of them with {option('classes')}."
        )
    positive = quoted(1 if settings.positive is None else settings.positive)
    return (
        f"{shown} is neither the positive label {positive} nor negative ({listed(negatives or (0,))}). "
        f"Name the positive label with {option('positive')}, every negative one with {option('negative')}, "
        f"more than two with {option('classes')}, or leave such rows out with {option('ignore_label')}."
    )


def name_readings(names: Sequence[str]) -> Iterable[list[str]]:
    """Yield the class names that columns may stand for: as they are, then without shared ends."""
    yield list(names)
    for start in range(len(commonprefix(names)) + 1):
        for cut in range(len(commonprefix([name[::-1] for name in names])) + 1):
            yield [name[start : len(name) - cut] for name in names]


def in_class_order(columns: dict[str, Column], settings: Settings) -> dict[str, Column]:
    """Sort columns that are named after the classes, such as `p_dog` and `p_cat`. Others keep their order."""
    numbers, names = settings.class_numbers, list(columns)
    for reading in name_readings(names):
        if label_key(reading[0]) in numbers and set(keys := list(map(label_key, reading))) == numbers.keys():
            places = dict(zip(names, map(numbers.__getitem__, keys), strict=True))
            return {name: columns[name] for name in sorted(names, key=places.__getitem__)}
    return columns
