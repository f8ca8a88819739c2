"""Ids of any type as int64, so that 7 in a Parquet file and "7" in a CSV file are the same one."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..counting.bins import Array
from ..counting.hashes import text_numbers
from ..errors import ColumnError
from ..state.values import plain
from .columns import Categories, Column, one_dimensional

_ROLE = "ids"


def id_numbers(column: Column) -> Array:
    """Rows without an id are left out."""
    return given_ids(column)[0]


def given_ids(column: Column) -> tuple[Array, Array]:
    """Return the ids that are there, and for each row whether it has one."""
    column = one_dimensional(column, _ROLE)
    if isinstance(column, Categories):
        column = np.array(column.values, object)[column.codes]
    if isinstance(column, np.ndarray):
        try:
            column = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Mixed types, or ones that Arrow does not know.
            column = pa.array([None if plain(value) is None else str(plain(value)) for value in column])
    column = _uuid_text(column.storage) if isinstance(column, pa.UuidArray) else column
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    column = column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column
    present = ~column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    column = column if present.all() else column.filter(present)
    if pa.types.is_floating(column.type):
        floats = column.cast(pa.float64()).to_numpy()
        whole = (floats == np.floor(floats)) & (np.abs(floats) < 2.0**63)
        return np.where(whole, np.where(whole, floats, 0).astype(np.int64), floats.view(np.int64)), present
    if pa.types.is_integer(column.type):
        return column.to_numpy().astype(np.int64, copy=False), present
    for steps in ([pa.large_binary()], [pa.large_string(), pa.large_binary()]):
        with suppress(pa.ArrowNotImplementedError):
            text = column.cast(steps[0]).cast(steps[-1])
            if not (filled := pc.binary_length(text).to_numpy() > 0).all():
                text, present[np.flatnonzero(present)] = text.filter(filled), filled
            numbers, (_, offsets, content) = np.empty(len(text), np.int64), text.buffers()
            if len(text):
                offsets = np.frombuffer(offsets, np.int64)[text.offset :]
                text_numbers(np.frombuffer(content, np.uint8), offsets, numbers)
            return numbers, present
    raise ColumnError(_ROLE, f"has the type {column.type}. Give ids as numbers, text or bytes.")


def _uuid_text(column: Any) -> Any:
    """Spell UUIDs as logs do."""
    raw = np.frombuffer(column.buffers()[1] or b"", np.uint8)[16 * column.offset :][: 16 * len(column)]
    digits = np.frombuffer(raw.tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    spelled = pa.Array.from_buffers(pa.binary(36), len(column), [None, pa.py_buffer(text)])
    return pc.if_else(column.is_valid(), spelled, None)
