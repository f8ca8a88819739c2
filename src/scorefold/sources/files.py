"""A file or a portion of it, which can be known again, and a pipe, which cannot."""

import copy
import hashlib
import io
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError, UnreadableFileError
from ..state.coverage import Segment
from ..state.file import HEADER
from ..state.listing import Found, modified_at
from .formats import ARROW_FILE, ARROW_STREAM, PARQUET, Encoded
from .source import Stream, Wanted

_ENDS = 1 << 16
_OPENING_LINES = 20
_BINARY_SUFFIXES = (".parquet", ".parq", ".pq", ".arrow", ".arrows", ".feather", ".ipc")
_TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".gz", ".zst", ".zstd", ".bz2")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class NotDataError(UnreadableFileError):
    """A file that merely lies in a folder of data, such as a README. It is listed, and stops nothing."""


class File(Encoded):
    """A file, or a portion of it. A row group, or a file without any, belongs to the byte at its middle."""

    divisible = True

    def __init__(self, found: Found, identity: str = "") -> None:
        super().__init__()
        self._location, self.size, self._named, self._modified = found
        self.name, self.identity, self._fingerprint = (
            self._location.name,
            identity or self._location.identity,
            "",
        )
        self._bytes = range(self.size)
        self._done: list[Segment] = []
        self._unfiltered = False
        for folder in self._location.path.split("/")[:-1]:
            if "=" in folder:
                key, _, value = map(unquote, folder.partition("="))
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

    def may_have_rows(self) -> bool:
        """Tell data, even if it is damaged, from a stray file or an empty table."""
        with (
            suppress(OSError, pa.ArrowException),
            self._location.system.open_input_file(self._location.path) as file,
        ):
            if file.read(len(ARROW_FILE)).startswith((PARQUET, ARROW_FILE)):
                with suppress(OSError, pa.ArrowException):
                    footer = pq.read_metadata(file)
                    return footer.num_rows > 0 and HEADER not in (footer.metadata or {})
                return True
        return self._named_as_data()

    def _named_as_data(self) -> bool:
        name = self._location.path.rpartition("/")[2].lower()
        return (
            self._named
            or name.endswith(_TEXT_SUFFIXES + _BINARY_SUFFIXES)
            or name.startswith(("part", *"0123456789"))
        )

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
            self._unfiltered = len(keys) == len(wanted.where.columns)
            if keys and not wanted.where.possible(values, values, self._untyped(keys))[0]:
                return
        yield from self._guarded(self._read(wanted, share), wanted)

    def _read(self, wanted: Wanted, share: Callable[[Iterable[Stream]], None]) -> Stream:
        file = self._location.system.open_input_file(self._location.path)
        if file.size() != self.size and self.extent < self.size:
            raise OSError("it has changed since it was divided")
        self._fingerprint, head = _fingerprint(file)
        # A small file has now been read whole, and each further read would wait for the GIL or a store.
        file = pa.BufferReader(head) if len(head) < _ENDS else file
        file.seek(0)
        name = self._location.path.rpartition("/")[2].lower()
        if head.startswith(PARQUET):
            yield from self._parquet(file, wanted, share, not self._location.local)
        elif self.size // 2 not in self._bytes:
            return
        elif head.startswith(ARROW_FILE):
            yield from self._arrow_file(file, wanted)
        elif name.endswith(_BINARY_SUFFIXES) and not head.startswith(ARROW_STREAM):
            raise OSError("it does not start as its name says it should")
        elif self._named_as_data():
            yield from self._sequential(file, head, wanted)
        else:
            raise NotDataError(f"{self.name} is not named as a data file. To read it, give its own path.")

    def _met_state(self) -> None:
        if self._named:
            super()._met_state()

    def segments(self) -> list[Segment]:
        whole = Segment(
            self.identity,
            self._fingerprint,
            0,
            self._rows,
            unfiltered=self._unfiltered,
            length=self._rows,
            modified=self._modified,
        )
        return [
            whole._replace(start=start, end=end) for start, end in self._runs or [whole[2:4]] if end > start
        ]


def _fingerprint(file: Any) -> tuple[str, bytes]:
    """Return a digest of a file's size and ends, and its first bytes."""
    size = file.size()
    head = file.read_at(min(size, _ENDS), 0)
    tail = file.read_at(min(size - len(head), _ENDS), max(size - _ENDS, len(head))) if size > _ENDS else b""
    *opening, _ = (
        [b""] if head.startswith((PARQUET, ARROW_FILE, ARROW_STREAM)) else head.split(b"\n", _OPENING_LINES)
    )
    grows = len(opening) == _OPENING_LINES
    parts = [b"\n".join(opening)] * grows + [b"%d:%b%b" % (size, head, tail)]
    return ".".join(hashlib.sha256(part).hexdigest()[:32] for part in parts), head


class Pipe(Encoded):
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
        head = pipe.peek(len(ARROW_FILE))
        if not head:
            raise InputError(f"{self.name} is empty. Check the command that feeds it.")
        if not head.startswith((PARQUET, ARROW_FILE)):
            yield from self._sequential(pipe, head, wanted)
            return
        # These formats are read from their end. The copy has no name, and goes with its last reader.
        whole = tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(pipe, whole)
        file = pa.PythonFile(whole, "r")
        yield from (
            self._parquet(file, wanted, share, False)
            if head.startswith(PARQUET)
            else self._arrow_file(file, wanted)
        )
