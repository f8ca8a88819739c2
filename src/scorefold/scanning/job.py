"""What a scan does with some sources, in this process or on a worker."""

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from time import time_ns
from typing import Any, TypeAlias

from ..accumulator import make_settings
from ..errors import InputError, MergeError, UnreadableFileError, option
from ..sources.columns import length
from ..sources.files import NotDataError
from ..sources.source import Piece, Source
from ..state.coverage import Segment, joined
from ..state.state import State
from ..state.tags import Tags
from ..tally import Counter, Shared, Tally
from . import classes
from .roles import Roles
from .work import Work

Progress: TypeAlias = Callable[[int, float], None]
"""Is told the rows and the bytes of each piece that is done."""
Together: TypeAlias = Callable[[list[State], list[Tally]], Counter]
"""Makes one counter of several states and one thread's tallies of them."""


@dataclass(frozen=True)
class Job:
    roles: Roles
    settings: dict[str, Any]
    tags: Tags
    strict: bool
    skip_bad_files: bool
    threads: int
    undecided: bool
    """Whether the data is still to tell the classes."""

    def with_classes(self, found: Any) -> "Job":
        return replace(self, settings=self.settings | {"classes": found}, undecided=False)

    def decided(self, survey: classes.Survey) -> "Job":
        return self.with_classes(classes.decide(self.settings, self.roles, survey))

    def empty(self) -> State:
        return replace(State.empty(make_settings(**self.settings)), tags=self.tags)

    def survey(self, sources: list[Source]) -> classes.Survey:
        """Scores show their classes in the first rows. Predictions alone have to be read through."""
        pieces = self._filled(_Pass(self, sources, {}).pieces())
        return classes.survey(self.settings, self.roles, islice(pieces, 1 if self.roles.scored else None))

    def count(self, sources: list[Source], progress: Progress | None = None) -> State | None:
        """Return None if there is no row to tell the classes."""
        return next(iter(self.count_apart(sources, progress, 1, lambda _, tallies: tallies[0])), None)

    def count_apart(
        self,
        sources: list[Source],
        progress: Progress | None,
        copies: int,
        together: Together,
    ) -> list[State]:
        """Count into several states in one pass."""
        bad: dict[Source, UnreadableFileError] = {}
        while True:
            good = [source for source in sources if source not in bad]
            reading, job = _Pass(self, good, bad), self
            own: Iterable[Piece] = reading.pieces()
            if self.undecided:
                if not (first := list(islice(self._filled(own), 1))):
                    return []
                again = not self.roles.scored and all(source.repeatable for source in good)
                found = self.survey(good) if again else classes.survey(self.settings, self.roles, first)
                job, own = self.decided(found), chain(first, own)
            states = [job.empty() for _ in range(copies)]
            make = partial(_counter, together, states, [Shared() for _ in states])
            counted = reading.feed(own, make, progress)
            # A file that failed midway has left rows behind, and only a pass without it removes them.
            if not (spoilt := [error for source, error in bad.items() if source in counted]):
                break
            if not all(source.repeatable for source in good):
                raise spoilt[0]
        reasons = {
            source.name: str(why).removeprefix(source.name).lstrip(", ") for source, why in bad.items()
        }
        coverage = joined(self._coverage(counted))
        return [replace(state, bad_files=reasons, coverage=coverage) for state in states]

    def count_again(
        self, sources: list[Source], tally: Callable[[], Counter], progress: Progress | None
    ) -> int:
        """Feed sources that a first pass has read to other tallies. Return the number of rows."""
        reading = _Pass(self, sources, {})
        return sum(reading.feed(reading.pieces(), tally, progress).values())

    @staticmethod
    def _filled(pieces: Iterable[Piece]) -> Iterator[Piece]:
        return (piece for piece in pieces if length(next(iter(piece.columns.values()))))

    def _coverage(self, counted: dict[Source, int]) -> Iterator[Segment]:
        for source, rows in counted.items():
            segments = source.segments()
            if segments is None:
                segments = [_direct(rows)]
            elif segments and segments[0].length and rows == sum(own.end - own.start for own in segments):
                segments = [segment._replace(unfiltered=bool(self.roles.where)) for segment in segments]
            yield from segments if rows else ()


class _Pass:
    """One reading of the sources, which enters those that it skips into `bad`."""

    def __init__(self, job: Job, sources: list[Source], bad: dict[Source, UnreadableFileError]) -> None:
        self._job, self._bad, self._lock = job, bad, threading.Lock()
        self._threads = job.threads if all(source.shareable for source in sources) else 1
        self._work = Work(sources, job.roles.wanted(), self._failed)

    def pieces(self) -> Iterator[Piece]:
        return map(self._job.roles.passing, self._work.pieces())

    def feed(
        self, own: Iterable[Piece], make_tally: Callable[[], Counter], progress: Progress | None
    ) -> dict[Source, int]:
        """Count `own` on this thread, and further pieces on others. Return each source's rows."""
        counted: dict[Source, int] = {}

        def count(pieces: Iterable[Piece]) -> None:
            tally = make_tally()
            for piece in pieces:
                added = self._job.roles.count(piece, tally, self._job.strict)
                with self._lock:
                    counted[piece.source] = counted.get(piece.source, 0) + added
                    if progress:
                        progress(added, piece.size)
            if not self._work.stopped:
                tally.flush()

        self._work.run(lambda: count(own), lambda: count(self.pieces()), self._threads)
        return counted

    def _failed(self, source: Source, error: UnreadableFileError) -> None:
        if not (self._job.skip_bad_files or isinstance(error, NotDataError)):
            advice = f" To go on without such files, set {option('skip_bad_files')}." * source.repeatable
            raise UnreadableFileError(f"{error}{advice}")
        self._bad.setdefault(source, error)


def _counter(together: Together, states: list[State], shared: list[Shared]) -> Counter:
    return together(states, list(map(Tally, states, shared)))


def _direct(rows: int) -> Segment:
    """Cover rows that cannot be known again."""
    return Segment("", secrets.token_hex(16), 0, rows, modified=time_ns())


def added(states: Iterable[State | None]) -> State | None:
    """Add the states of one job's parts, which are known not to overlap."""
    total: State | None = None
    segments: list[Segment] = []
    for state in filter(None, states):
        segments += state.coverage
        try:
            total = total.plus(state) if total else state
        except MergeError as error:
            raise InputError(f"Two parts of the input do not go together: {error}") from None
    # Rows without a file need but one id between them.
    direct = sum(segment.end for segment in segments if not segment.source)
    segments = [segment for segment in segments if segment.source]
    segments += [_direct(direct)] if direct else []
    return total and replace(total, coverage=joined(segments))
