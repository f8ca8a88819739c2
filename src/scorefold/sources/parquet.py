"""Parquet files, a run of row groups to a stream, reading only the columns that are needed."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .numbers import is_list, is_spark_vector, is_text
from .source import Path, Piece, Source, Stream, Wanted, descend, paths_of, resolve, row_place

_STREAM_ROWS = 1 << 20
_BATCH_ROWS = 1 << 19
"""Long batches spread the Python steps around each, which hold the GIL, and give slices long runs."""
_BATCH_CELLS = 1 << 21
_SAMPLE_ROWS = 64
_BUFFER_BYTES = 1 << 20
# Arrow's own allocator keeps handing pages back, and then each batch faults them in again.
# The system's is worse still where it is told to, as it is on Dask's workers.
_POOL = pa.default_memory_pool() if "MALLOC_TRIM_THRESHOLD_" in os.environ else pa.system_memory_pool()


def _reader(file: Any, **options: Any) -> Any:
    reader = pq.ParquetReader(_POOL)
    reader.open(
        file,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
        **options,
    )
    return reader


class _Layout:
    """Where the wanted columns lie in files of one schema."""

    def __init__(
        self, schema: Any, leaves: list[list[str]], wanted: Wanted, source: str, keys: list[str]
    ) -> None:
        self.schema, self._facts = schema, (leaves, keys)
        self.all_leaves = list(map(tuple, leaves))
        known = list(paths_of(zip(schema.names, schema.types, strict=True)))
        self.paths = resolve(source, wanted.among(known), known, dict.fromkeys(keys))
        prefixes, keyed = (
            set(self.paths.values()),
            {self.paths.get(name) for name in wanted.labels + wanted.slices},
        )
        own = {
            number: leaf
            for number, leaf in enumerate(self.all_leaves)
            if any(leaf[: n + 1] in prefixes for n in range(len(leaf)))
        }
        self.leaves = list(own)
        self.coded = [number for number, leaf in own.items() if leaf in keyed and is_text(self._type(leaf))]
        """The leaves that are read as dictionary codes."""
        self.nested_codes = any(len(own[number]) > 1 for number in self.coded)
        self.lists = any(is_list(kind) or is_spark_vector(kind) for kind in map(self._type, prefixes))

    @classmethod
    def of(cls, reader: Any, wanted: Wanted, source: str, keys: list[str]) -> "_Layout":
        """Most files are laid out as the one before, and a tiny one is read faster than this is made."""
        schema, leaves, last = reader.schema_arrow, reader.column_paths, wanted.memory.get(cls)
        if not (last and last._facts == (leaves, keys) and last.schema.equals(schema)):
            last = wanted.memory[cls] = cls(schema, leaves, wanted, source, keys)
        return last

    def _type(self, path: Path) -> Any:
        kind = self.schema
        for name in path:
            kind = kind.field(name).type
        return kind


class ParquetReader:
    def __init__(
        self, source: Source, file: Any, wanted: Wanted, partitions: Mapping[str, Any], remote: bool
    ) -> None:
        self._source, self._file, self._wanted, self._remote = source, file, wanted, remote
        self._first, self._keys = _reader(file), list(partitions)
        self.metadata = self._first.metadata
        self._groups = list(map(self.metadata.row_group, range(self.metadata.num_row_groups)))
        self.starts = [0, *accumulate([group.num_rows for group in self._groups])]
        """The first row of each row group, and the end of the last."""
        if self.starts[-1] != self.metadata.num_rows:
            raise OSError("its footer gives two different numbers of rows")

    def streams(self, own: list[bool]) -> list[Stream]:
        """Read the row groups for which `own` is true."""
        layout, starts = _Layout.of(self._first, self._wanted, self._source.name, self._keys), self.starts
        runs: list[list[int]] = []
        if self._wanted.where:
            own = (self._possible(layout) & np.array(own, bool)).tolist()
        for group in (group for group, kept in enumerate(own) if kept and starts[group + 1] > starts[group]):
            if runs and runs[-1][-1] == group - 1 and starts[group] - starts[runs[-1][0]] < _STREAM_ROWS:
                runs[-1].append(group)
            else:
                runs.append([group])
        return [self._read(layout, groups) for groups in runs]

    def _possible(self, layout: _Layout) -> Any:
        """Tell from their statistics which row groups may have rows that pass the filter."""
        assert self._wanted.where
        lowest, highest = {}, {}
        for name in self._wanted.where.columns:
            if (path := layout.paths.get(name, ())) in layout.all_leaves and len(path) == 1:
                leaf, kind = layout.all_leaves.index(path), layout.schema.field(path[0]).type
                found = [group.column(leaf).statistics for group in self._groups]
                with suppress(pa.ArrowException, ValueError, TypeError, OverflowError):
                    ends = [(s.min, s.max) if s and s.has_min_max else (None, None) for s in found]
                    kind = getattr(kind, "value_type", kind)
                    lowest[name], highest[name] = (pa.array(end, kind) for end in zip(*ends, strict=True))
        return self._wanted.where.possible(lowest, highest) if lowest else True

    def _read(self, layout: _Layout, groups: list[int]) -> Stream:
        leaves, reader, row = layout.leaves, self._first, self.starts[groups[0]]
        # Opening a small file again would take as long as reading it.
        if layout.coded or len(self._groups) > 1 or self._file.size() > _BUFFER_BYTES:
            buffer = min(
                _BUFFER_BYTES * (8 if self._remote else 1), 32 * _BUFFER_BYTES // max(len(leaves), 1)
            )
            reader = _reader(
                self._file,
                metadata=self.metadata,
                read_dictionary=layout.coded,
                buffer_size=max(buffer, 1 << 14),
            )
        cells = len(leaves)
        if layout.lists:  # They are sampled: asked for damaged metadata, pyarrow ends the process.
            sample = next(reader.iter_batches(_SAMPLE_ROWS, groups[:1], leaves, False), None)
            cells += sample.nbytes // (4 * sample.num_rows) if sample else 0
        rows = min(max(_BATCH_CELLS // max(cells, 1), 16), _BATCH_ROWS)
        # Arrow cannot join nested dictionary columns across row groups.
        for run in [[group] for group in groups] if layout.nested_codes else [groups]:
            for batch in reader.iter_batches(rows, run, leaves, False):
                columns = {name: descend(batch.column(path[0]), path) for name, path in layout.paths.items()}
                size = self._source.size * batch.num_rows / self.starts[-1]
                yield partial(Piece, self._source, columns, row_place(row), size)
                row += batch.num_rows
        if row != self.starts[groups[-1] + 1]:
            raise OSError("it has not the number of rows that its footer promises")
