"""JSON Lines. Polars parses each chunk, and Python's parser the ones that it refuses, such as with NaN."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from ..errors import UnreadableFileError, quoted
from .columns import as_column
from .lines import Chunk, decoded
from .source import Path, Piece, Source, Stream, Wanted, descend, matches, resolve

_SAMPLE_LINES = 100


def read(source: Source, chunks: Iterator[Chunk], wanted: Wanted, partitions: Mapping[str, Any]) -> Stream:
    for first in chunks:
        if first.text.strip():
            table = Table(source, first, wanted, partitions)
            for chunk in chain([first], chunks):
                yield partial(table.parse, chunk)


class Table:
    def __init__(self, source: Source, first: Chunk, wanted: Wanted, partitions: Mapping[str, Any]) -> None:
        self._source = source
        examples: dict[Path, Any] = {}
        sought = [name for name, keys in matches(wanted.names, zip(partitions)).items() if not keys]
        for seen, (_, record) in enumerate(self._records(first), 1):
            _note_examples(record, (), examples)
            if seen % _SAMPLE_LINES == 0 and all(matches(sought, examples).values()):
                break
        if wanted.lenient:  # Later lines may yet have them.
            examples |= {
                tuple(name.split(".")): None for name, own in matches(sought, examples).items() if not own
            }
        self._paths = resolve(source.name, wanted.names, examples, partitions)
        types = {name: _type_of(examples[path], name in wanted.numbers) for name, path in self._paths.items()}
        self._schema: dict[str, Any] | None = _schema(
            {self._paths[name]: kind for name, kind in types.items()}
        )
        scalars = {name: kind if kind.is_nested() else pl.String() for name, kind in types.items()}
        self._as_text = _schema({self._paths[name]: kind for name, kind in scalars.items()})
        self._not_text = frozenset(
            name for name, path in self._paths.items() if not isinstance(examples[path], str)
        )

    def parse(self, chunk: Chunk) -> Piece:
        if piece := self.quickly(chunk):
            return piece
        rows = [[_field(record, path) for path in self._paths.values()] for _, record in self._records(chunk)]
        return self._piece(chunk, {name: [row[i] for row in rows] for i, name in enumerate(self._paths)})

    def quickly(self, chunk: Chunk) -> Piece | None:
        """Return None where Polars refuses the chunk."""
        for schema in filter(None, (self._schema, self._as_text)):
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_ndjson(chunk.text, schema=schema)
                columns = {
                    name: descend(as_column(frame[path[0]], name), path) for name, path in self._paths.items()
                }
                return self._piece(chunk, columns)._replace(untyped=self._not_text)
            self._schema = None
        return None

    def _piece(self, chunk: Chunk, columns: dict[str, Any]) -> Piece:
        return Piece(self._source, columns, partial(self._line, chunk), len(chunk.text))

    def _lines(self, chunk: Chunk) -> Iterator[tuple[int, str]]:
        lines = enumerate(decoded(chunk, self._source.name).split("\n"), chunk.line)
        return (line for line in lines if line[1].strip())

    def _records(self, chunk: Chunk) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in self._lines(chunk):
            if (record := record_of(line)) is None:
                raise UnreadableFileError(
                    f"{self._source.name}, line {number}: {quoted(line.strip())} is not a JSON object. "
                    "Write one whole object on each line."
                )
            yield number, record

    def _line(self, chunk: Chunk, row: int) -> str:
        return f"line {next(islice(self._lines(chunk), row, None))[0]}"


def record_of(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        record = json.loads(line.removeprefix("\ufeff"))
        return record if isinstance(record, dict) else None
    return None


def _note_examples(record: dict[str, Any], above: Path, examples: dict[Path, Any]) -> None:
    for name, value in record.items():
        known = examples.get((*above, name))
        # A stray single value must not make text of the lists that follow it.
        if known in (None, []) or (isinstance(value, list | dict) and not isinstance(known, list | dict)):
            examples[*above, name] = value
        if isinstance(value, dict):
            _note_examples(value, (*above, name), examples)


def _type_of(example: Any, number: bool) -> Any:
    if isinstance(example, list):
        return pl.List(_type_of(next(iter(example), 0.0 if number else ""), number))
    if isinstance(example, dict):
        return pl.Struct({name: _type_of(value, number) for name, value in example.items()})
    if isinstance(example, bool):
        return pl.Boolean()
    if isinstance(example, str) or (example is None and not number):
        return pl.String()
    return pl.Float64() if number or isinstance(example, float) else pl.Int64()


def _schema(types: dict[Path, Any]) -> dict[str, Any]:
    return {
        top: types.get((top,))
        or pl.Struct(_schema({path[1:]: kind for path, kind in types.items() if path[0] == top}))
        for top in dict.fromkeys(path[0] for path in types)
    }


def _field(record: Any, path: Path) -> Any:
    for name in path:
        record = record.get(name) if isinstance(record, dict) else None
    return record
