"""One form for the columns of every array library, and their distinct values."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from ..counting.bins import Array
from ..counting.rows import kept, looked_up, sizes_by_code, with_gaps
from ..errors import ColumnError, quoted
from ..state.storage import reason

_DENSE_RANGE = 1 << 16
_SAMPLE_ROWS = 1 << 13
_FEW = 256
_VIEWED = {pa.int8(), pa.uint8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64()}


class Categories(NamedTuple):
    """Row `i` has the value `values[codes[i]]`. Every value has a row."""

    codes: Array
    values: Any
    """A list, unless `categories` was asked for Arrow."""

    def mapped(self, function: Callable[[Any], Any]) -> "Categories":
        return Categories(self.codes, list(map(function, self.values)))

    def first_row(self, number: int) -> int:
        return int(np.argmax(self.codes == number))


Column: TypeAlias = Any
"""A NumPy array, an Arrow array, `Categories`, or a dict of those: the named columns of a matrix."""


def as_column(values: Any, role: str) -> Column:
    if type(values) is np.ndarray and values.dtype.kind in "fiub" and values.dtype.isnative and values.ndim:
        return values
    try:
        column = _converted(values, role)
    except ColumnError:
        raise
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise ColumnError(role, f"cannot be read as a column ({reason(error)}).") from None
    if isinstance(column, np.ndarray) and not column.ndim:
        raise ColumnError(role, f"is {quoted(values)}, not a list or array. For one row, use update_one.")
    return column


def _converted(values: Any, role: str) -> Column:
    if hasattr(values, "detach"):  # torch
        narrow = values.is_floating_point() and values.itemsize < 4 and str(values.dtype) != "torch.float16"
        return (values.float() if narrow else values).numpy(force=True)
    if isinstance(values, pa.Array | Categories):
        return values
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        names = list(getattr(values, "column_names", getattr(values, "columns", values)))
        columns = {str(name): as_column(values[name], role) for name in names}
        if len(set(map(length, columns.values()))) != 1:
            raise ColumnError(role, "has no columns, or columns of different lengths.")
        return columns
    if hasattr(values, "to_arrow"):  # Polars
        return values.to_arrow()
    if type(values).__module__.startswith("pandas") and not isinstance(values.dtype, np.dtype):
        return _converted(pa.array(values), role)
    if np.ma.isMaskedArray(values):
        filler = np.nan if values.dtype.kind == "f" else None
        return np.where(np.ma.getmaskarray(values), filler, values.data)  # type: ignore[arg-type]
    if not hasattr(values, "__array__") and isinstance(values, Iterable) and not isinstance(values, str):
        return _from_list(list(values))
    array = np.asarray(values)
    if array.dtype.kind == "O" and array.ndim == 1:
        return _from_list(array.tolist())
    if array.dtype.kind == "V" and not array.dtype.names:  # The narrow floats of JAX.
        return array.astype(np.float32)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _from_list(items: list[Any]) -> Column:
    first = next((item for item in items if item is not None), None)
    if hasattr(first, "detach"):
        items = [None if item is None else _converted(item, "") for item in items]
    nested = isinstance(first, list | tuple | set | frozenset) or getattr(first, "ndim", 0) > 0
    if not nested and isinstance(first, str):
        return np.fromiter(items, object, len(items))
    try:
        array = np.array(items)
        if array.dtype.kind in "fiubM":
            return array
    except ValueError:  # Rows of different lengths, which Arrow can hold until they are looked at.
        pass
    if nested:
        return pa.array([None if item is None else list(item) for item in items])
    return np.fromiter(items, object, len(items))


def viewed(column: Column) -> Column:
    """Return Arrow numbers without nulls as a NumPy array, and any other column as it is."""
    return (
        column.to_numpy()
        if isinstance(column, pa.NumericArray) and column.type in _VIEWED and not column.null_count
        else column
    )


def nulls_as_nan(column: Any, kind: type) -> Array:
    """View Arrow numbers. If there are nulls, copy them to a float type, several times as fast as Arrow."""
    if not column.null_count or pa.types.is_float16(column.type):
        return column.to_numpy(zero_copy_only=False)
    valid, values = column.buffers()
    rows = slice(column.offset, column.offset + len(column))
    values = np.frombuffer(values, column[:0].to_numpy().dtype, rows.stop)[rows]
    return with_gaps(values, unpacked(valid, column), kind)


def unpacked(bits: Any, column: Any) -> Array:
    """Read a column's buffer of one bit a row, several times as fast as Arrow and Polars."""
    every = np.unpackbits(np.frombuffer(bits, np.uint8), count=column.offset + len(column), bitorder="little")
    return every[column.offset :].view(bool)


def length(column: Column) -> int:
    if isinstance(column, dict):
        return length(next(iter(column.values())))
    return len(column.codes if isinstance(column, Categories) else column)


def take(column: Column, rows: Array) -> Column:
    if isinstance(column, dict):
        return {name: take(part, rows) for name, part in column.items()}
    if isinstance(column, Categories):
        codes, used = _compact(column.codes[rows], len(column.values))
        return Categories(codes, [column.values[code] for code in used.tolist()])
    column = viewed(column)
    return column.take(rows, axis=0) if isinstance(column, np.ndarray) else column.take(rows)


def one_dimensional(column: Column, role: str) -> Column:
    """Unwrap a matrix of one column, and refuse any wider one."""
    if isinstance(column, np.ndarray):
        if column.ndim == 1:
            return column
        if column.size == len(column):
            return column.reshape(-1)
        shape = f"has the shape {column.shape}"
    elif isinstance(column, dict):
        if len(column) == 1:
            return next(iter(column.values()))
        shape = f"has {len(column)} columns"
    elif isinstance(column, pa.Array) and pa.types.is_nested(column.type):
        shape = f"has the type {column.type}"
    else:
        return column
    remedy = " For several labels a row, set multilabel= (--multilabel)." if role == "labels" else ""
    raise ColumnError(role, f"{shape}, but one value a row is needed.{remedy}")


def categories(column: Column, role: str, in_arrow: bool = False) -> Categories:
    """Find a column's distinct values. Null is one of them.

    With `in_arrow`, many values that are text or integers come as an Arrow array instead of a list.
    """
    column = one_dimensional(column, role)
    if isinstance(column, Categories):
        return column
    if not length(column):
        return Categories(np.zeros(0, np.int32), [])
    if isinstance(column, pa.Array):
        if not pa.types.is_integer(column.type) or column.null_count:
            try:
                return _arrow_categories(column, in_arrow)
            except (OverflowError, pa.ArrowNotImplementedError) as error:
                raise ColumnError(
                    role, f"has {column.type} values that cannot be used ({reason(error)})."
                ) from None
        column = column.to_numpy()
    if column.dtype.kind in "iu":
        lowest, highest = int(column.min()), int(column.max())
        if highest - lowest < max(len(column), _DENSE_RANGE if len(column) > 1024 else 256):
            codes = np.subtract(column, column.dtype.type(lowest), dtype=np.int32, casting="unsafe")
            codes, used = _compact(codes, highest - lowest + 1)
            values = np.add(used, column.dtype.type(lowest), dtype=column.dtype, casting="unsafe")
            return Categories(codes, pa.array(values) if in_arrow and len(used) > _FEW else values.tolist())
    if column.dtype.kind in "iufb" and len(column) > 256:
        return _arrow_categories(pa.array(column), in_arrow)
    items = list(column) if column.dtype.kind == "M" else column.tolist()
    try:
        numbers = {value: number for number, value in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise ColumnError(role, f"must hold one plain value a row ({error}).") from None
    return Categories(np.fromiter(map(numbers.__getitem__, items), np.int32, len(items)), list(numbers))


def _arrow_categories(column: Any, in_arrow: bool) -> Categories:
    if isinstance(column, pa.ExtensionArray):
        return categories(np.fromiter(column.to_pylist(), object, len(column)), "")
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    encoded = column.dictionary_encode()
    dictionary, codes = encoded.dictionary, encoded.indices.cast(pa.int32())
    if codes.null_count:
        codes = codes.fill_null(len(dictionary))
    codes, used = _compact(codes.to_numpy(), len(dictionary) + bool(encoded.null_count))
    if len(used) != len(dictionary) or used[-1] == len(dictionary):
        dictionary = _with_offsets(dictionary).take(pa.array(used, mask=used == len(dictionary)))
    plain = pa.types.is_integer(dictionary.type) or dictionary.type in (pa.string(), pa.large_string())
    return Categories(
        codes, dictionary if in_arrow and plain and len(used) > _FEW else dictionary.to_pylist()
    )


def _with_offsets(column: Any) -> Any:
    """Arrow cannot take rows from the views in which Polars holds text."""
    kinds = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return column.cast(kinds[column.type]) if column.type in kinds else column


def _compact(codes: Array, count: int) -> tuple[Array, Array]:
    """Drop the codes that no row has. Return the new codes, and the old one that each stands for."""
    present = sizes_by_code(codes[: max(_SAMPLE_ROWS, 16 * count)], count) > 0
    if len(codes) > max(_SAMPLE_ROWS, 16 * count) and not present.all():
        present = sizes_by_code(codes, count) > 0
    used = np.flatnonzero(present)
    if len(used) and used[-1] >= len(used):
        codes = looked_up(np.cumsum(present, dtype=np.int32) - 1, codes)
    return codes, used


def crossed(left: Categories, right: Categories) -> Categories:
    """Pair two columns whose values are tuples, by joining those."""
    width, count = len(right.values), len(left.values) * len(right.values)
    pairs = np.multiply(left.codes, width, dtype=np.int32 if count < 1 << 31 else np.int64)
    pairs += right.codes
    codes, used = _compact(pairs, count) if count <= len(pairs) else categories(pairs, "")
    firsts, seconds = (part.tolist() for part in np.divmod(used, width))
    return Categories(codes, [left.values[i] + right.values[j] for i, j in zip(firsts, seconds, strict=True)])


def kept_rows(column: Column, mask: Array) -> Column:
    column = viewed(column)
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.char in "?bBhHiIlLqQfd":
        return kept(column, mask)
    return take(column, np.flatnonzero(mask))
