"""Reading bytes in whichever format their start shows."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, compress, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError, UnreadableFileError
from ..state.file import HEADER
from ..state.storage import reason
from . import frames, lines
from .columns import Categories, length
from .parquet import ParquetReader
from .source import Piece, Source, Stream, Wanted, matches

_PEEKED = 1 << 16
PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_JSON = re.compile(rb'\A(\xef\xbb\xbf)?\s*(\{|\[ *[{\r\n])|\n\{ *"[^"]')
"""JSON at the start, or after a title line."""


class Encoded(Source):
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
        keys = self._keys(wanted.names) if self._partitions else {}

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
        starts = reader.starts
        own = self._own_groups(starts)
        self._rows, self._runs = reader.metadata.num_rows, list(compress(pairwise(starts), own))
        streams = reader.streams(own)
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
                file = io.BufferedReader(pa.CompressedInputStream(file, compression), _PEEKED)
                head = file.peek()
                break
        if head.startswith(ARROW_STREAM):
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
