"""Splitting files into portions of about equal bytes: for shards, workers and checkpoints."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

from ..errors import SettingsError, option, quoted
from ..sources.source import Source

MOST_SHARDS = 1_000_000


class Portions:
    """Sources laid end to end. Any cuts give each row to exactly one portion."""

    def __init__(self, sources: list[Source], whole_files: bool) -> None:
        """A file that may be skipped must stay whole, or its good portions would count."""
        self._sources, self._whole_files = sources, whole_files
        self._starts = [0, *accumulate(max(source.extent, 1) for source in sources)]
        self.size = self._starts[-1]

    def between(self, first: int, end: int) -> list[Source]:
        found = []
        numbers = range(bisect_right(self._starts, first) - 1, bisect_left(self._starts, min(end, self.size)))
        for number in numbers:
            source, start = self._sources[number], self._starts[number]
            if source.divisible and not self._whole_files:
                found.append(source.portion(max(first - start, 0), min(end - start, source.extent)))
            elif first <= start + source.extent // 2 < end:
                found.append(source)
        return found

    def share(self, number: int, count: int) -> list[Source]:
        return self.between(self.size * number // count, self.size * (number + 1) // count)


class Shard(NamedTuple):
    number: int
    out_of: int

    @classmethod
    def parse(cls, given: Any) -> "Shard":
        text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS:
            raise SettingsError(
                f"{option('shard')} is {quoted(given)}. Give one such as 3/16: "
                f"shards count from 1, and there may be {MOST_SHARDS:,}."
            )
        return cls(int(match[1]), int(match[2]))

    def name(self, sources: list[Source], *options: str) -> str:
        """Shards only add up if all saw the same files."""
        listing = [(source.identity, source.size) for source in sources]
        digest = hashlib.sha256(repr((listing, options)).encode()).hexdigest()[:12]
        return f"{self.number}/{self.out_of} {digest}"
