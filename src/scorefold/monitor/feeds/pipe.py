"""Standard input, or another pipe. It has no position: what was read but not committed is lost in a crash."""

import os
import select
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic

from ...errors import InputError
from ...sources.source import Piece
from ...state.storage import reason
from .feed import BATCH_BYTES, Feed, Setup
from .lines import Lines
from .text import Parser

_QUIET, _LONGEST = 0.05, 0.25


class Pipe(Feed):
    def __init__(self, path: str, setup: Setup) -> None:
        super().__init__("standard input" if path == "-" else path, (), setup)
        try:
            self._file = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {reason(error)}.") from None
        self._lines, self._parser = Lines(self), Parser(self)
        with suppress(ImportError, AttributeError, OSError):
            import fcntl

            fcntl.fcntl(
                self._file, fcntl.F_SETPIPE_SZ, 1 << 20
            )  # The writer goes on while a batch is counted.

    @property
    def finished(self) -> bool:
        return self.ended

    def read(self, once: bool) -> Iterator[Piece]:
        blocks, size, until = [], 0, monotonic() + _LONGEST
        while size < BATCH_BYTES and not self.ended and monotonic() < until:
            if not select.select([self._file], [], [], _QUIET)[0]:
                break
            blocks.append(os.read(self._file, BATCH_BYTES))
            size, self.ended = size + len(blocks[-1]), not blocks[-1]
        # Where the end is waited for, a pause of the writer must not let time pass.
        self.caught_up = self.ended or (size < BATCH_BYTES and not once)
        yield from self._parser.pieces(self._lines.whole(b"".join(blocks)) + self._lines.last(self.ended))

    def close(self) -> None:
        os.close(self._file)
