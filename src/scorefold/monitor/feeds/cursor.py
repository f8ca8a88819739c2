"""A place in a log file.

It names its file by content: its first bytes, and the last ones that were read. So it is found again under
any name, also compressed, and a file that has been truncated is never taken for it.
"""

import gzip
import os
import zlib
from pathlib import Path
from time import monotonic
from typing import Any

from .feed import BATCH_BYTES, Feed
from .lines import Lines
from .text import Parser

TROUBLE = (OSError, EOFError, zlib.error)
_MARK = 1 << 12
_HEADER_BYTES = 1 << 16


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix == ".gz" else open(path, "rb", buffering=0)


def head_of(path: Path) -> bytes:
    with _open(path) as file:
        return file.read(_MARK)


class Cursor:
    def __init__(self, feed: Feed, path: Path, header: str) -> None:
        self.path, self._file, self._packed = path, _open(path), path.suffix == ".gz"
        self.lines, self.parser = Lines(feed), Parser(feed, header=header)
        self.head, self.grew = b"", monotonic()
        self._read = 0
        self._tail = self._mark = b""
        """The bytes before `_read`, and those before `offset`."""

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    @property
    def offset(self) -> int:
        """The end of the last whole line."""
        return self._read - len(self.lines.rest)

    @property
    def left(self) -> int:
        return 0 if self._packed else max(self.stat().st_size - self.offset, 0)

    @property
    def blank(self) -> bool:
        """Whether it has met no event, and so nothing that tells its file from the next one."""
        return self.parser.blank and not self.lines.skipping

    def saved(self) -> dict[str, Any] | None:
        marks = [zlib.crc32(self.head[: self.offset]), zlib.crc32(self._mark)]
        place = {
            "offset": self.offset,
            "marks": marks,
            "skipping": self.lines.skipping,
            "header": self.parser.header,
        }
        return None if self.blank else place | {"inode": self.stat().st_ino}

    def resume(self, saved: dict[str, Any]) -> bool:
        """Go to a saved place, if it is one in this file."""
        offset = saved["offset"]
        start = self._file.read(min(offset, _HEADER_BYTES))
        if zlib.crc32(start[:_MARK]) != saved["marks"][0]:
            return False
        self._file.seek(max(offset - _MARK, 0))
        self._tail = self._mark = self._file.read(min(offset, _MARK))
        self._read, self.head, self.lines.skipping = offset, start[:_MARK], saved["skipping"]
        self.parser.learn(start[: start.rfind(b"\n") + 1].lstrip(b"\0"))
        if saved.get("header", self.parser.header) != self.parser.header:
            self.parser.take_header(saved["header"].encode() + b"\n")
        self.parser.blank = False
        return zlib.crc32(self._tail) == saved["marks"][1]

    def next(self, ended: bool) -> tuple[bytes, bool] | None:
        """Return whole lines and whether the end was met, or None if the content has been replaced."""
        self._file.seek(self._read)
        block = self._file.read(BATCH_BYTES)
        if not self._packed:  # Checked after reading, so that a truncation at any moment is seen.
            self._file.seek(self._read - len(self._tail))
            if self._file.read(len(self._tail)) != self._tail:
                return None
        at_end, before = len(block) < BATCH_BYTES, self._mark + self.lines.rest
        text = self.lines.whole(block) + (self.lines.last(ended and not block) if at_end else b"")
        self._read, self.head = self._read + len(block), self.head + block[: _MARK - len(self.head)]
        kept = len(self.lines.rest) + _MARK
        recent = (before + block[-kept:])[-kept:]
        self._tail, self._mark = recent[-_MARK:], recent[: len(recent) - len(self.lines.rest)]
        self.grew = monotonic() if block else self.grew
        return text, at_end

    def close(self) -> None:
        self._file.close()
