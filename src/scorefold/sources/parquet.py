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


def _reader(file: Any, pool: Any, **options: Any) -> Any:
    reader = pq.ParquetReader(pool)
    reader.open(
        file,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
        **options,
    )
    return reader


class ParquetReader:
    def __init__(
        self, source: Source, file: Any, wanted: Wanted, partitions: Mapping[str, Any], remote: bool
    ) -> None:
        self._source, self._file, self._wanted, self._remote = source, file, wanted, remote
        # Arrow's own allocator keeps handing pages back, and then each batch faults them in again.
        # The system's is worse still where it is told to, as it is on Dask's workers.
        pool = pa.default_memory_pool() if "MALLOC_TRIM_THRESHOLD_" in os.environ else pa.system_memory_pool()
        self._open = partial(_reader, file, pool)
        first = self._open()
        self.metadata, self._schema = first.metadata, first.schema_arrow
        self._leaves = list(map(tuple, first.column_paths))
        self._only = first if self.metadata.num_row_groups == 1 and file.size() <= _BUFFER_BYTES else None
        """Opening a small file again would take as long as reading it."""
        self._partitions = partitions
        groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
        self.starts = [0, *accumulate(group.num_rows for group in groups)]
        """The first row of each row group, and the end of the last."""
        if self.starts[-1] != self.metadata.num_rows:
            raise OSError("its footer gives two different numbers of rows")

    def streams(self, own: list[bool]) -> list[Stream]:
        """Read the row groups for which `own` is true."""
        fields = zip(self._schema.names, self._schema.types, strict=True)
        known = list(paths_of(fields))
        paths = resolve(self._source.name, self._wanted.among(known), known, self._partitions)
        starts = self.starts
        runs: list[list[int]] = []
        own = (self._possible(paths) & np.array(own, bool)).tolist() if self._wanted.where else own
        for group in (group for group, kept in enumerate(own) if kept and starts[group + 1] > starts[group]):
            if runs and runs[-1][-1] == group - 1 and starts[group] - starts[runs[-1][0]] < _STREAM_ROWS:
                runs[-1].append(group)
            else:
                runs.append([group])
        return [self._read(paths, groups, starts[groups[0]]) for groups in runs]

    def _possible(self, paths: dict[str, Path]) -> Any:
        """Tell from their statistics which row groups may have rows that pass the filter."""
        assert self._wanted.where
        lowest, highest = {}, {}
        for name in self._wanted.where.columns:
            if paths.get(name) in self._leaves and len(paths[name]) == 1:
                leaf, kind = self._leaves.index(paths[name]), self._schema.field(paths[name][0]).type
                groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
                found = [group.column(leaf).statistics for group in groups]
                with suppress(pa.ArrowException, ValueError, TypeError, OverflowError):
                    ends = [(s.min, s.max) if s and s.has_min_max else (None, None) for s in found]
                    kind = getattr(kind, "value_type", kind)
                    lowest[name], highest[name] = (pa.array(end, kind) for end in zip(*ends, strict=True))
        return self._wanted.where.possible(lowest, highest) if lowest else True

    def _read(self, paths: dict[str, Path], groups: list[int], row: int) -> Stream:
        wanted, prefixes = self._wanted, set(paths.values())
        leaves = [
            i
            for i, leaf in enumerate(self._leaves)
            if any(leaf[: n + 1] in prefixes for n in range(len(leaf)))
        ]
        keyed = {paths.get(name) for name in wanted.labels + wanted.slices}
        coded = [i for i in leaves if self._leaves[i] in keyed and is_text(self._type(self._leaves[i]))]
        buffer = max(
            min(_BUFFER_BYTES * (8 if self._remote else 1), 32 * _BUFFER_BYTES // max(len(leaves), 1)),
            1 << 14,
        )
        reader = self._only
        if coded or reader is None:
            reader = self._open(metadata=self.metadata, read_dictionary=coded, buffer_size=buffer)
        cells = len(leaves)  # Lists are sampled: asked for damaged metadata, pyarrow ends the process.
        if any(is_list(self._type(path)) or is_spark_vector(self._type(path)) for path in prefixes):
            sample = next(reader.iter_batches(_SAMPLE_ROWS, groups[:1], leaves, False), None)
            cells += sample.nbytes // (4 * sample.num_rows) if sample else 0
        end = self.starts[groups[-1] + 1]
        # Arrow cannot join nested dictionary columns across row groups.
        for run in (
            [[group] for group in groups] if any(len(self._leaves[i]) > 1 for i in coded) else [groups]
        ):
            for batch in reader.iter_batches(
                min(max(_BATCH_CELLS // max(cells, 1), 16), _BATCH_ROWS), run, leaves, False
            ):
                columns = {name: descend(batch.column(path[0]), path) for name, path in paths.items()}
                size = self._source.size * batch.num_rows / self.starts[-1]
                yield partial(Piece, self._source, columns, row_place(row), size)
                row += batch.num_rows
        if row != end:
            raise OSError("it has not the number of rows that its footer promises")

    def _type(self, path: Path) -> Any:
        kind = self._schema
        for name in path:
            kind = kind.field(name).type
        return kind
