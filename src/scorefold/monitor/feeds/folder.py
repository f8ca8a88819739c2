"""A folder where Parquet files land. A file is read once, as soon as its footer is there."""

import os
from collections import deque
from collections.abc import Iterator
from time import monotonic
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import InputError, UnreadableFileError, printable
from ...sources.columns import length, take
from ...sources.files import File
from ...sources.source import Piece, Stream
from ...state.listing import Found, list_files
from ...state.storage import Location
from ..rejects import loose_column
from .feed import Feed, Setup

SUFFIXES = (".parquet", ".parq", ".pq")
_RETRY = 60
_OTHER_DATA = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".gz", ".arrow", ".feather")


class Folder(Feed):
    """Each file has an entry with its size, time and fingerprint, the rows read, and whether that was all."""

    unit = "files"

    def __init__(self, path: str, setup: Setup) -> None:
        self._root = Location.of(path)
        super().__init__(self._root.name, ("folder", os.path.basename(self._root.path)), setup)
        self._files: dict[str, dict[str, Any]] = setup.saved
        self._queue: deque[tuple[str, Found]] = deque()
        self._pieces: Iterator[Piece] | None = None
        self._unfinished: dict[str, list[int]] = {}
        self._listed: set[str] = set()
        self._retried = monotonic()

    def read(self, once: bool) -> Iterator[Piece]:
        self.caught_up = False
        if not self._pieces and not self._queue:
            self._list(once)
            self.caught_up = not (self._queue or self.waiting)
        if not self._pieces and self._queue:
            self._pieces = self._read(*self._queue.popleft())
        if self._pieces:
            if piece := next(self._pieces, None):
                yield piece
            else:
                self._pieces = None
        self.behind = len(self._queue) + bool(self._pieces) + len(self._unfinished)
        if once and self.caught_up and self._unfinished:
            self.warn(
                f"{printable(min(self._unfinished))} in {self.name} has no footer yet, and is waited for."
            )

    def _list(self, once: bool) -> None:
        self.waiting, listed = False, []
        try:
            listed = list_files(self._root)
        except InputError as error:
            self.waiting = not any(words in str(error) for words in ("holds no files", "matches no file"))
            if self.waiting and once:
                raise
            if self.waiting:
                self.warn(str(error))
        prefix, found = self._root.path + os.sep, {}
        for file in listed:
            path = file.location.path
            if path.lower().endswith(SUFFIXES):
                found[printable(path.removeprefix(prefix))] = file
            elif path.lower().endswith(_OTHER_DATA):
                self.warn(
                    f"{self.name} has files that are not Parquet. Only Parquet files are read from a folder."
                )
        self._listed = set(found)
        self._unfinished = {key: stamp for key, stamp in self._unfinished.items() if key in found}
        if (
            monotonic() > self._retried + _RETRY
        ):  # A file that has not changed may still have become readable.
            self._unfinished, self._retried = {}, monotonic()
        for key, file in found.items():
            known, stamp = self._files.get(key), [file.size, file.modified]
            if stamp == self._unfinished.get(key):
                continue
            if known and not known["done"]:
                self._queue.appendleft((key, file))
            elif not known or stamp != known["stamp"]:
                self._queue.append((key, file))

    def _read(self, key: str, found: Found) -> Iterator[Piece]:
        file, stamp = File(found), [found.size, found.modified]
        try:
            fingerprint = file.fingerprint()
            pq.read_metadata(found.location.path)
            if os.stat(found.location.path).st_size != found.size:
                return  # It was still being written when it was listed.
        except (InputError, OSError, pa.ArrowException):
            self._unfinished[key] = stamp
            return
        self._unfinished.pop(key, None)
        known = self._files.get(key) or self._renamed(stamp, fingerprint)
        self._note(
            key, **(known or {"fingerprint": fingerprint, "rows": 0, "done": False}) | {"stamp": stamp}
        )
        try:
            if self._files[key]["fingerprint"] != fingerprint:
                raise InputError("it has changed since it was read. Give new rows a new file.")
            yield from () if self._files[key]["done"] else self._rows(key, file)
        except InputError as error:
            if self.wanted.needed and not isinstance(error, UnreadableFileError):
                raise
            self.reject("file", str(error), [file.name])
        self._note(key, fingerprint=fingerprint, done=True)

    def _renamed(self, stamp: list[int], fingerprint: str) -> dict[str, Any] | None:
        gone = (self._files[key] for key in self._files.keys() - self._listed)
        return next((own for own in gone if (own["stamp"], own["fingerprint"]) == (stamp, fingerprint)), None)

    def _rows(self, key: str, file: File) -> Iterator[Piece]:
        streams: deque[Stream] = deque()
        streams.append(file.stream(self.wanted, streams.extend))
        passed = 0
        while streams:
            for make in streams.popleft():
                piece = make()
                size, counted = length(piece.columns), self._files[key]["rows"] - passed
                passed += size
                if counted < size:
                    self._note(key, rows=passed)
                    rest = np.arange(counted, size)
                    columns = {
                        name: take(loose_column(own), rest) for name, own in piece.columns.items() if counted
                    }
                    yield piece._replace(columns=columns or piece.columns)

    def _note(self, key: str, **changes: Any) -> None:
        self._files[key] = self._unsaved[key] = self._files.get(key, {}) | changes
