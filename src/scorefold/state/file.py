"""The state file: one Parquet table, with the format version, the settings and a checksum.

The checksum is of the decoded content, so a file either gives the numbers that were saved or is refused.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from ..counting.bins import Array
from ..errors import StateError
from .settings import Settings
from .state import State
from .storage import Location, reason
from .table import SCHEMA, TEXT, Piece, from_pieces, text_column, to_pieces

FORMAT_VERSION = 1
HEADER, _CONTENTS, _CHECKSUM = b"scorefold", b"scorefold.contents", b"scorefold.sha256"
MONITOR_MARKER = "scorefold-monitor.json"
"""The file that tells a monitor's folder from a folder of states."""
_GROUP_ROWS = 1 << 20
_OPTIONS = {
    "compression": "zstd",
    "use_dictionary": list(TEXT),
    "column_encoding": dict.fromkeys(SCHEMA.names[len(TEXT) :], "BYTE_STREAM_SPLIT")
    | dict.fromkeys(("window", "index", "count"), "DELTA_BINARY_PACKED"),
    "write_statistics": ["kind", "section"],
    "store_schema": False,
}


def write(state: State, sink: Any) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "settings": state.settings.to_dict(),
        "weighted": state.weighted,
        "negative": state.negative,
        "score_types": sorted(state.score_types),
        "tags": state.tags,
        "tag_columns": state.tag_columns,
    }
    text = json.dumps(header).encode()
    digest, contents = hashlib.sha256(text), []
    with pq.ParquetWriter(sink, SCHEMA, **_OPTIONS) as writer:
        for piece in to_pieces(state):
            _digest(piece, digest)
            same = np.zeros(len(next(iter(piece.columns.values()))), np.int32)
            keys = {"section": text_column(same, [piece.section]), "kind": text_column(same, [piece.kind])}
            columns = piece.columns | keys
            arrays = [columns.get(field.name) or pa.nulls(len(same), field.type) for field in SCHEMA]
            writer.write_table(pa.Table.from_arrays(arrays, schema=SCHEMA), _GROUP_ROWS)
            filled = [name for name, column in piece.columns.items() if column.null_count < len(column)]
            contents.append([piece.section, piece.kind, -(-len(same) // _GROUP_ROWS), filled])
        writer.add_key_value_metadata(
            {HEADER: text, _CONTENTS: json.dumps(contents), _CHECKSUM: digest.hexdigest()}
        )


def read(content: Any, name: str) -> State:
    """Read the bytes of a state file, or refuse them."""
    try:
        metadata = pq.read_metadata(pa.BufferReader(content))
        entries = metadata.metadata or {}
        if HEADER not in entries:
            raise StateError(f"{name} is Parquet, but no scorefold state. For predictions, use evaluate.")
        header = json.loads(entries[HEADER])
        if header["format_version"] > FORMAT_VERSION:
            raise StateError(
                f"{name} has format version {header['format_version']}, which is newer than this "
                f"scorefold's {FORMAT_VERSION}. Upgrade scorefold to read it."
            )
        file = pq.ParquetFile(pa.BufferReader(content), metadata=metadata, read_dictionary=TEXT)
        pieces = list(_pieces(file, json.loads(entries[_CONTENTS])))
        digest = hashlib.sha256(entries[HEADER])
        for piece in pieces:
            _digest(piece, digest)
        if digest.hexdigest().encode() != entries[_CHECKSUM]:
            raise ValueError("its checksum does not match")
        state = State.empty(Settings(**header["settings"]))
        state.weighted, state.negative = header["weighted"], header["negative"]
        state.score_types = frozenset(header["score_types"])
        state.tags, state.tag_columns = header["tags"], tuple(header["tag_columns"])
        return from_pieces(pieces, state)
    except StateError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise StateError(
            f"{name} is damaged, cut short or no scorefold state ({reason(error)}). "
            "Restore it, or count its rows again."
        ) from None


def _is_state(location: Location) -> bool:
    with suppress(pa.ArrowException, OSError), location.system.open_input_file(location.path) as file:
        return HEADER in (pq.read_metadata(file).metadata or {})
    return location.path.endswith(".state")


def check_target(
    location: Location, kind: str = "scorefold state", replaceable: Callable[[Location], bool] = _is_state
) -> None:
    """Before a long run, refuse a place where its result could not be saved, or would replace other data."""
    try:
        info = location.system.get_file_info(location.path)
        if info.type == fs.FileType.Directory:
            raise StateError(f"{location.name} is a folder. Give a file name.")
        if info.is_file and info.size and not replaceable(location):
            raise StateError(f"{location.name} exists, and is no {kind}. Remove it, or choose another name.")
        if location.local and not info.is_file:
            os.makedirs(folder := os.path.dirname(location.path), exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StateError(f"{location.name} cannot be written: {reason(error)}.") from None


def save(state: State, location: Location) -> None:
    write_to(location, lambda sink: write(state, sink))


def write_to(location: Location, fill: Callable[[Any], None]) -> None:
    try:
        location.write(fill)
    except OSError as error:
        raise StateError(f"{location.name} cannot be written: {reason(error)}.") from None


def load(location: Location) -> State:
    try:
        with location.system.open_input_file(location.path) as file:
            start = file.read(4)
            file.seek(0)
            # Spares a large file of another kind from being read whole.
            content = file.read_buffer() if start == b"PAR1" else start.ljust(8)
    except OSError as error:
        raise StateError(f"{location.name} cannot be read: {reason(error)}.") from None
    return read(content, location.name)


def load_if_saved(location: Location) -> State | None:
    info = location.system.get_file_info(location.path)
    return load(location) if info.is_file and info.size else None


def _pieces(file: Any, contents: list[Any]) -> Iterator[Piece]:
    """Decode only the columns that each piece fills."""
    numbers = iter(range(file.metadata.num_row_groups))
    for section, kind, groups, filled in contents:
        places = list(map(SCHEMA.names.index, filled))
        table = file.reader.read_row_groups(list(islice(numbers, groups)), places, use_threads=False)
        columns = (own.chunk(0) if own.num_chunks == 1 else own.combine_chunks() for own in table.columns)
        yield Piece(section, kind, dict(zip(filled, columns, strict=True)))


def _runs(column: Any) -> tuple[Array, Any]:
    """Return where a text column takes a new value, and those values."""
    codes = column.indices.to_numpy()
    starts = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1]]))
    return starts, column.dictionary.take(codes[starts])


def _digest(piece: Piece, digest: Any) -> None:
    digest.update(f"{piece.section}{piece.kind}".encode())
    for name, column in sorted(piece.columns.items()):
        if column.null_count == len(column):
            continue
        digest.update(f"{name}{len(column)}".encode())
        if name in TEXT:
            starts, values = _runs(column)
            digest.update(starts.astype("<i8"))
            digest.update("\n".join(values.to_pylist()).encode())
        else:
            bits = column.view(pa.int64())
            bits = bits.fill_null(-1) if bits.null_count else bits
            bits = bits.to_numpy().astype("<i8", copy=False)
            digest.update(bits if bits.max() or bits.min() else b"zeros")
