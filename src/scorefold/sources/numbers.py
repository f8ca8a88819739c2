"""Scores and weights: columns of any numeric type as floats, with NaN where one is missing."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..counting.bins import Array
from ..errors import ColumnError, quoted, renumbered
from ..state.values import MISSING_TEXT, plain
from .columns import Categories, Column, nulls_as_nan, one_dimensional

_EXACT_INTEGERS = 1 << 53
_SPARK_VECTOR = ["type", "size", "indices", "values"]


def numbers(column: Column, role: str) -> Array:
    """Return floats of the same shape. Floats keep their type, and all else becomes float64."""
    if isinstance(column, np.ndarray):
        kind = column.dtype.kind
        if kind == "f":
            return column if column.itemsize <= 8 else column.astype(np.float64)
        if kind in "iub":
            return _from_integers(column, role)
        if kind not in "OUST":
            raise ColumnError(role, f"has the type {column.dtype}, but numbers are needed.")
        each = max(column.size // max(len(column), 1), 1)
        parsed = [_number(value, role, i // each) for i, value in enumerate(column.ravel().tolist())]
        return np.array(parsed, np.float64).reshape(column.shape)
    if isinstance(column, Categories):
        with renumbered(column.first_row):
            return numbers(np.array(column.values, object), role)[column.codes]
    return _from_arrow(one_dimensional(column, role), role)


def _from_integers(integers: Array, role: str) -> Array:
    floats = integers.astype(np.float64)
    if integers.itemsize == 8 and floats.size and max(floats.max(), -floats.min()) >= _EXACT_INTEGERS:
        for place in np.argwhere(np.abs(floats) >= _EXACT_INTEGERS):
            _number(int(integers[tuple(place)]), role, place[0])
    return floats


def _number(value: Any, role: str, row: int) -> float:
    value = value if type(value) is float else plain(value)
    if value is None or (isinstance(value, str) and value.strip().lower() in MISSING_TEXT):
        return math.nan
    try:
        number = float(value)
    except (ValueError, OverflowError):
        marked = re.fullmatch(r"[\d\s.,'+-]*\d\s*", str(value))
        remedy = (
            "Use one decimal mark throughout, and no thousands separators"
            if marked
            else "Correct it, or leave it empty"
        )
        raise ColumnError(role, f"{quoted(value)} is not a number. {remedy}.", row) from None
    if isinstance(value, int) and number != value:
        raise ColumnError(
            role, f"{value} is an integer that float64 cannot hold. Scale or shift the column.", row
        )
    return number


def _from_arrow(column: Any, role: str) -> Array:
    kind = column.type
    if pa.types.is_floating(kind):
        return nulls_as_nan(column, np.float32 if pa.types.is_float32(kind) else np.float64)
    if pa.types.is_dictionary(kind):
        return _from_arrow(column.dictionary_decode(), role)
    if pa.types.is_integer(kind):
        floats = _from_integers((column.fill_null(0) if column.null_count else column).to_numpy(), role)
        if column.null_count:
            floats[column.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return floats
    if pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return _from_arrow(column.cast(pa.float64()), role)
    if pa.types.is_decimal(kind):
        # Arrow's own cast can miss the nearest float, and then 0.7 would not reach a threshold of 0.7.
        if 0 <= kind.scale <= kind.precision <= 15:
            return (
                _from_arrow(column.cast(pa.decimal64(15, kind.scale)).view(pa.int64()), role)
                / 10.0**kind.scale
            )
    elif not is_text(kind):
        raise ColumnError(role, f"has the type {kind}, but numbers are needed.")
    try:
        text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
        missing = pc.is_in(pc.ascii_lower(text), pa.array(sorted(MISSING_TEXT), text.type))
        return _from_arrow(pc.if_else(missing, None, text).cast(pa.float64()), role)
    except pa.ArrowInvalid:
        return numbers(np.array(column.to_pylist(), object), role)


def is_text(kind: Any) -> bool:
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field") and not pa.types.is_map(kind)


def is_spark_vector(kind: Any) -> bool:
    return pa.types.is_struct(kind) and kind.names == _SPARK_VECTOR


def row_width(column: Column) -> int | None:
    """Return how many values a row has, or None where no row tells."""
    if isinstance(column, dict):
        return len(column)
    if isinstance(column, np.ndarray):
        return column.shape[-1] if column.ndim > 1 else 1
    if isinstance(column, Categories) or not (is_list(column.type) or is_spark_vector(column.type)):
        return None if isinstance(column, pa.NullArray) else 1
    lengths = _lengths(column)
    return int(lengths[np.argmax(lengths >= 0)]) if (lengths >= 0).any() else None


def matrix(column: Column, width: int, role: str) -> Array:
    """Return floats with a line for each of a row's `width` values."""
    if isinstance(column, pa.Array) and (is_list(column.type) or is_spark_vector(column.type)):
        return _from_lists(column, width, role).T
    if isinstance(column, pa.NullArray):
        return np.full((width, len(column)), np.nan)
    if row_width(column) != width or getattr(column, "ndim", 2) > 2:
        has = f"the shape {column.shape}" if isinstance(column, np.ndarray) else f"{row_width(column)} a row"
        raise ColumnError(role, f"has {has}, but the classes need {width} a row.")
    if isinstance(column, dict):
        return np.stack([numbers(part, f"{role} {quoted(name)}") for name, part in column.items()])
    return numbers(column, role).reshape(-1, width).T


def _lengths(column: Any) -> Array:
    """Return the length of each list or vector, and -1 for a null."""
    if is_list(column.type):
        return pc.list_value_length(column).fill_null(-1).to_numpy()
    _, sizes, _, values = column.flatten()
    return np.where(sizes.is_valid(), sizes.fill_null(-1), _lengths(values))


def _from_lists(column: Any, width: int, role: str) -> Array:
    lengths = _lengths(column)
    present = lengths >= 0
    if len(wrong := np.flatnonzero(present & (lengths != width))):
        raise ColumnError(role, f"has {lengths[wrong[0]]} values, but the classes need {width}.", wrong[0])
    lists = column if is_list(column.type) else column.flatten()[-1]
    with renumbered(lambda value: int(pc.list_parent_indices(lists)[value].as_py())):
        values = numbers(lists.flatten(), role)
    if lists is not column and column.field("size").null_count < len(column):
        return _from_sparse(column, values, present, width, role)
    if present.all():
        return values.reshape(-1, width)
    out = np.full((len(column), width), np.nan, values.dtype)
    out[present] = values.reshape(-1, width)
    return out


def _from_sparse(vectors: Any, values: Array, present: Array, width: int, role: str) -> Array:
    _, sizes, indices, lists = vectors.flatten()
    stored, sparse = np.maximum(_lengths(lists), 0), sizes.is_valid().to_numpy(zero_copy_only=False)
    rows = np.repeat(np.arange(len(vectors)), stored)
    places = np.arange(len(rows)) - (np.cumsum(stored) - stored)[rows]
    broken = np.flatnonzero(sparse & (np.maximum(_lengths(indices), 0) != stored))
    if not len(broken):
        places[sparse[rows]] = indices.filter(sparse).flatten().fill_null(-1)
        broken = rows[(places < 0) | (places >= width)]
    if len(broken):
        raise ColumnError(role, "is a sparse vector whose indices do not fit its values or size.", broken[0])
    out = np.zeros((len(vectors), width), values.dtype)
    out[rows, places], out[~present] = values, np.nan
    return out
