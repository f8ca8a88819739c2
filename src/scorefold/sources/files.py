"""One file, or standard input, in whichever format its first bytes show."""

import copy
import hashlib
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, compress, pairwise
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..errors import InputError, UnreadableFileError
from ..state.coverage import Segment
from ..state.file import HEADER
from ..state.listing import Found, modified_at
from ..state.storage import reason
from . import frames, lines
from .columns import Categories, length
from .parquet import ParquetReader
from .source import Piece, Source, Stream, Wanted, matches

_ENDS = 1 << 16
_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_BINARY_SUFFIXES = (".parquet", ".parq", ".pq", ".arrow", ".arrows", ".feather", ".ipc")
_TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".gz", ".zst", ".zstd", ".bz2")
_JSON = re.compile(rb'\A(\xef\xbb\xbf)?\s*(\{|\[ *[{\r\n])|\n\{ *"[^"]')
"""JSON at the start, or after a title line."""
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class NotDataError(UnreadableFileError):
    """A file that merely lies in a folder of data, such as a README. It is listed, and stops nothing."""


class _Bytes(Source):
    """What files and standard input share."""

    def __init__(self) -> None:
        self._partitions: dict[str, str | None] = {}
        self._rows = 0
        self._runs: list[tuple[int, int]] | None = None
        """The rows of a Parquet file that were this source's."""

    def _own_groups(self, starts: list[int]) -> list[bool]:
        return [True] * (len(starts) - 1)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException, UnicodeError) as error:
            if isinstance(error, MemoryError):
                raise
            raise UnreadableFileError(
                f"{self.name} cannot be read, and may be damaged or cut short ({reason(error)})."
            ) from None

    def _guarded(self, stream: Stream, wanted: Wanted) -> Stream:
        """Add the partition keys to each piece, and name this file in any failure."""
        keys = self._keys(wanted.names)

        def finish(make: Callable[[], Piece]) -> Piece:
            piece = make()
            codes = np.zeros(length(next(iter(piece.columns.values()))), np.int32)
            added = {name: key for name, key in keys.items() if name not in piece.columns}
            constants = {
                name: Categories(codes, [self._partitions[key]][: len(codes)]) for name, key in added.items()
            }
            return piece._replace(
                columns=piece.columns | constants, untyped=piece.untyped | self._untyped(added)
            )

        with self._failures():
            yield from (partial(finish, make) for make in stream) if keys else stream

    def _keys(self, names: list[str]) -> dict[str, str]:
        return {name: found[0][0] for name, found in matches(names, zip(self._partitions)).items() if found}

    def _untyped(self, keys: dict[str, str]) -> set[str]:
        """Partitions have their own spelling of null, so NA is a name there, such as Namibia's."""
        return {name for name, key in keys.items() if self._partitions[key] != "NA"}

    def _parquet(
        self, file: Any, wanted: Wanted, share: Callable[[Iterable[Stream]], None], remote: bool
    ) -> Stream:
        reader = ParquetReader(self, file, wanted, self._partitions, remote)
        if HEADER in (reader.metadata.metadata or {}):
            self._met_state()
            return
        starts = reader.starts.tolist()
        own = self._own_groups(starts)
        self._rows, self._runs = reader.metadata.num_rows, list(compress(pairwise(starts), own))
        streams = reader.streams(np.array(own, bool))
        share(self._guarded(stream, wanted) for stream in streams[1:])
        yield from chain(*streams[:1])

    def _met_state(self) -> None:
        raise InputError(f"{self.name} is a saved state, not predictions. Use report or merge, or sf.load.")

    def _arrow_file(self, file: Any, wanted: Wanted) -> Stream:
        reader = pa.ipc.open_file(file)
        return self._arrow(map(reader.get_batch, range(reader.num_record_batches)), wanted)

    def _arrow(self, batches: Iterable[Any], wanted: Wanted) -> Stream:
        def checked(batch: Any) -> Any:
            batch.validate(full=True)  # Arrow trusts a file's offsets and codes unless it is asked to look.
            self._rows += batch.num_rows
            return batch

        return frames.pieces(self, map(checked, batches), wanted, self._partitions)

    def _sequential(self, file: Any, head: bytes, wanted: Wanted) -> Stream:
        for magic, compression in _COMPRESSIONS.items():
            if head.startswith(magic):
                file = io.BufferedReader(pa.CompressedInputStream(file, compression), _ENDS)
                head = file.peek()
                break
        if head.startswith(_ARROW_STREAM):
            yield from self._arrow(pa.ipc.open_stream(file), wanted)
            return
        if b"\0" in head[:1024]:
            raise UnreadableFileError(
                f"{self.name} is not Parquet, Arrow or UTF-8 text. Save it as one of those."
            )
        from . import delimited, jsonlines

        is_json = bool(_JSON.search(head[:1024]))

        def counted(chunk: lines.Chunk) -> lines.Chunk:
            self._rows += chunk.lines
            return chunk

        chunks = map(counted, lines.chunks(file, self.name, quoting=not is_json))
        yield from (jsonlines if is_json else delimited).read(self, chunks, wanted, self._partitions)


class File(_Bytes):
    """A file, or a portion of it. A row group, or a file without any, belongs to the byte at its middle."""

    divisible = True

    def __init__(self, found: Found) -> None:
        super().__init__()
        self._location, self.size, self._named, self._modified = found
        self.name, self.identity, self._fingerprint = self._location.name, self._location.identity, ""
        self._bytes = range(self.size)
        self._done: list[Segment] = []
        for folder in self._location.path.split("/")[:-1]:
            key, equals, value = map(unquote, folder.partition("="))
            if equals:
                self._partitions[key] = None if value == _NULL_PARTITION else value

    @property
    def extent(self) -> int:
        return len(self._bytes)

    def portion(self, first: int, end: int) -> "File":
        made = copy.copy(self)
        made._bytes = self._bytes[first:end]
        return made

    def without(self, done: list[Segment]) -> "File":
        """Leave out the row groups that were counted before."""
        made = copy.copy(self)
        made._done = done
        return made

    def _own_groups(self, starts: list[int]) -> list[bool]:
        return [
            self.size * (start + end) // max(2 * starts[-1], 1) in self._bytes
            and not any(segment.start <= start < segment.end for segment in self._done)
            for start, end in pairwise(starts)
        ]

    def fingerprint(self) -> str:
        with self._failures(), self._location.system.open_input_file(self._location.path) as file:
            return _fingerprint(file)[0]

    def differs_from(self, segments: list[Segment]) -> bool:
        """The fingerprint is of a file's ends, so a longer file must not have been written since either."""
        if not segments:
            return False
        now, location = self.fingerprint(), self._location
        modified = (
            modified_at(location.system.get_file_info(location.path)) if self.size > 2 * _ENDS else None
        )
        return any(s.fingerprint != now or modified not in (None, s.modified) for s in segments)

    def stream(self, wanted: Wanted, share: Callable[[Iterable[Stream]], None]) -> Stream:
        self._rows, self._runs = 0, None
        if wanted.where:
            keys = self._keys(wanted.where.columns)
            values = {name: pa.array([self._partitions[key]], pa.string()) for name, key in keys.items()}
            if keys and not wanted.where.possible(values, values, self._untyped(keys))[0]:
                return
        yield from self._guarded(self._read(wanted, share), wanted)

    def _read(self, wanted: Wanted, share: Callable[[Iterable[Stream]], None]) -> Stream:
        file = self._location.system.open_input_file(self._location.path)
        if file.size() != self.size and self.extent < self.size:
            raise OSError("it has changed since it was divided")
        self._fingerprint, head = _fingerprint(file)
        file.seek(0)
        name = self._location.path.rpartition("/")[2].lower()
        if head.startswith(_PARQUET):
            yield from self._parquet(file, wanted, share, not self._location.local)
        elif self.size // 2 not in self._bytes:
            return
        elif head.startswith(_ARROW_FILE):
            yield from self._arrow_file(file, wanted)
        elif name.endswith(_BINARY_SUFFIXES) and not head.startswith(_ARROW_STREAM):
            raise OSError("it does not start as its name says it should")
        elif (
            self._named
            or name.endswith(_TEXT_SUFFIXES + _BINARY_SUFFIXES)
            or name.startswith(("part", *"0123456789"))
        ):
            yield from self._sequential(file, head, wanted)
        else:
            raise NotDataError(f"{self.name} is not named as a data file. To read it, give its own path.")

    def _met_state(self) -> None:
        if self._named:
            super()._met_state()

    def segments(self) -> list[Segment]:
        whole = Segment(
            self.identity, self._fingerprint, 0, self._rows, length=self._rows, modified=self._modified
        )
        return [
            whole._replace(start=start, end=end) for start, end in self._runs or [whole[2:4]] if end > start
        ]


def _fingerprint(file: Any) -> tuple[str, bytes]:
    """Return a digest of a file's size and ends, and its first bytes."""
    size = file.size()
    head = file.read_at(min(size, _ENDS), 0)
    tail = file.read_at(min(size - len(head), _ENDS), max(size - _ENDS, len(head))) if size > _ENDS else b""
    return hashlib.sha256(b"%d:%b%b" % (size, head, tail)).hexdigest()[:32], head


class Pipe(_Bytes):
    """Standard input, or another file that can be read only once."""

    repeatable = False
    shareable = False  # Only the main thread's wait for input ends at Ctrl-C.

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path, self.name = path, "standard input" if path == "-" else path

    def stream(self, wanted: Wanted, share: Callable[[Iterable[Stream]], None]) -> Stream:
        return self._guarded(self._read(wanted, share), wanted)

    def _read(self, wanted: Wanted, share: Callable[[Iterable[Stream]], None]) -> Stream:
        pipe: Any = sys.stdin.buffer if self._path == "-" else open(self._path, "rb")  # noqa: SIM115
        pipe = pipe if hasattr(pipe, "peek") else io.BufferedReader(pipe)
        head = pipe.peek(len(_ARROW_FILE))
        if not head:
            raise InputError(f"{self.name} is empty. Check the command that feeds it.")
        if not head.startswith((_PARQUET, _ARROW_FILE)):
            yield from self._sequential(pipe, head, wanted)
            return
        # These formats are read from their end. The copy has no name, and goes with its last reader.
        whole = tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(pipe, whole)
        file = pa.PythonFile(whole, "r")
        yield from (
            self._parquet(file, wanted, share, False)
            if head.startswith(_PARQUET)
            else self._arrow_file(file, wanted)
        )
