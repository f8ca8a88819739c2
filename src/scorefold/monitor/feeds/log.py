"""A growing log that is rotated by renaming it, or by copying and truncating it, at any time."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from ...errors import InputError, printable
from ...sources.source import Piece
from ...state.storage import reason
from .cursor import TROUBLE, Cursor, head_of
from .feed import Feed, Setup

_RECENT = 64
_LOOKS = 20
_LINGER = 5
"""The seconds that a rotated file must be quiet before its last half line is taken as it is."""


class _Rotated(NamedTuple):
    """These sort from the oldest on."""

    modified: int
    rank: int
    path: Path
    head: bytes


class Log(Feed):
    def __init__(self, path: str, setup: Setup) -> None:
        self._path = Path(path).absolute()
        super().__init__(printable(path), ("log", self._path.name), setup)
        self._current: Cursor | None = None
        self._previous: Cursor | None = None
        """The file before the last rotation, to which a slow writer may still add."""
        self._at_end = False
        self._heads: dict[tuple[int, int, int], bytes] = {}
        self._position = saved = setup.saved.get("log", {})
        self._sought = {name: saved.get(name) for name in ("current", "previous")}
        """The saved places whose files have not been looked for yet."""
        old = [] if saved else self._rotations()
        self._done: list[int] = [*saved.get("done", ()), *(zlib.crc32(own.head) for own in old)]
        """The marks of rotated files that have been read, or were there before the first start."""
        self._since: int = saved.get("since", old[-1].modified if old else 0)
        """Files that were last written before this have nothing new."""
        self._header: str = saved.get("header", "")
        self._note_position()

    def read(self, once: bool) -> Iterator[Piece]:
        self.caught_up = self.waiting = False
        try:
            batches = self._batches(once)
        except TROUBLE as error:
            if once:
                raise InputError(f"{self.name} cannot be read: {reason(error)}.") from None
            self.warn(f"{self.name} cannot be read ({reason(error)}), and is waited for.")
            self.waiting, self.behind, batches = True, None, []
        for cursor, text in batches:
            yield from cursor.parser.pieces(text)
            self._header = cursor.parser.header or self._header
        self._note_position()

    def _batches(self, once: bool) -> list[tuple[Cursor, bytes]]:
        """Read from one file. A failure leaves every place as it was."""
        self._resume()
        if previous := self._previous:
            text, _ = previous.next(once or monotonic() > previous.grew + _LINGER) or (b"", True)
            if text:
                return [(previous, text)]
        if self._at_end and self._current and self._current.blank:
            self._close_current()
        fresh = self._current is None
        if self._current is None:
            if (path := self._successor()) == self._path and previous and not path.exists():
                self.caught_up, self.behind = True, 0  # It has been rotated, and is not yet made anew.
                return []
            self._current = Cursor(self, path, self._header)
        current = self._current
        modified, read = current.stat().st_mtime_ns, current.next(False)
        if read is None or (fresh and self._successor() != current.path):  # It has just been rotated.
            self._sought["current"] = current.saved()
            self._close_current()
            return []
        (text, self._at_end), self.behind = read, current.left
        if self._at_end and self._is_live(current):
            self.caught_up, self._since = True, max(self._since, modified)
            if once and current.lines.rest:
                self.warn(f"The last line of {self.name} has no line break yet, and is waited for.")
        elif self._at_end and (longer := self._longer_copy(current)):
            self._current = longer
            current.close()
        elif self._at_end:
            self._previous, self._current = current, None
            if previous:
                self._done.append(zlib.crc32(previous.head))
                previous.close()
                return [(previous, previous.lines.last(True)), (current, text)]
        return [(current, text)]

    def _longer_copy(self, old: Cursor) -> Cursor | None:
        """Go on in a copy that has taken a file's place, as rsync leaves it."""
        saved = old.saved()
        return self._resumed(self._path, saved) if saved and not old.stat().st_nlink else None

    def _resumed(self, path: Path, saved: dict[str, Any], live: bool = True) -> Cursor | None:
        with suppress(*TROUBLE):
            cursor = Cursor(self, path, self._header)
            with suppress(*TROUBLE):
                if (live or not self._is_live(cursor)) and cursor.resume(saved):
                    return cursor
            cursor.close()
        return None

    def _resume(self) -> None:
        if saved := self._sought["previous"]:
            self._previous, self._sought["previous"] = self._found(saved, live=False), None
            if not self._previous:
                self._done.append(saved["marks"][0])
        if saved := self._sought["current"]:
            self._current = self._found(saved, live=True)
            if not self._current:
                self._path.stat()  # Without any log, its disk may just not be mounted yet.
                self.setup.books.counts["gaps"] += 1
                self._done.append(saved["marks"][0])
                self.warn(
                    f"{self.name} was replaced after byte {saved['offset']:,}, and no copy lies beside it. "
                    "Any lines that it had after that are lost."
                )
            self._sought["current"] = None

    def _is_live(self, cursor: Cursor) -> bool:
        with suppress(OSError):
            return os.path.samestat(self._path.stat(), cursor.stat())
        return False

    def _names(self) -> set[Path]:
        """A log may be a link, whose target is rotated where it lies."""
        return {self._path.parent.resolve() / self._path.name, self._path.resolve()}

    def _beside(self) -> Iterator[Path]:
        for folder in {own.parent for own in self._names()}:
            yield from folder.iterdir()

    def _found(self, saved: dict[str, Any], live: bool) -> Cursor | None:
        """Look for the file of a place by its inode, and among all whose names begin like the log's."""
        ranked, stems = [], tuple(own.stem for own in self._names())
        for path in self._beside():
            with suppress(OSError):
                moved = (stat := path.stat()).st_ino != saved["inode"]
                if path.is_file() and (path.name.startswith(stems) or not moved):
                    ranked.append((moved, path.suffix == ".gz", -stat.st_mtime_ns, path))
        return next(filter(None, (self._resumed(path, saved, live) for *_, path in sorted(ranked))), None)

    def _rotations(self) -> list[_Rotated]:
        """Look twice, since a listing can miss a file while a rotation renames one after another."""
        found = self._listed()
        for _ in range(_LOOKS):
            if found == (found := self._listed()):
                break
        return found

    def _listed(self) -> list[_Rotated]:
        found, heads, paths = [], {}, set()
        with suppress(FileNotFoundError):
            patterns = list(map(_rotated_names, self._names()))
            if self._path.is_symlink() and re.search(r"\d{4}-?\d\d", target := self._path.resolve().name):
                patterns.append(re.sub(r"\d+", r"\\d+", re.escape(target)) + r"(?:\.gz)?")  # Other days.
            rotated = re.compile("|".join(patterns))
            paths = {path for path in self._beside() if rotated.fullmatch(path.name)} - self._names()
        for path in paths - {own.with_name(f"{own.name}.gz") for own in paths}:
            with suppress(*TROUBLE):
                stat, number = path.stat(), re.search(r"\.(\d{1,4})(\.\D+)?$", path.name)
                key = stat.st_ino, stat.st_size, stat.st_mtime_ns
                head = self._heads.get(key) or head_of(path)
                if not os.path.samestat(stat, path.stat()):
                    continue
                heads[key] = head
                # Of files written in the same instant, .2 is older than .1, whereas dates rise.
                found.append(_Rotated(stat.st_mtime_ns, -int(number[1]) if number else 0, path, head))
        self._heads = heads
        return sorted(found)

    def _successor(self) -> Path:
        """Return the oldest rotated file that has not been read, or else the log itself."""
        done = {*self._done, *([zlib.crc32(self._previous.head)] if self._previous else [])}
        rotations = self._rotations()
        there = {zlib.crc32(own.head) for own in rotations}
        self._done[:-_RECENT] = [mark for mark in self._done[:-_RECENT] if mark in there]
        for own in rotations:
            if own.head and own.modified >= self._since and zlib.crc32(own.head) not in done:
                with suppress(OSError):
                    if head_of(self._path).startswith(own.head):  # Its original is yet to be truncated.
                        continue
                return own.path
        return self._path

    def _note_position(self) -> None:
        cursors = {"current": self._current, "previous": self._previous}
        position = {name: own.saved() if own else self._sought[name] for name, own in cursors.items()}
        position |= {"done": list(self._done), "since": self._since, "header": self._header}
        if position != self._position:
            self._position = self._unsaved["log"] = position

    def _close_current(self) -> None:
        if self._current:
            self._current.close()
        self._current = None

    def close(self) -> None:
        self._close_current()
        if self._previous:
            self._previous.close()


def _rotated_names(log: Path) -> str:
    """Match app.log.1, app.log-20260314, app.1.log and app-2026-03-14.log, each also with .gz."""
    name, stem, suffix = map(re.escape, (log.name, log.stem, log.suffix))
    return rf"(?:{name}[._-]\d[\dT._-]*|{stem}(?:\.\d+|[._-]\d{{4}}-?\d\d[\dT._-]*){suffix})(?:\.gz)?"
