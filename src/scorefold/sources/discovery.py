"""From what the user passes to the sources to read. A table format is never taken for plain files."""

import os
import posixpath
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import Any

import pyarrow as pa
from pyarrow import fs

from ..errors import InputError, needing
from ..state.coverage import Segment
from ..state.listing import list_files
from ..state.storage import Location, reason
from . import frames
from .files import File, Pipe
from .source import Source, Stream, Wanted, paths_of, resolve

_DELTA, _ICEBERG, _HUDI = "_delta_log", "metadata", ".hoodie"


def sources_of(data: Any, filesystem: Any = None) -> list[Source]:
    """Each file is listed once, however often and by whichever name it was given."""
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(paths, Iterator) and not hasattr(paths, "__arrow_c_stream__"):
        paths = data = _paths_or_batches(paths)
    if not isinstance(paths, list | tuple | set) or not all(
        isinstance(path, str | os.PathLike) for path in paths
    ):
        return [frames.Frame(data)]
    found: dict[str, Source] = {}
    tables, real_folder = _Tables(), cache(os.path.realpath)
    for path in map(os.fspath, paths):
        if path == "-" or (filesystem is None and _is_pipe(path)):
            found[path] = Pipe(path)
            continue
        root = Location.of(path, filesystem)
        if tables.format_at(root, root.path.rstrip("/")) == _DELTA:
            found[root.identity] = Delta(root, path)
            continue
        for file in list_files(root, tables.note):
            tables.refuse_part(root, file.location)
            if file.size and (file.named or not file.location.path.endswith(".state")):
                source = File(file, file.location.identity_by(real_folder))
                found.setdefault(source.identity, source)
    if not found:
        raise InputError(
            f"There is nothing to read: {'every file is empty' if paths else 'no path was given'}."
        )
    return list(found.values())


def _paths_or_batches(items: Iterator[Any]) -> Iterable[Any]:
    first = list(islice(items, 1))
    return [*first, *items] if first and isinstance(first[0], str | os.PathLike) else chain(first, items)


def _is_pipe(path: str) -> bool:
    with suppress(OSError, ValueError):
        mode = os.stat(path).st_mode
        return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)
    return False


class _Tables:
    """Knows which folders are the roots of Delta, Iceberg and Hudi tables."""

    def __init__(self) -> None:
        self._formats: dict[str, str | None] = {}
        self._plain: set[str] = set()

    def note(self, path: str) -> None:
        """Learn from a listing, which spares asking a remote store about every folder in it."""
        folder, name = posixpath.split(path)
        self._formats.setdefault(folder, None)
        above, inside = posixpath.split(folder)
        if inside in (_DELTA, _HUDI) or (inside == _ICEBERG and ".metadata.json" in name):
            self._formats[above] = inside

    def format_at(self, root: Location, folder: str) -> str | None:
        if folder not in self._formats:
            for marker in (_DELTA, _ICEBERG, _HUDI):
                with suppress(OSError, pa.ArrowException):
                    for info in root.system.get_file_info(
                        fs.FileSelector(f"{folder}/{marker}", allow_not_found=True)
                    ):
                        self.note(f"{folder}/{marker}/{info.base_name}")
        return self._formats.setdefault(folder, None)

    def refuse_part(self, root: Location, file: Location) -> None:
        folder = posixpath.dirname(file.path)
        while folder.strip("/") and folder not in self._plain:
            if kind := self.format_at(root, folder):
                table = root.at(folder).name
                kind, remedy = {
                    _DELTA: ("a Delta", f"Give {table} itself, and narrow it with where."),
                    _ICEBERG: ("an Iceberg", "In Python, pass polars.scan_iceberg(...) to sf.evaluate."),
                    _HUDI: ("a Hudi", "In Python, pass the batches of a Hudi reader to sf.evaluate."),
                }[kind]
                raise InputError(
                    f"{table} is {kind} table, whose files also hold deleted rows "
                    f"and cannot be read as they are. {remedy}"
                )
            self._plain.add(folder)
            folder = posixpath.dirname(folder)


class Delta(Source):
    """The current version of a Delta table."""

    def __init__(self, location: Location, url: str, version: int | None = None) -> None:
        self._place = location, url
        self.name, self.identity = location.name, location.identity
        with needing("delta", f"{self.name} is a Delta table, which"):
            from deltalake import DeltaTable
        try:
            self._table = DeltaTable(location.path if location.local else url, version)
        except Exception as error:  # deltalake raises plain Exceptions too.
            raise self._refusal(error) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Delta, (*self._place, self._table.version())

    def _refusal(self, error: Exception) -> InputError:
        return InputError(f"{self.name} cannot be read as a Delta table: {reason(error)}.")

    def stream(self, wanted: Wanted, share: Callable[[Iterable[Stream]], None]) -> Stream:
        paths = paths_of(frames.fields_of(pa.schema(self._table.schema().to_arrow())))
        tops = {path[0] for path in resolve(self.name, wanted.names, paths).values()}
        return frames.pieces(self, self._batches(sorted(tops)), wanted)

    def _batches(self, columns: list[str]) -> Iterator[Any]:
        try:
            yield from pa.RecordBatchReader.from_stream(self._table.scan(columns))
        except Exception as error:
            raise self._refusal(error) from None

    def segments(self) -> list[Segment]:
        """One for each data file, so that two versions that share files are seen to overlap."""
        return [Segment(self.identity, uri.rpartition("/")[2], 0, 1) for uri in self._table.file_uris()]
