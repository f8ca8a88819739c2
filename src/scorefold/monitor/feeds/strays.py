"""JSON values of another type than those around them, whose fate must not depend on their batch.

A batch gets one type for each column. Where its values differ in type, they come as their JSON text.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...sources import jsonlines
from ...sources.numbers import is_list, is_text
from ...sources.source import Piece

_SHAPES = {list: "list", dict: "object", type(None): None}


def by_shape(text: bytes, table: jsonlines.Table, piece: Piece) -> list[bytes]:
    """Part the lines of a piece, so that no column mixes single values, lists and objects."""
    paths = [table._paths[name] for name, own in piece.columns.items() if _may_mix(own, name, text)]
    if not paths:
        return [text]
    lines = [line for line in text.split(b"\n") if line]
    records = [jsonlines.record_of(line.decode(errors="replace")) for line in lines]
    columns = []
    for path in paths:
        shapes = [_SHAPES.get(type(jsonlines._field(record, path)), "single") for record in records]
        counts = Counter(filter(None, shapes))
        # A null fits any shape. It stays with the commonest, so that the usual events keep their order.
        usual = max(counts, key=counts.__getitem__, default=None)
        columns.append([shape or usual for shape in shapes])
    parts = defaultdict(list)
    for line, key in zip(lines, zip(*columns, strict=True), strict=True):
        parts[key].append(line + b"\n")
    return list(map(b"".join, parts.values()))


def _may_mix(column: Any, name: str, text: bytes) -> bool:
    if isinstance(column, list):  # Python has read what Polars refused.
        return True
    if not is_text(column.type):
        return False
    if not any(pc.any(pc.starts_with(column, opening)).as_py() for opening in "[{"):
        return False
    key = re.escape(name.rpartition(".")[2].lower().encode(errors="replace"))
    return bool(re.search(key + rb'"\s*:\s*[\[{]', text.lower()))  # Not so for text such as "[0, 10)".


def booleans_as_text(piece: Piece, names: Collection[str]) -> Piece:
    """Spell out true and false in these columns, as happens anyway to those that come among numbers."""
    return piece._replace(
        columns={name: _spelled(own) if name in names else own for name, own in piece.columns.items()}
    )


def _spelled(column: Any) -> Any:
    if isinstance(column, list):
        return [_spelled(value) for value in column]
    if isinstance(column, pa.BooleanArray):
        return column.cast(pa.string())
    if isinstance(column, pa.Array) and is_list(column.type) and column.type.value_type == pa.bool_():
        return column.cast(pa.large_list(pa.string()))
    return json.dumps(column) if isinstance(column, bool) else column
