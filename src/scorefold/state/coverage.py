"""Which rows a state has counted, so that a merge can tell when it would count them again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Segment(NamedTuple):
    """A run of rows from one file, or from one accumulator's updates."""

    source: str
    """A file's location without credentials, or nothing for rows that were handed over directly."""
    fingerprint: str
    """A digest of the file's content, or a random id for the run of updates."""
    start: int
    end: int
    columns: str = ""
    where: str = ""

    def overlaps(self, other: "Segment") -> bool:
        """Tell for certain. Two different filters may well have split the rows between them."""
        same_rows = self.start < other.end and other.start < self.end
        return same_rows and (self.where == other.where or not self.where or not other.where)

    def __str__(self) -> str:
        return f"the rows of {self.source}" if self.source else "the same rows"


class Coverage:
    """Segments, each with the name of the state that brought it."""

    def __init__(self) -> None:
        self._by_origin: dict[tuple[str, str, str], dict[Segment, str]] = defaultdict(dict)

    def __iter__(self) -> Iterator[Segment]:
        return (segment for segments in self._by_origin.values() for segment in segments)

    def add(self, segments: Iterable[Segment], holder: str) -> None:
        for segment in segments:
            self._by_origin[_origin(segment)][segment] = holder

    def overlap(self, segments: Iterable[Segment]) -> tuple[Segment, str] | None:
        """Find a segment whose rows are already covered, and the name of the state that has them."""
        for segment in segments:
            for known, holder in self._by_origin.get(_origin(segment), {}).items():
                if known.overlaps(segment):
                    return segment, holder
        return None


def _origin(segment: Segment) -> tuple[str, str, str]:
    return segment.source, segment.fingerprint, segment.columns
