"""CSV and its relatives, with the header and the separator found by the columns that are wanted.

Polars parses each chunk: as numbers while that works, and as text from then on. A chunk that it
refuses goes to Python's reader, which is slow but lenient, and can name the line of a real fault.
"""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from ..errors import UnreadableFileError
from .lines import LONGEST_LINE, Chunk, count, decoded
from .source import Piece, Source, Stream, Wanted, matches, resolve

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_COMMA_NUMBER = r"^\s*([+-]?\d*),(\d+(?:[eE][+-]?\d+)?)\s*$"
_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2},\d{3}\s*$"


def read(source: Source, chunks: Iterator[Chunk], wanted: Wanted, partitions: Mapping[str, Any]) -> Stream:
    for first in chunks:
        if first.text.strip():
            table = Table(source, wanted, partitions)
            for chunk in chain([table.take_header(first)], chunks):
                yield partial(table.parse, chunk)


class Table:
    def __init__(self, source: Source, wanted: Wanted, partitions: Mapping[str, Any]) -> None:
        self._source, self._wanted, self._partitions = source, wanted, partitions
        self._decimal_comma = self._saw_point = False
        self.titles: list[str] = []
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))

    def take_header(self, chunk: Chunk) -> Chunk:
        """Learn the layout from the first chunk, and return the rows after its header."""
        *lines, _ = chunk.text.split(b"\n", _MOST_TITLE_LINES)
        text = decoded(chunk._replace(text=b"\n".join(lines)), self._source.name)
        names, best = self._wanted.names, (-1, 0)
        for self.separator in [mark for mark in _SEPARATORS if mark in text] or ",":
            for end, fields in self._records(text):
                found = sum(map(bool, matches(names, zip(fields)).values()))
                if (found, len(fields)) > best and not (found == best[0] == len(names)):
                    best, header = (found, len(fields)), (self.separator, end, fields)
        self.separator, end, self.titles = header
        paths = resolve(
            self._source.name, self._wanted.among(zip(self.titles)), zip(self.titles), self._partitions
        )
        self._places = {name: str(self.titles.index(path[0])) for name, path in paths.items()}
        self._header = self.separator.join(map(str, range(len(self.titles)))).encode() + b"\n"
        self._as_text = dict.fromkeys(map(str, range(len(self.titles))), pl.String)
        text_only = {self._places.get(name) for name in self._wanted.slices + self._wanted.varied}
        self._numeric = (
            {self._places.get(name) for name in self._wanted.numbers + self._wanted.labels}
            - text_only
            - {None}
        )
        self._typed: dict[str, Any] | None = self._as_text | dict.fromkeys(
            map(str, self._numeric), pl.Float64
        )
        rows = Chunk(
            chunk.text[sum(len(line) + 1 for line in lines[:end]) :], chunk.line + end, chunk.lines - end
        )
        self._learn_types(rows)
        return rows

    def _learn_types(self, rows: Chunk) -> None:
        """Choose from the first rows what to try: whole numbers parse fastest, and words not at all."""
        sample = rows.text[: rows.text.rfind(b"\n", 0, 1 << 16) + 1].decode(errors="replace")
        records = [
            fields for _, fields in islice(self._records(sample), 200) if len(fields) == len(self.titles)
        ]
        frame = pl.DataFrame(records, self._as_text, orient="row").select(map(str, self._numeric))
        pointed = self._with_points(frame)
        self._decimal_comma = self.separator != "," and not pointed.equals(frame)
        labels = {self._places.get(name) for name in self._wanted.labels}
        for column in pointed:
            if self._typed and column.name in labels:
                if column.str.contains(r"^-?\d*$").all():
                    self._typed[column.name] = pl.Int64
                elif column.cast(pl.Float64, strict=False).null_count():
                    self._typed[column.name] = pl.String

    def _records(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Yield the fields of each row, with the number of lines up to its end."""
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=self.separator, skipinitialspace=True)
        return ((reader.line_num, fields) for fields in reader)

    def parse(self, chunk: Chunk) -> Piece:
        frame = None
        if self._typed:
            frame = self._with_polars(chunk, self._typed)
            self._typed = None if frame is None else self._typed
        if frame is None:
            frame = self._with_polars(chunk, self._as_text)
            frame = self._with_points(
                self._without_headers(self._leniently(chunk) if frame is None else frame)
            )
        columns = {name: frame[place] for name, place in self._places.items()}
        untyped = frozenset(name for name, column in columns.items() if column.dtype == pl.String)
        return Piece(self._source, columns, partial(self._line, chunk), len(chunk.text), untyped)

    def _with_polars(self, chunk: Chunk, schema: dict[str, Any]) -> pl.DataFrame | None:
        needed = list(set(self._places.values()))
        # Polars overlooks rows with too many fields unless it reads them all.
        regular = count(chunk.text, self.separator.encode()) == chunk.lines * (len(schema) - 1)
        text = self._header + chunk.text
        parse = partial(
            pl.read_csv, text, schema=schema, separator=self.separator, decimal_comma=self._decimal_comma
        )
        with suppress(pl.exceptions.PolarsError):
            if regular:
                frame = parse(columns=needed)
                if not all(frame.null_count().row(0)) or len(self._without_blanks(frame)) == len(frame):
                    return frame
            return self._without_blanks(parse()).select(needed)
        return None

    @staticmethod
    def _without_blanks(frame: pl.DataFrame) -> pl.DataFrame:
        filled = (
            pl.col(pl.String).str.strip_chars().fill_null("") != "",
            pl.exclude(pl.String).is_not_null(),
        )
        return frame.filter(pl.any_horizontal(*filled))

    def _without_headers(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drop the header lines of files that were joined end to end."""
        titles = (
            pl.col(place).str.strip_chars_start("\ufeff ").ne_missing(self.titles[int(place)])
            for place in frame.columns
        )
        return frame.filter(pl.any_horizontal(titles))

    def _rows(self, chunk: Chunk) -> Iterator[tuple[int, list[str]]]:
        """Yield the rows that count, each with its first line."""
        line = chunk.line
        for end, fields in self._records(decoded(chunk, self._source.name)):
            if "".join(fields).strip() and fields != self.titles:
                yield line, fields
            line = chunk.line + end

    def _leniently(self, chunk: Chunk) -> pl.DataFrame:
        width, places, rows = len(self.titles), sorted(set(self._places.values())), []
        last = chunk.line, [""]
        for last in self._rows(chunk):
            line, fields = last
            if "".join(fields[width:]).strip():
                raise UnreadableFileError(
                    f"{self._source.name}, line {line}: the row has {len(fields)} fields, but the header has "
                    f"{width}. Put double quotes around values that contain {self.separator!r}."
                )
            fields += [""] * (width - len(fields))
            rows.append([fields[int(place)] or None for place in places])
        if chunk.text.count(b'"') % 2 and any(field.endswith("\n") for field in last[1]):
            raise UnreadableFileError(
                f"{self._source.name}, line {last[0]}: a quote is never closed. Close it."
            )
        return pl.DataFrame(rows, dict.fromkeys(places, pl.String), orient="row")

    def _with_points(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Read commas in numbers as decimal marks, unless they may be separating thousands."""
        columns = [frame[str(place)] for place in self._numeric]
        self._saw_point |= any(column.str.contains(r"^\s*[+-]?\d*\.\d[^,]*$").any() for column in columns)
        if not self._saw_point and (
            self._decimal_comma
            or any(
                (column.str.contains(_COMMA_NUMBER) & ~column.str.contains(_THOUSANDS)).any()
                for column in columns
            )
        ):
            return frame.with_columns(column.str.replace(_COMMA_NUMBER, "${1}.${2}") for column in columns)
        return frame

    def _line(self, chunk: Chunk, row: int) -> str:
        with suppress(UnreadableFileError, StopIteration):
            return f"line {next(islice(self._rows(chunk), row, None))[0]}"
        return f"near line {chunk.line + row}"
