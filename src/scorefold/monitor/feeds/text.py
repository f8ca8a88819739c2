"""Lines of JSON or CSV, one event each, of which any may be malformed.

The parsers of a scan stop at a bad line. Here lines that look odd are examined one by one, and rejected,
so that the rest still go through Polars together.
"""

import csv
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, pairwise
from typing import TypeAlias

import numpy as np

from ...counting.bins import Array
from ...errors import InputError
from ...sources import delimited, jsonlines
from ...sources.lines import Chunk, count
from ...sources.source import Piece, matches
from .feed import Feed
from .lines import is_record
from .strays import booleans_as_text, by_shape

_SAMPLE_LINES = 20
_PARTS = 12
_NOT_JSON = "the line is not a JSON object. Write one whole object on each line, in UTF-8."
_JSON_START = re.compile(rb'^[ \t]*\{\s*"[^"]*"\s*:', re.MULTILINE)
_NAMED = re.compile(r"\.(?:(json|jsonl|ndjson)|csv|tsv)$", re.IGNORECASE)
_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
_Screen: TypeAlias = Callable[[bytes, Array, Array], Array]
"""Tells the odd lines, from a text, its bytes and where its lines end."""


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
            self._is_json = not self._is_csv and not self.header and text[:1024].lstrip().startswith(b"{")
            if not self._is_json and (lines := self.take_header(text)):
                text = text.split(b"\n", lines)[-1]
            elif not self._is_json and self.header and not _JSON_START.match(text):
                self.take_header(self.header.encode() + b"\n" + text)
            self._is_json |= not (self._table or self._is_csv) and bool(_JSON_START.search(text))
        self.blank &= not text or text.isspace()
        return text

    def take_header(self, text: bytes) -> int:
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
        if not self._table:
            yield from self._halving(self._screened(text, _odd_ends, _as_json, self._problem), self._json)
            return
        done = 0
        for start, end in self._headers(text):
            yield from self._rows(text[done:start])
            done = end if self.take_header(text[start:end]) else start
        yield from self._rows(text[done:])

    def _headers(self, text: bytes) -> Iterator[tuple[int, int]]:
        """Find lines that name other columns, or the same in another order, as a new writer may append."""
        assert self._table
        names = [
            name for name, own in matches(self._feed.wanted.names, zip(self._table.titles)).items() if own
        ]
        lowered, end = text.lower(), 0
        keys = [name.strip().lower().encode() for name in names if name.isascii()]
        key = all(key in lowered for key in keys) and max(keys, key=len, default=None)
        while key and (found := lowered.find(key, end)) >= 0:
            start, end = text.rfind(b"\n", 0, found) + 1, text.find(b"\n", found) + 1 or len(text)
            line = text[start:end].decode(errors="replace").removeprefix("\ufeff")
            fields = re.split(r'\s*"?[,;\t|]"?\s*', line.strip().strip('"'))
            if line.strip() != self.header.strip() and all(matches(names, zip(fields)).values()):
                yield start, end

    def _rows(self, text: bytes) -> Iterator[Piece]:
        if text and (table := self._table):
            width = len(table.titles)
            why = f"the line is not one row of UTF-8 with the header's {width} fields and closed quotes."
            text = self._screened(text, partial(_odd_rows, table), partial(_as_row, table), why)
            yield from self._halving(text, lambda own: [table.parse(Chunk(own, 0, count(own, b"\n")))])

    def _screened(self, text: bytes, odd: _Screen, mend: Callable[[bytes], bytes], why: str) -> bytes:
        """Pass the odd lines through `mend`, and reject those of which it leaves nothing."""
        codes = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(codes == ord("\n")) + 1
        chosen, kept, bad, done = odd(text, codes, ends), [], [], 0
        for start, end in zip(np.append(0, ends[:-1])[chosen].tolist(), ends[chosen].tolist(), strict=True):
            line = text[start:end].rstrip(b"\r\n")
            mended = line.strip() and mend(line)
            bad += [line] * bool(line.strip() and not mended)
            kept += [text[done:start], mended and mended + b"\n"]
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

    def _json(self, text: bytes, tries: int = 0) -> list[Piece]:
        """Each try looks closer, at fewer lines: at those that seem torn, then at all of some parts."""
        if not text:
            return []
        table = self._json_table(text)
        if piece := table.quickly(Chunk(text, 0, 0)) if tries < 3 else table.parse(Chunk(text, 0, 0)):
            if len(parts := by_shape(text, table, piece)) > 1:
                return [piece for part in parts for piece in self._halving(part, self._json)]
            columns = self._feed.setup.plan.columns
            return [booleans_as_text(piece, columns["scores"] + columns["weights"])]
        if tries == 1:
            parts = _cut(text, min(len(text) >> 16, _PARTS))
        else:
            parts = [self._screened(text, _all if tries else _odd_insides, _as_json, _NOT_JSON)]
        again = partial(self._json, tries=tries + 1)
        return [piece for part in parts for piece in self._halving(part, again)]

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


def _in_each_line(found: Array, ends: Array) -> Array:
    return np.diff(np.flatnonzero(found).searchsorted(ends), prepend=0)


def _all(text: bytes, codes: Array, ends: Array) -> Array:
    return np.ones(len(ends), bool)


def _odd_ends(text: bytes, codes: Array, ends: Array) -> Array:
    last = np.maximum(ends - 2, 0)
    last -= codes[last] == ord("\r")
    return (codes[np.append(0, ends[:-1])] != ord("{")) | (codes[last] != ord("}"))


def _odd_insides(text: bytes, codes: Array, ends: Array) -> Array:
    quotes, opened, closed = (_in_each_line(codes == mark, ends) for mark in b'"{}')
    odd = (quotes % 2 == 1) | (opened != closed)
    for word in (b"NaN", b"Infinity"):
        odd[ends.searchsorted([found.end() for found in re.finditer(word, text)])] = True
    return odd


def _as_json(line: bytes) -> bytes:
    """Return a line as Polars takes it, or nothing if it is no JSON object. Python writes NaN, for one."""
    if not is_record(line):
        return b""
    with suppress(ValueError, RecursionError):
        if b"NaN" in line or b"Infinity" in line:
            return json.dumps(json.loads(line, parse_constant=_CONSTANTS.get)).encode()
    return line


def _odd_rows(table: delimited.Table, text: bytes, codes: Array, ends: Array) -> Array:
    separators, odd = codes == ord(table.separator), np.zeros(len(ends), bool)
    if b'"' in text:
        quotes = codes == ord('"')
        odd = _in_each_line(quotes, ends) % 2 == 1
        quotes[ends[odd] - 1] = True  # A quote that stays open ends with its line.
        separators &= ~np.logical_xor.accumulate(quotes)
    odd |= _in_each_line(separators, ends) != len(table.titles) - 1
    if b"\r" in text:
        odd |= _in_each_line((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n")), ends) > 0
    try:
        text.decode()
    except UnicodeError:
        odd |= _in_each_line(codes > 127, ends) > 0
    return odd


def _as_row(table: delimited.Table, line: bytes) -> bytes:
    with suppress(csv.Error, UnicodeError):
        fields = next(csv.reader([line.decode()], delimiter=table.separator, skipinitialspace=True))
        fits = len(fields) >= len(table.titles) and not "".join(fields[len(table.titles) :]).strip()
        if (fits or not "".join(fields).strip()) and not line.count(b'"') % 2 and b"\r" not in line:
            return line
    return b""
