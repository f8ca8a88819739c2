"""Lines of JSON or CSV, one event each, of which any may be malformed.

The parsers of a scan stop at a bad line. Here lines that look odd are examined one by one, and rejected,
so that the rest still go through Polars together.
"""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from ...counting.bins import Array
from ...errors import InputError
from ...sources import delimited, jsonlines
from ...sources.lines import LONGEST_LINE, Chunk
from ...sources.source import Piece
from .feed import Feed

_SAMPLE_LINES = 20
_FEW_LINES = 128
_NOT_JSON = "the line is not a JSON object. Write one whole object on each line, in UTF-8."
_JSON_START = re.compile(rb"^(\xef\xbb\xbf)?[ \t]*\{", re.MULTILINE)
_EMPTY_OR_NULL = rb'"\s*:\s*(?!null|\s|\[\])'


class Lines:
    """Cuts bytes into whole lines, and holds back the one that is half written."""

    def __init__(self, feed: Feed) -> None:
        self._feed, self.rest, self.skipping = feed, b"", False

    def whole(self, block: bytes) -> bytes:
        # A writer that goes on at its old offset in a truncated file leaves zeros before it.
        text = self.rest + block if self.rest else block.lstrip(b"\0")
        if self.skipping:
            _, ended, text = text.partition(b"\n")
            self.skipping = not ended
        end = text.rfind(b"\n") + 1
        text, self.rest = text[:end], text[end:]
        if len(self.rest) > LONGEST_LINE:
            self._feed.reject(
                "line", f"the line is longer than the limit of {LONGEST_LINE >> 20} MiB.", [self.rest]
            )
            self.rest, self.skipping = b"", True
        return text

    def last(self, ended: bool) -> bytes:
        """Take a line without a line break, if nothing can follow or it is a whole JSON object."""
        if not (self.rest and (ended or (self.rest.rstrip().endswith(b"}") and _is_record(self.rest)))):
            return b""
        text, self.rest = self.rest + b"\n", b""
        return text


class Parser:
    """Reads one file or stream, whose first lines tell its format."""

    def __init__(self, feed: Feed, is_json: bool = False) -> None:
        self._feed, self._wanted = feed, feed.setup.wanted
        self._is_json = is_json
        self._table: delimited.Table | None = None

    def learn(self, text: bytes) -> bytes:
        """Find the format if it is still open, and return the lines that follow any header."""
        text = text.removeprefix(b"\xef\xbb\xbf")
        if self._is_json or self._table or not text.strip():
            return text
        self._is_json = bool(_JSON_START.search(text, 0, 1 << 16))
        # Learning decodes its lines, and must not stumble over a bad one.
        start = text[: text.rfind(b"\n", 0, 1 << 20) + 1].decode(errors="replace").replace("\0", " ").encode()
        with suppress(InputError, csv.Error, UnboundLocalError):
            if not self._is_json:
                table = delimited.Table(self._feed, self._wanted, {})
                skipped = table.take_header(Chunk(start, 0, start.count(b"\n"))).line
                self._table = table
                return text.split(b"\n", skipped)[-1]
        return text

    def pieces(self, text: bytes) -> Iterator[Piece]:
        if not (text := self.learn(text)):
            return
        codes = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(codes == ord("\n")) + 1
        starts = np.append(0, ends[:-1])
        if self._table:
            yield from self._csv(self._table, text, starts, ends)
            return
        last = np.where(codes[ends - 2] == ord("\r"), ends - 3, ends - 2) if len(text) > 2 else starts
        odd = (codes[starts] != ord("{")) | (codes[last] != ord("}"))
        if text := self._without(text, starts, ends, odd, _is_record, _NOT_JSON):
            yield from self._json(text)

    def _without(
        self, text: bytes, starts: Array, ends: Array, odd: Array, good: Callable[[bytes], bool], why: str
    ) -> bytes:
        """Drop the odd lines that are blank or not good."""
        kept, bad, done = [], [], 0
        for start, end in zip(starts[odd].tolist(), ends[odd].tolist(), strict=True):
            if not (line := text[start:end].strip()) or not good(line):
                kept.append(text[done:start])
                bad += [line] * bool(line)
                done = end
        self._feed.reject("line", why, bad)
        return b"".join([*kept, text[done:]]) if kept else text

    def _json(self, text: bytes) -> Iterator[Piece]:
        # Each batch shows its own columns and types, so that no earlier one has a say in them.
        head = text[: text.find(b"\n", 1 << 12) + 1 or None]
        sample = list(filter(_is_record, islice(head.split(b"\n"), _SAMPLE_LINES)))
        shown, lowered = b"\n".join(sample).lower(), None
        for name in self._wanted.names:
            sought = re.compile(re.escape(name.rpartition(".")[2].lower().encode()) + _EMPTY_OR_NULL)
            if not sought.search(shown) and (found := sought.search(lowered := lowered or text.lower())):
                line = text[text.rfind(b"\n", 0, found.start()) + 1 : text.find(b"\n", found.start())]
                sample += [line] * _is_record(line)
        try:
            table = jsonlines.Table(self._feed, Chunk(b"\n".join(sample), 0, 0), self._wanted, {})
        except (InputError, RecursionError) as error:
            yield from self._halves(text, str(error))
            return
        if piece := table.quickly(Chunk(text, 0, 0)):
            yield piece
        elif text.count(b"\n") > _FEW_LINES:
            yield from self._halves(text, _NOT_JSON)
        else:
            lines = text.split(b"\n")[:-1]
            good = list(map(_is_record, lines))
            self._feed.reject(
                "line", _NOT_JSON, [line for line, own in zip(lines, good, strict=True) if not own]
            )
            if text := b"".join(line + b"\n" for line, own in zip(lines, good, strict=True) if own):
                yield table.parse(Chunk(text, 0, 0))

    def _halves(self, text: bytes, why: str) -> Iterator[Piece]:
        middle = text.rfind(b"\n", 0, len(text) // 2) + 1 or text.find(b"\n") + 1
        if middle == len(text):
            self._feed.reject("line", why, [text.strip()])
            return
        yield from self._json(text[:middle])
        yield from self._json(text[middle:])

    def _csv(self, table: delimited.Table, text: bytes, starts: Array, ends: Array) -> Iterator[Piece]:
        codes, width = np.frombuffer(text, np.uint8), len(table.titles)

        def tally(found: Array) -> Array:
            return np.diff(np.flatnonzero(found).searchsorted(ends), prepend=0)

        def good(line: bytes) -> bool:
            with suppress(csv.Error, UnicodeError):
                reader = csv.reader([line.decode()], delimiter=table.separator, skipinitialspace=True)
                fields = next(reader)
                fits = len(fields) >= width and not "".join(fields[width:]).strip()
                return (fits or not "".join(fields).strip()) and not line.count(b'"') % 2
            return False

        marks = codes == ord(table.separator)
        odd = tally(marks) != width - 1
        if b'"' in text:
            quotes = codes == ord('"')
            # An odd number of quotes before a separator puts it inside a value.
            counts = tally(quotes)
            if not (counts % 2).any():
                odd = tally(marks & ~np.logical_xor.accumulate(quotes)) != width - 1
            odd |= counts % 2 == 1 if not (counts % 2).any() else counts > 0
        if not text.isascii():
            try:
                text.decode()
            except UnicodeError:
                odd |= tally(codes > 127) > 0
        if b"\r" in text:
            odd |= tally((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))) > 0
        why = f"the line is not one row of UTF-8 with the header's {width} fields and closed quotes."
        if text := self._without(text, starts, ends, odd, good, why):
            yield from self._rows(table, text)

    def _rows(self, table: delimited.Table, text: bytes) -> Iterator[Piece]:
        try:
            yield table.parse(Chunk(text, 0, text.count(b"\n")))
        except (InputError, csv.Error):
            if (middle := text.rfind(b"\n", 0, len(text) // 2) + 1 or text.find(b"\n") + 1) == len(text):
                self._feed.reject("line", "the line has quotes in the wrong places.", [text.strip()])
                return
            yield from self._rows(table, text[:middle])
            yield from self._rows(table, text[middle:])


def _is_record(line: bytes) -> bool:
    with suppress(UnicodeError):
        return jsonlines.record_of(line.decode()) is not None
    return False
