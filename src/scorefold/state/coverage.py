"""Which rows a state has counted, so that a merge can tell when it would count them again, or miss some."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..errors import listed, printable, quoted

UNFINISHED = "unfinished"
"""The fingerprint of the empty segment that marks a checkpoint."""


class Segment(NamedTuple):
    """A run of rows from one file or stream, or from one accumulator's updates."""

    source: str
    """A file's location without credentials, or nothing for rows that were handed over directly."""
    fingerprint: str
    """A random id for a run of updates, or a file's digest, after that of a text's first lines and a dot."""
    start: int
    end: int
    columns: str = ""
    where: str = ""
    selection: str = ""
    """As JSON: what `select` kept of each slice column, and the span of time."""
    tags: str = ""
    part: str = ""
    shard: str = ""
    """Such as "3/16", and then a digest of the job that was split."""
    unfiltered: bool = False
    """Whether `where` is known to have passed all these rows."""
    length: int = 0
    """The rows of the whole file. This and the fields after it serve to resume a scan."""
    modified: int = 0
    """When the file was written, or the updates began."""
    other_columns: str = ""
    run: int = 0
    """How often the scan had been resumed."""

    def includes_filter_of(self, other: "Segment") -> bool:
        return self.unfiltered or self.where in ("", other.where)

    def overlaps(self, other: "Segment") -> bool:
        """Tell for certain. Two different filters may well have split the rows between them."""
        return (
            max(self.start, other.start) < min(self.end, other.end)
            and (self.includes_filter_of(other) or other.includes_filter_of(self))
            and not _selected_apart(self, other)
        )

    def repeats_part(self, other: "Segment") -> bool:
        """Tell if two segments with one part name are the same job's, and not two of its shards."""
        mine, theirs = self.shard.partition("/"), other.shard.partition("/")
        return not (mine[0] != theirs[0] and mine[2] == theirs[2]) and not _selected_apart(self, other)

    def selected(self, values: dict[str, list[Any]], span: tuple[float, float]) -> "Segment":
        known, (since, until) = _selection(self)
        for name, kept in values.items():
            known[name] = [value for value in kept if value in known.get(name, kept)]
        return self._replace(selection=json.dumps([known, [max(since, span[0]), min(until, span[1])]]))


def _selection(segment: Segment) -> Any:
    return json.loads(segment.selection or "[{}, [-Infinity, Infinity]]")


def _selected_apart(one: Segment, other: Segment) -> bool:
    if not (one.selection and other.selection):
        return False
    (mine, my_span), (theirs, their_span) = _selection(one), _selection(other)
    return max(my_span[0], their_span[0]) >= min(my_span[1], their_span[1]) or any(
        set(values).isdisjoint(theirs[name]) for name, values in mine.items() if name in theirs
    )


def _origin(segment: Segment) -> tuple[str, ...]:
    """A text file that has been appended to is still the same one."""
    return segment.source, segment.fingerprint.partition(".")[0], segment.columns


def _name(segment: Segment) -> tuple[str, ...]:
    return segment.part, segment.tags, segment.shard, segment.selection


class Coverage:
    """Segments, each with the name of the state that brought it."""

    def __init__(self) -> None:
        self._by_origin: dict[Any, dict[Segment, str]] = defaultdict(dict)
        self._by_part: dict[Any, dict[Any, tuple[Segment, str]]] = defaultdict(dict)

    def __iter__(self) -> Iterator[Segment]:
        return (segment for segments in self._by_origin.values() for segment in segments)

    def add(self, segments: Iterable[Segment], holder: str) -> None:
        for segment in segments:
            self._by_origin[_origin(segment)][segment] = holder
            if segment.part:
                self._by_part[segment.part, segment.tags][_name(segment)] = segment, holder

    def overlap(self, segments: Iterable[Segment]) -> tuple[str, str] | None:
        """Describe rows that are already covered, and name the state that has them."""
        for segment in segments:
            for known, holder in self._by_part.get((segment.part, segment.tags), {}).values():
                if known.repeats_part(segment):
                    return f"the part {quoted(segment.part)}", holder
            for known, holder in self._by_origin.get(_origin(segment), {}).items() if segment.end else ():
                if known.overlaps(segment):
                    return f"the rows of {segment.source}" if segment.source else "the same rows", holder
        return None


def by_source(segments: Iterable[Segment]) -> dict[str, list[Segment]]:
    found: dict[str, list[Segment]] = {}
    for segment in segments:
        found.setdefault(segment.source, []).append(segment)
    return found


def joined(segments: Iterable[Segment]) -> tuple[Segment, ...]:
    """Make one segment of those that follow each other."""
    out: list[Segment] = []
    for segment in sorted(set(segments)):
        if out and segment == out[-1]._replace(start=out[-1].end, end=segment.end):
            segment = segment._replace(start=out.pop().start)
        out.append(segment)
    return tuple(out)


def redundant(states: Sequence[Sequence[Segment]]) -> set[int]:
    """Choose states that the others wholly cover, if possible so that the rest do not overlap.

    Of two with the same rows, the one that was counted from older input goes.
    """
    sizes = [sum(segment.end - segment.start for segment in segments) for segments in states]
    times = [max((segment.modified for segment in segments), default=0) for segments in states]
    for sign in (1, -1):
        order = sorted(range(len(states)), key=lambda number: (sign * sizes[number], times[number], -number))
        dropped, rest = _dropped_in_turn(states, order), Coverage()
        for segments in (own for number, own in enumerate(states) if number not in dropped):
            if rest.overlap(segments):
                break
            rest.add(segments, "")
        else:
            break
    return dropped


def names_kept(dropped: Iterable[Segment], kept: Iterable[Segment]) -> set[Segment]:
    """Mark the parts and shards of dropped states as done, but for shards of a job that is all gone."""
    jobs = {segment.shard.partition("/")[2] for segment in kept}
    return {
        Segment("", "", 0, 0, tags=own.tags, part=own.part, shard=shard)
        for own in dropped
        if (shard := own.shard * (own.shard.partition("/")[2] in jobs)) or own.part
    }


def _dropped_in_turn(states: Sequence[Sequence[Segment]], order: list[int]) -> set[int]:
    by_origin: dict[Any, list[tuple[int, Segment]]] = defaultdict(list)
    by_name: dict[Any, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for number, segments in enumerate(states):
        for segment in segments:
            by_origin[_origin(segment)].append((number, segment))
            by_name[_name(segment)][number] += segment.end - segment.start
    dropped: set[int] = set()

    def covered(number: int, segment: Segment) -> bool:
        rows = by_name[_name(segment)]
        if segment.part or (segment.shard and not rows[number]):
            if any(size >= rows[number] for other, size in rows.items() if other not in dropped):
                return True
            if not rows[number]:
                return False  # Nothing but this state tells that the part was done.
        reached = segment.start
        for start, end in sorted(
            (known.start, known.end)
            for other, known in by_origin[_origin(segment)]
            if other not in dropped
            and known.tags == segment.tags
            and known.includes_filter_of(segment)
            and known.selection in ("", segment.selection)
        ):
            reached = max(reached, end) if start <= reached else reached
        return reached >= segment.end

    for number in order:
        dropped.add(number)
        if not states[number] or not all(covered(number, segment) for segment in states[number]):
            dropped.remove(number)
    return dropped


def gaps(segments: Iterable[Segment], expect: Sequence[str] = ()) -> Iterator[str]:
    """Describe what is known to be missing: shards, the rest of a scan, and expected parts."""
    parts: dict[str, set[str]] = defaultdict(set)
    shards: dict[str, set[int]] = defaultdict(set)
    for segment in segments:
        if segment.part:
            parts[segment.tags].add(segment.part)
        if segment.shard:
            number, _, job = segment.shard.partition("/")
            shards[job].add(int(number))
        if segment.fingerprint == UNFINISHED:
            yield f"the rest of the scan that was interrupted at {segment.source}"
    for job, present in shards.items():
        count, _, digest = job.partition(" ")
        if absent := [f"{number}/{count}" for number in range(1, int(count) + 1) if number not in present]:
            names = ", ".join(absent[:40]) + f" and {len(absent) - 40:,} more" * (len(absent) > 40)
            yield f"shard {names}" + f" of the job {digest} (jobs differ in files or options)" * (
                len(shards) > 1
            )
    # Where tags such as models share the names of parts, each must have them all.
    every = set().union(*parts.values())
    for tags, own in (parts if sum(map(len, parts.values())) > len(every) else {"": every}).items():
        if absent := [name for name in expect if name not in own]:
            yield f"the part {listed(absent, 40)}{_tagged(tags)}"


def _tagged(tags: str) -> str:
    return f" with the tags {printable(tags)}" if tags else ""
