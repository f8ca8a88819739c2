"""A monitor's folder: JSON entries and unchanging blobs in SQLite, which commit together or not at all.

Each blob's checksum is in the entry that names it, and one more entry is a checksum of all the others.
So a folder either gives what was committed, or is refused.
"""

import json
import os
import sqlite3
import threading
import weakref
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import StateError
from ..state.file import MONITOR_MARKER
from ..state.storage import Location, PathLike, reason

FORMAT_VERSION = 1
MARKER, DATABASE, _LOCK = MONITOR_MARKER, "monitor.sqlite", "monitor.lock"
_SUM = "checksum"
_JOINED_BYTES = 1 << 20
_TABLES = """
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS blobs (number INTEGER PRIMARY KEY, content BLOB NOT NULL);"""


@dataclass(frozen=True, eq=False)
class Blob:
    """Stored bytes. They are deleted only once they are retired and no status holds this any more."""

    number: int
    size: int
    checksum: int


def is_folder(path: Any) -> bool:
    """Tell a monitor's folder from any other path."""
    return isinstance(path, str | os.PathLike) and any(
        Path(path, name).is_file() for name in (MARKER, DATABASE)
    )


class Reader:
    """The folder at one commit, for as long as this is open. Any thread may use it."""

    def __init__(self, folder: PathLike) -> None:
        self.folder, self.name = Path(folder).absolute(), os.fspath(folder)
        self._reading, self._closed = threading.Lock(), False
        self._connection: sqlite3.Connection | None = None

    def pin(self) -> dict[str, Any]:
        """Hold the last commit until `close`, and return its entries."""
        if not is_folder(self.folder):
            raise StateError(f"{self.name} is no monitor's folder. Give the one that its --state names.")
        self._check_version()
        with self.failures("read"):
            (connection := self._connected()).execute("BEGIN")
            begun = (self.folder / MARKER).exists() or connection.execute(
                "PRAGMA table_info(entries)"
            ).fetchall()
            if not (begun and (entries := self._entries(connection)[0])):
                raise StateError(f"{self.name} has no commit yet. Wait until its monitor has started.")
            return entries

    def read(self, blobs: Sequence[Blob]) -> bytes:
        """Return the content of some blobs, end to end."""
        with self._reading, self.failures("read"):
            if not (blobs and self._closed):
                return self._contents(self._connected(), blobs) if blobs else b""
            with closing(self._connect()) as connection:  # The status of a monitor outlives it.
                return self._contents(connection, blobs)

    def close(self) -> None:
        with self._reading:
            if self._connection:
                self._connection.close()
            self._connection, self._closed = None, True

    def damaged(self, how: str) -> StateError:
        return StateError(f"{self.name} is damaged ({how}). Restore it, or start again with a new folder.")

    def _connected(self) -> sqlite3.Connection:
        self._connection = self._connection or self._connect()
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        address = (self.folder / DATABASE).as_uri() + "?mode=ro"
        if not os.access(self.folder, os.W_OK) and not (self.folder / f"{DATABASE}-wal").exists():
            address += "&immutable=1"  # No monitor runs here, and SQLite could not make its side files.
        return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)

    def _check_version(self) -> None:
        try:
            version = int(json.loads((self.folder / MARKER).read_bytes())["format_version"])
        except FileNotFoundError:  # It is written last, when a folder is new.
            return
        except (OSError, ValueError, LookupError, TypeError):
            raise self.damaged(f"{MARKER} cannot be read") from None
        if version > FORMAT_VERSION:
            raise StateError(
                f"{self.name} has format version {version}, which is newer than this "
                f"scorefold's {FORMAT_VERSION}. Upgrade scorefold to use it."
            )
        if not (self.folder / DATABASE).is_file():
            raise self.damaged(f"{DATABASE} is missing")

    def _entries(self, connection: sqlite3.Connection) -> tuple[dict[str, Any], dict[str, int]]:
        texts = dict(connection.execute("SELECT CAST(key AS TEXT), CAST(value AS BLOB) FROM entries"))
        total = texts.pop(_SUM, None)
        sums = {key: _checksum(str(key), text or b"") for key, text in texts.items()}
        if total != b"%d" % sum(sums.values()) and (texts or total or (self.folder / MARKER).exists()):
            raise self.damaged("its checksum does not match")
        return {key: json.loads(text, object_hook=_blob) for key, text in texts.items()}, sums

    def _contents(self, connection: sqlite3.Connection, blobs: Sequence[Blob]) -> bytes:
        parts = []
        for blob in blobs:
            rows = connection.execute("SELECT content FROM blobs WHERE number = ?", [blob.number]).fetchall()
            if not rows and self._closed:
                raise StateError(f"{self.name} has moved on since this status was taken. Take a new one.")
            if not rows or not isinstance(rows[0][0], bytes) or zlib.crc32(rows[0][0]) != blob.checksum:
                raise self.damaged("some of its counts are missing, or do not match their checksum")
            parts.append(rows[0][0])
        return b"".join(parts)

    @contextmanager
    def failures(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            kind = "_".join(str(getattr(error, "sqlite_errorname", "")).split("_")[1:2])
            if isinstance(error, OSError) or kind in (
                "FULL",
                "IOERR",
                "READONLY",
                "CANTOPEN",
                "BUSY",
                "PERM",
            ):
                raise StateError(
                    f"{self.name} cannot be {verb}: {reason(error)}. Check the disk's free space and the "
                    "permissions, and start again. All that was committed is safe."
                ) from None
            raise self.damaged(reason(error)) from None


class Store(Reader):
    """The one writer of a folder. One thread at a time uses it; others read through `reader`."""

    def __init__(self, folder: PathLike) -> None:
        super().__init__(folder)
        self.reader = Reader(folder)
        self._garbage: deque[int] = deque()
        self._lock: sqlite3.Connection | None = None

    def open(self) -> dict[str, Any]:
        """Lock the folder, make it if it is new, and return its entries."""
        with self.failures("written"):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock = sqlite3.connect(
                self.folder / _LOCK, timeout=0.5, isolation_level=None, check_same_thread=False
            )
            try:  # SQLite's lock works on every system, and ends with the process.
                self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                raise StateError(
                    f"{self.name} is in use by another monitor. Stop that one, or choose another folder."
                ) from None
            self._check_version()
            self._writer = self._connection = sqlite3.connect(
                self.folder / DATABASE, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._writer.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                f"PRAGMA journal_size_limit = {1 << 26}; PRAGMA secure_delete = OFF; {_TABLES} BEGIN"
            )
            entries, self._sums = self._entries(self._writer)
            self._total, self._number = sum(self._sums.values()), entries.get("blobs", 0)
            stored = {number for (number,) in self._writer.execute("SELECT number FROM blobs")}
            if (named := {blob.number for blob in _blobs_in(entries)}) - stored:
                raise self.damaged("some of its counts are missing")
            self._garbage.extend(stored - named)
            return entries

    def put(self, key: str, value: Any) -> None:
        """Set an entry, which may hold blobs. None removes it."""
        self._total -= self._sums.pop(key, 0)
        if value is None:
            self._run("DELETE FROM entries WHERE key = ?", key)
            return
        text = json.dumps(value, separators=(",", ":"), default=_named).encode()
        self._run("INSERT OR REPLACE INTO entries VALUES (?, ?)", key, text)
        self._sums[key] = _checksum(key, text)
        self._total += self._sums[key]

    def clear(self, entries: dict[str, Any]) -> None:
        """Remove all that `open` has returned."""
        self.retire(list(_blobs_in(entries)))
        while entries:
            self.put(entries.popitem()[0], None)

    def add(self, content: bytes) -> Blob:
        self._number += 1
        self._run("INSERT INTO blobs VALUES (?, ?)", self._number, content)
        return Blob(self._number, len(content), zlib.crc32(content))

    def appended(self, blobs: Sequence[Blob], content: bytes) -> tuple[Blob, ...]:
        """Add to a run of blobs. Small ones at its end are joined, so that they stay few."""
        kept, size = list(blobs), len(content)
        while kept and kept[-1].size <= 2 * size and kept[-1].size + size <= _JOINED_BYTES:
            size += kept.pop().size
        content = self.read(blobs[len(kept) :]) + content
        self.retire(blobs[len(kept) :])
        return (*kept, *self.cut(content))

    def cut(self, content: bytes) -> tuple[Blob, ...]:
        """Store content of any size: SQLite's blobs end at a gigabyte."""
        step = _JOINED_BYTES << 4
        return tuple(self.add(content[at : at + step]) for at in range(0, len(content), step))

    def retire(self, blobs: Sequence[Blob]) -> None:
        """Give up blobs that no entry will name after the next commit."""
        for blob in blobs:
            weakref.finalize(blob, self._garbage.append, blob.number)

    def commit(self) -> None:
        while self._garbage:
            self._run("DELETE FROM blobs WHERE number = ?", self._garbage.popleft())
        self.put("blobs", self._number)
        self._run("INSERT OR REPLACE INTO entries VALUES (?, ?)", _SUM, b"%d" % self._total)
        self._run("COMMIT")
        self._run("BEGIN")
        if not (self.folder / MARKER).exists():
            marker = json.dumps({"format_version": FORMAT_VERSION}).encode()
            with self.failures("written"):
                Location.of(self.folder / MARKER).write(lambda file: file.write(marker))

    def close(self) -> None:
        """Drop what is not committed, and unlock the folder."""
        self.reader.close()
        with suppress(sqlite3.Error):
            super().close()
        if self._lock:
            self._lock.close()

    def _run(self, statement: str, *values: Any) -> None:
        with self.failures("written"):
            self._writer.execute(statement, values)


def size_of(blobs: Sequence[Blob]) -> int:
    return sum(blob.size for blob in blobs)


def under(entries: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Return the entries whose keys start with a prefix, by the rest of their keys."""
    return {key[len(prefix) :]: value for key, value in entries.items() if key.startswith(prefix)}


def _checksum(key: str, text: bytes) -> int:
    return zlib.crc32(text, zlib.crc32(key.encode()))


def _named(blob: Blob) -> dict[str, Any]:
    return {"$blob": [blob.number, blob.size, blob.checksum]}


def _blob(value: dict[str, Any]) -> Any:
    return Blob(*value["$blob"]) if "$blob" in value else value


def _blobs_in(value: Any) -> Iterator[Blob]:
    if isinstance(value, Blob):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _blobs_in(inner)
