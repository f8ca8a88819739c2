"""Tables in memory, lazy frames, Arrow streams and iterators of batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from ..errors import InputError, quoted
from ..state.storage import reason
from .columns import as_column
from .source import Piece, Source, Stream, Wanted, descend, paths_of, resolve, row_place

_PIECE_CELLS = 1 << 19


def is_table(data: Any) -> bool:
    """Tell a table whose columns are at hand from one that is yet to be computed."""
    library = type(data).__module__.partition(".")[0]
    eager = library in ("pandas", "polars") and type(data).__name__ == "DataFrame"
    return eager or isinstance(data, Mapping | pa.Table | pa.RecordBatch)


def fields_of(table: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(table, pa.Table | pa.RecordBatch | pa.Schema):
        schema = getattr(table, "schema", table)
        return zip(schema.names, schema.types, strict=True)
    if type(table).__module__.startswith("polars"):
        return table.collect_schema().items()
    return ((str(name), None) for name in table)


def pieces(
    source: Source, tables: Iterable[Any], wanted: Wanted, partitions: Mapping[str, Any] | None = None
) -> Stream:
    """Cut tables into pieces that threads can share."""
    row, known, paths = 0, None, {}
    for table in tables:
        if isinstance(table, tuple) and len(table) == 2 and len(wanted.names) == 2:
            table = dict(zip(wanted.names, table, strict=True))
        if not is_table(table):
            raise InputError(
                f"{source.name}: a batch is a {type(table).__name__}, "
                "not a frame, a dict of columns or a pair of labels and scores."
            )
        if known != (fields := list(fields_of(table))):
            known, paths = fields, resolve(source.name, wanted.names, paths_of(fields), partitions)
        keys = (
            {str(key): key for key in table} if isinstance(table, Mapping) or hasattr(table, "iloc") else {}
        )
        whole = {name: table[keys.get(path[0], path[0])] for name, path in paths.items()}
        sizes = {len(column) for column in whole.values()}
        if len(sizes) > 1:
            raise InputError(f"{source.name}: the columns differ in length: {sorted(sizes)}.")
        size, step = sizes.pop(), max(_PIECE_CELLS // max(len(whole) // 4, 1), 256)
        for start in range(0, size, step):
            columns = {
                name: getattr(column, "iloc", column)[start : start + step] for name, column in whole.items()
            }
            columns |= {
                name: descend(as_column(columns[name], name), path)
                for name, path in paths.items()
                if path[1:]
            }
            yield partial(Piece, source, columns, row_place(row + start))
        row += size


class Frame(Source):
    def __init__(self, data: Any, name: str = Source.name) -> None:
        self._data, self.name = data, name
        self._lazy = type(data).__name__ == "LazyFrame"
        self._arrow = hasattr(data, "__arrow_c_stream__") or type(data).__module__.startswith(
            "pyarrow._dataset"
        )
        if not (is_table(data) or self._lazy or self._arrow or isinstance(data, Iterable)):
            raise InputError(f"{quoted(data)} is no path, frame, Arrow stream or iterator of batches.")
        queried = self._arrow and (hasattr(data, "scanner") or type(data).__name__ == "DuckDBPyRelation")
        self.repeatable = is_table(data) or self._lazy or queried or isinstance(data, list | tuple)
        # A generator may lean on its own thread, as a database cursor or torch.no_grad does.
        self.shareable = self.repeatable or self._arrow

    def stream(self, wanted: Wanted, share: Callable[[Iterable[Stream]], None]) -> Stream:
        if is_table(self._data):
            return pieces(self, [self._data], wanted)
        batches = (
            self._polars(wanted) if self._lazy else self._from_arrow(wanted) if self._arrow else self._data
        )
        return pieces(self, batches, wanted)

    def _tops(self, wanted: Wanted, fields: Iterable[tuple[str, Any]]) -> list[str]:
        return list(
            dict.fromkeys(path[0] for path in resolve(self.name, wanted.names, paths_of(fields)).values())
        )

    def _polars(self, wanted: Wanted) -> Iterator[Any]:
        import polars as pl

        try:
            frame = self._data.select(pl.selectors.by_name(self._tops(wanted, fields_of(self._data))))
            if wanted.where and set(wanted.where.columns) <= set(frame.collect_schema()):
                frame = wanted.where.narrowed(frame)
            # Polars marks this as unstable, so nothing else calls it.
            yield from frame.collect_batches()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise InputError(f"The LazyFrame cannot be computed: {reason(error)}.") from None

    def _from_arrow(self, wanted: Wanted) -> Iterator[Any]:
        try:
            if hasattr(self._data, "scanner"):  # A dataset, which can leave out the other columns.
                yield from self._data.to_batches(columns=self._tops(wanted, fields_of(self._data.schema)))
            else:
                reader = pa.RecordBatchReader.from_stream(self._data)
                self._tops(wanted, fields_of(reader.schema))
                yield from reader
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"The Arrow stream cannot be read: {reason(error)}.") from None
