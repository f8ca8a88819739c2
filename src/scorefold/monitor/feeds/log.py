"""A growing log that is rotated by renaming it, or by copying and truncating it.

A position names its file by content: its first bytes, and the last ones that were read. So it is found
again under any name, also compressed, and a file that has been truncated is never taken for it.
"""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from ...errors import InputError, printable
from ...sources.source import Piece
from ...state.storage import reason
from .feed import BATCH_BYTES, Feed, Setup
from .text import Lines, Parser

_MARK = 1 << 12
_HEADER_BYTES = 1 << 16
_MOST_DONE = 256
_LINGER = 5
"""The seconds that a rotated file must be quiet before its last half line is taken as it is."""
_TROUBLE = (OSError, EOFError, zlib.error)


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix == ".gz" else open(path, "rb", buffering=0)


def _head(path: Path) -> bytes:
    with _open(path) as file:
        return file.read(_MARK)


class _Cursor:
    """An open file, and how far it has been read."""

    def __init__(self, feed: Feed, path: Path) -> None:
        self.path, self._file, self._packed = path, _open(path), path.suffix == ".gz"
        self.lines, self.parser = Lines(feed), Parser(feed)
        self._read, self.head, self._tail, self.grew = 0, b"", b"", monotonic()
        self._behind_rest = b""

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    @property
    def offset(self) -> int:
        return self._read - len(self.lines.rest)

    @property
    def left(self) -> int:
        return 0 if self._packed else max(self.stat().st_size - self.offset, 0)

    def saved(self) -> dict[str, Any]:
        marks = self.head[: self.offset], self._behind_rest
        inode, skipping = self.stat().st_ino, self.lines.skipping
        return {
            "offset": self.offset,
            "marks": list(map(zlib.crc32, marks)),
            "inode": inode,
            "skipping": skipping,
        }

    def resume(self, saved: dict[str, Any]) -> bool:
        """Go to a saved position, if it is one in this file."""
        offset = saved["offset"]
        start = self._file.read(min(offset, _HEADER_BYTES))
        if zlib.crc32(start[:_MARK]) != saved["marks"][0]:
            return False
        self._file.seek(max(offset - _MARK, 0))
        self._tail = self._behind_rest = self._file.read(min(offset, _MARK))
        self._read, self.head, self.lines.skipping = offset, start[:_MARK], saved["skipping"]
        self.parser.learn(start[: start.rfind(b"\n") + 1].lstrip(b"\0"))
        return zlib.crc32(self._tail) == saved["marks"][1]

    def next(self, ended: bool) -> tuple[bytes, bool] | None:
        """Return whole lines and whether the end was met, or None if the content has been replaced."""
        block = self._file.read(BATCH_BYTES)
        if not self._packed:  # Checked after reading, so that a truncation at any moment is seen.
            self._file.seek(self._read - len(self._tail))
            if self._file.read(len(self._tail)) != self._tail:
                return None
            self._file.seek(self._read + len(block))
        at_end, before = len(block) < BATCH_BYTES, self._behind_rest + self.lines.rest
        text = self.lines.whole(block) + (self.lines.last(ended and not block) if at_end else b"")
        self._read, self.head = self._read + len(block), self.head + block[: _MARK - len(self.head)]
        kept = len(self.lines.rest) + _MARK
        recent = (before + block[-kept:])[-kept:]
        self._tail, self._behind_rest = recent[-_MARK:], recent[: len(recent) - len(self.lines.rest)]
        self.grew = monotonic() if block else self.grew
        return text, at_end

    def close(self) -> None:
        self._file.close()


class Log(Feed):
    def __init__(self, path: str, setup: Setup) -> None:
        self._path = Path(path).absolute()
        super().__init__(printable(path), ("log", self._path.name), setup)
        name, stem, suffix = map(re.escape, (self._path.name, self._path.stem, self._path.suffix))
        dated = r"[._-]\d{4}-?\d\d[\dT._-]*"
        self._rotated = re.compile(rf"({name}[._-]\d[\dT._-]*|{stem}(\.\d+|{dated}){suffix})(\.gz)?")
        self._current: _Cursor | None = None
        self._previous: _Cursor | None = None
        """The file before the last rotation, to which a slow writer may still add."""
        self._heads: dict[tuple[int, int, int], bytes] = {}
        saved = setup.saved.get("log")
        self._lost: dict[str, Any] = dict(saved or {})
        """The saved positions whose files have not been looked for yet."""
        self._done: list[int] = saved["done"] if saved else []
        """The marks of rotated files that have been read, or were there before the first start."""
        self._since: int = saved["since"] if saved else 0
        if not saved:
            old = self._rotations()
            self._done = [zlib.crc32(head) for _, _, head in old[-_MOST_DONE:]]
            self._since = max((modified for _, modified, _ in old), default=0)
            self._note_position()

    def read(self, once: bool) -> Iterator[Piece]:
        self.caught_up = self.waiting = False
        try:
            batches = self._batches(once)
        except _TROUBLE as error:
            if once:
                raise InputError(f"{self.name} cannot be read: {reason(error)}.") from None
            self.warn(f"{self.name} cannot be read ({reason(error)}), and is waited for.")
            self.waiting, batches = True, []
        for cursor, text in batches:
            yield from cursor.parser.pieces(text)

    def _batches(self, once: bool) -> list[tuple[_Cursor, bytes]]:
        """Read from one file. A failure leaves the positions as they were."""
        if saved := self._lost.get("previous"):
            self._previous, self._lost["previous"] = self._found(saved), None
        if saved := self._lost.get("current"):
            self._current, self._lost["current"] = self._found(saved), None
            if not self._current:
                self._gap(saved)
        if previous := self._previous:
            text, _ = previous.next(once or monotonic() > previous.grew + _LINGER) or (b"", True)
            if text:
                self._note_position()
                return [(previous, text)]
        if self._current and not self._current.head:  # Nothing tells whether an empty file was rotated.
            self._current.close()
            self._current = None
        current = self._current = self._current or _Cursor(self, self._successor())
        before, modified = current.offset, current.stat().st_mtime_ns
        if (read := current.next(False)) is None:
            self._lost["current"], self._current = current.saved(), None
            current.close()
            return []
        batches, self.behind = [(current, read[0])], current.left
        if read[1] and self._is_live(current):
            self.caught_up, self._since = True, max(self._since, modified)
            if once and current.lines.rest:
                self.warn(f"The last line of {self.name} has no line break yet, and is waited for.")
        elif read[1]:
            if previous:
                batches.insert(0, (previous, previous.lines.last(True)))
                self._finish(previous)
            self._previous, self._current = current, None
        if current.offset != before or not self._current:
            self._note_position()
        return batches

    def _is_live(self, cursor: _Cursor) -> bool:
        with suppress(OSError):
            return os.path.samestat(self._path.stat(), cursor.stat())
        return False

    def _finish(self, cursor: _Cursor) -> None:
        self._done = [*self._done, zlib.crc32(cursor.head)][-_MOST_DONE:]
        cursor.close()

    def _found(self, saved: dict[str, Any]) -> _Cursor | None:
        """Look for the file of a position among all whose names begin like the log's."""
        if not saved["offset"]:
            return None
        ranked = []
        for path in self._path.parent.iterdir():
            with suppress(OSError):
                stat = path.stat()
                if path.is_file() and (
                    stat.st_ino == saved["inode"] or path.name.startswith(self._path.stem)
                ):
                    ranked.append(
                        (stat.st_ino != saved["inode"], path.suffix == ".gz", -stat.st_mtime_ns, path)
                    )
        for *_, path in sorted(ranked):
            with suppress(*_TROUBLE):
                cursor = _Cursor(self, path)
                with suppress(*_TROUBLE):
                    if cursor.resume(saved):
                        return cursor
                cursor.close()
        return None

    def _gap(self, saved: dict[str, Any]) -> None:
        if saved["offset"]:
            self.setup.books.counts["gaps"] += 1
            self._done.append(saved["marks"][0])
            self._told.clear()
            self.warn(
                f"{self.name} was replaced after byte {saved['offset']:,}, and no copy lies beside it. "
                "Any lines that it had after that are lost."
            )
            self._note_position()

    def _rotations(self) -> list[tuple[Path, int, bytes]]:
        """List the rotated files, oldest first, each with the time of its last write and its first bytes."""
        found, heads = [], {}
        with suppress(FileNotFoundError):
            for path in self._path.parent.iterdir():
                if self._rotated.fullmatch(path.name):
                    with suppress(*_TROUBLE):
                        stat = path.stat()
                        key = stat.st_ino, stat.st_size, stat.st_mtime_ns
                        heads[key] = self._heads.get(key) or _head(path)
                        found.append((path, stat.st_mtime_ns, heads[key]))
        self._heads = heads
        plain = {path.name for path, _, _ in found}
        found = [own for own in found if own[0].suffix != ".gz" or own[0].stem not in plain]

        def age(own: tuple[Path, int, bytes]) -> tuple[int, int, str]:
            # Of files written in the same instant, .2 is older than .1, but dates rise.
            number = re.search(r"\.(\d{1,4})(\.\D+)?$", own[0].name)
            return own[1], -int(number[1]) if number else 0, own[0].name

        return sorted(found, key=age)

    def _successor(self) -> Path:
        """Return the oldest rotated file that has not been read, or else the log itself."""
        done = {*self._done, *([zlib.crc32(self._previous.head)] if self._previous else [])}
        for path, modified, head in self._rotations():
            if head and modified >= self._since and zlib.crc32(head) not in done:
                with suppress(OSError):
                    if _head(self._path).startswith(head):  # A copy whose original is yet to be truncated.
                        continue
                return path
        return self._path

    def _note_position(self) -> None:
        cursors = {"current": self._current, "previous": self._previous}
        saved = {name: cursor.saved() if cursor else self._lost.get(name) for name, cursor in cursors.items()}
        self._unsaved["log"] = saved | {"done": self._done, "since": self._since}

    def close(self) -> None:
        for cursor in filter(None, (self._current, self._previous)):
            cursor.close()
