"""Lines of JSON or CSV, one event each, of which any may be malformed.

The parsers of a scan stop at a bad line. Here lines that look odd are examined one by one, and rejected,
so that the rest still go through Polars together.
"""

import csv
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, pairwise

import numpy as np

from ...counting.bins import Array
from ...errors import InputError
from ...sources import delimited, jsonlines
from ...sources.lines import Chunk, count
from ...sources.source import Piece, matches
from .feed import Feed
from .lines import is_record

_SAMPLE_LINES = 20
_PARTS = 12
_NOT_JSON = "the line is not a JSON object. Write one whole object on each line, in UTF-8."
_JSON_START = re.compile(rb"^[ \t]*\{", re.MULTILINE)
_NAMED = re.compile(r"\.(?:(json|jsonl|ndjson)|csv|tsv)$", re.IGNORECASE)
_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}


class Parser:
    """Reads one file or stream, whose name or first lines tell its format."""

    def __init__(self, feed: Feed, is_json: bool = False, header: str = "") -> None:
        """`header` serves CSV that has none, as the rows after a rotation often do."""
        named = _NAMED.search(feed.name)
        self._feed, self.header = feed, header
        self._is_json, self._is_csv = is_json or bool(named and named[1]), bool(named and not named[1])
        self._table: delimited.Table | None = None
        self._problem = _NOT_JSON
        self.blank = True
        """Whether it has met nothing but a header."""

    def learn(self, text: bytes) -> bytes:
        """Find the format if it is still open, and return the lines that follow any header."""
        text = text.removeprefix(b"\xef\xbb\xbf")
        if not (self._is_json or self._table or text.isspace() or not text):
            self._is_json = not self._is_csv and bool(_JSON_START.search(text, 0, 1 << 16))
            if not self._is_json and (lines := self._take_header(text)):
                text = text.split(b"\n", lines)[-1]
            elif not self._is_json and self.header:
                self._take_header(self.header.encode() + b"\n" + text)
        self.blank &= not text or text.isspace()
        return text

    def _take_header(self, text: bytes) -> int:
        """Return the number of lines up to the end of a header, or 0 if there is none."""
        start = text[: text.rfind(b"\n", 0, 1 << 20) + 1].decode(errors="replace").replace("\0", " ")
        table = delimited.Table(self._feed, wanted := self._feed.wanted, {})
        try:
            lines = table.take_header(Chunk(start.encode(), 0, 0)).line if start else 0
        except (InputError, csv.Error) as error:
            lines, self._problem = 0, str(error) if self._is_csv else _NOT_JSON
        # One word of a title or a message may well be the name of a column.
        found = sum(map(bool, matches(wanted.names, zip(table.titles)).values()))
        if found < (1 if self._is_csv or len(table.titles) < 2 else 2):
            lines = 0
        if not lines and wanted.needed and (self._is_csv or found > 1):
            table.take_header(Chunk(start.encode() + b"\n", 0, 0))  # Raises again, to stop a first start.
        if lines:
            self._table, self.header = table, start.split("\n", lines)[lines - 1]
        return lines

    def pieces(self, text: bytes) -> Iterator[Piece]:
        if not (text := self.learn(text)):
            return
        codes = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(codes == ord("\n")) + 1
        if table := self._table:
            width, odd = len(table.titles), _odd_rows(table, text, ends)
            why = f"the line is not one row of UTF-8 with the header's {width} fields and closed quotes."
            text = self._without(text, ends, odd, lambda line: _is_row(table, line), why)
            yield from self._halving(text, lambda own: [table.parse(Chunk(own, 0, count(own, b"\n")))])
            return
        last = np.maximum(ends - 2, 0)
        last -= codes[last] == ord("\r")
        odd = (codes[np.append(0, ends[:-1])] != ord("{")) | (codes[last] != ord("}"))
        yield from self._halving(self._without(text, ends, odd, is_record, self._problem), self._json)

    def _without(
        self, text: bytes, ends: Array, odd: Array, good: Callable[[bytes], bool], why: str
    ) -> bytes:
        """Drop the odd lines that are blank or not good."""
        kept, bad, done = [], [], 0
        for start, end in zip(np.append(0, ends[:-1])[odd].tolist(), ends[odd].tolist(), strict=True):
            if not (line := text[start:end].rstrip(b"\r\n")).strip() or not good(line):
                kept.append(text[done:start])
                bad += [line] * bool(line.strip())
                done = end
        self._feed.reject("line", why, bad)
        return b"".join([*kept, text[done:]]) if kept else text

    def _halving(self, text: bytes, parse: Callable[[bytes], list[Piece]]) -> Iterator[Piece]:
        """Close in on the rare lines that look right, and are refused all the same."""
        try:
            pieces = parse(text) if text else []
        except (InputError, csv.Error, RecursionError) as error:
            if len(halves := _cut(text, 2)) == 1:
                self._feed.reject("line", re.sub(r"^.*?, line \d+: ", "", str(error)), [text.strip()])
            for half in halves if len(halves) > 1 else ():
                yield from self._halving(half, parse)
        else:
            yield from pieces

    def _json(self, text: bytes) -> list[Piece]:
        if piece := self._json_table(text).quickly(Chunk(text, 0, 0)):
            return [piece]
        pieces, bad = [], []
        for part in _cut(text, min(len(text) >> 16, _PARTS)):
            if not (piece := self._json_table(part).quickly(Chunk(part, 0, 0))):
                lines = part.split(b"\n")[:-1]
                mended = list(map(_mended, lines))
                bad += [line for line, own in zip(lines, mended, strict=True) if not own]
                part = b"".join(mended)
                piece = self._json_table(part).parse(Chunk(part, 0, 0)) if part else None
            pieces += [piece] if piece else []
        self._feed.reject("line", _NOT_JSON, bad)
        return pieces

    def _json_table(self, text: bytes) -> jsonlines.Table:
        """Each batch shows its own columns and types, so that no earlier one has a say in them."""
        head = text[: text.find(b"\n", 1 << 12) + 1 or None]
        sample = list(filter(is_record, islice(head.split(b"\n"), _SAMPLE_LINES)))
        shown, lowered = b"\n".join(sample).lower(), b""
        for name in self._feed.wanted.names:
            key = re.escape(name.rpartition(".")[2].lower().encode(errors="replace")) + b'"'
            filled = re.compile(rb'%b(?<=[".]%b)\s*:\s*(?!null|\s|\[\])' % (key, key))
            if not filled.search(shown) and (found := filled.search(lowered := lowered or text.lower())):
                line = text[text.rfind(b"\n", 0, found.start()) + 1 : text.find(b"\n", found.start())]
                sample += [line] * is_record(line)
        return jsonlines.Table(self._feed, Chunk(b"\n".join(sample), 0, 0), self._feed.wanted, {})


def _cut(text: bytes, parts: int) -> list[bytes]:
    """Cut between lines into at most so many parts, and into two at least if that many are asked for."""
    ends = {text.find(b"\n", len(text) * part // parts) + 1 for part in range(1, parts)}
    if parts > 1 and ends == {len(text)}:
        ends = {text.rfind(b"\n", 0, -1) + 1}
    return [text[start:end] for start, end in pairwise(sorted({0, *ends, len(text)}))]


def _mended(line: bytes) -> bytes:
    """Return a line as Polars takes it, or nothing if it is no JSON object. Python writes NaN, for one."""
    with suppress(ValueError, RecursionError):
        if b"NaN" in line or b"Infinity" in line:
            return json.dumps(json.loads(line.decode(), parse_constant=_CONSTANTS.get)).encode() + b"\n"
    return line + b"\n" if is_record(line) else b""


def _odd_rows(table: delimited.Table, text: bytes, ends: Array) -> Array:
    def in_each_line(found: Array) -> Array:
        return np.diff(np.flatnonzero(found).searchsorted(ends), prepend=0)

    codes = np.frombuffer(text, np.uint8)
    separators, odd = codes == ord(table.separator), np.zeros(len(ends), bool)
    if b'"' in text:
        quotes = codes == ord('"')
        odd = in_each_line(quotes) % 2 == 1
        quotes[ends[odd] - 1] = True  # A quote that stays open ends with its line.
        separators &= ~np.logical_xor.accumulate(quotes)
    odd |= in_each_line(separators) != len(table.titles) - 1
    if b"\r" in text:
        odd |= in_each_line((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))) > 0
    try:
        text.decode()
    except UnicodeError:
        odd |= in_each_line(codes > 127) > 0
    return odd


def _is_row(table: delimited.Table, line: bytes) -> bool:
    with suppress(csv.Error, UnicodeError):
        fields = next(csv.reader([line.decode()], delimiter=table.separator, skipinitialspace=True))
        fits = len(fields) >= len(table.titles) and not "".join(fields[len(table.titles) :]).strip()
        return (fits or not "".join(fields).strip()) and not line.count(b'"') % 2 and b"\r" not in line
    return False
