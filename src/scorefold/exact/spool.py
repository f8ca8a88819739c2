"""Chunks of records by bucket: in memory while there is room, and in a nameless temporary file after that."""

import tempfile
import threading
from collections import defaultdict
from contextlib import suppress
from typing import IO, Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..counting.bins import Array
from ..errors import InputError, option
from ..state.storage import reason


class Spilled(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: Any


Chunk: TypeAlias = Array | Spilled


class Spool:
    def __init__(self, room: int) -> None:
        self.buckets: dict[int, list[Chunk]] = defaultdict(list)
        self._room, self._end, self._lock = room, 0, threading.Lock()
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()

    def add(self, bucket: int, records: Array) -> None:
        chunk = self.put(records)
        with self._lock:
            self.buckets[bucket].append(chunk)

    def put(self, records: Array) -> Chunk:
        with self._lock:
            if records.nbytes <= self._room:
                self._room -= records.nbytes
                return records if records.base is None else records.copy()
            try:
                self._file = self._file or tempfile.TemporaryFile(prefix="scorefold-")  # noqa: SIM115
                self._file.seek(self._end)
                self._file.write(records.data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"The scores to sort cannot be written to {tempfile.gettempdir()}: {reason(error)}. "
                    f"Name a larger folder in TMPDIR, or raise {option('memory_limit')}."
                ) from None
            self._end += records.nbytes
            return Spilled(self._end - records.nbytes, records.shape, records.dtype)

    def joined(self, chunks: list[Chunk]) -> Array:
        out, at = np.empty((sum(chunk.shape[0] for chunk in chunks), chunks[0].shape[1]), chunks[0].dtype), 0
        for chunk in chunks:
            own, at = out[at : at + chunk.shape[0]], at + chunk.shape[0]
            if isinstance(chunk, Spilled):
                with self._lock:
                    file: Any = self._file
                    file.seek(chunk.offset)
                    file.readinto(own.data)
            else:
                own[:] = chunk
        return out
