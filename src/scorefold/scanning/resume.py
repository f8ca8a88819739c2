"""Checkpoints, and telling which rows of some files a saved state has yet to count."""

import posixpath
import re
import time
from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter

from ..errors import InputError, MergeError, SettingsError, StateError, option
from ..sources.files import File
from ..sources.source import Source
from ..state import file
from ..state.coverage import UNFINISHED, Segment, by_source
from ..state.state import State
from ..state.storage import Location
from .job import Job, added
from .portions import Portions

_FIRST_BYTES = 1 << 26
_RESTART = "Delete the state to count everything again."
_STAMPS = {
    "columns": "label, score or mask columns",
    "other_columns": "weight, prediction, time or id columns",
    "where": "filter",
    "selection": "selection",
    "tags": "tags",
    "part": "part name",
    "shard": "shard, or the files that were sharded",
}


class Checkpoint:
    def __init__(self, location: Location, stamp: Callable[[Segment], Segment]) -> None:
        """`stamp` enters this run's options into a segment."""
        file.check_target(location)
        self._location, self._stamp, self.state = location, stamp, file.load_if_saved(location)
        segments = self.state.coverage if self.state else ()
        self._unfinished = any(segment.fingerprint == UNFINISHED for segment in segments)
        self._run = 1 + max((segment.run for segment in segments), default=-1)
        if self.state:
            kept = tuple(segment for segment in self.state.coverage if segment.end)
            # Files that were skipped get another try.
            self.state = replace(self.state, coverage=kept, bad_files={}) if self.state.rows_seen else None

    def continued(self, job: Job) -> Job:
        """Refuse a job that is not the one that was saved."""
        if not self.state:
            return job
        job, name = (
            job.with_classes(self.state.settings.classes) if job.undecided else job,
            self._location.name,
        )
        for segment in self.state.coverage:
            if not segment.length:
                raise StateError(f"{name} has rows that are not from files, and cannot be resumed.")
            stamped = self._stamp(segment._replace(selection=""))
            for field, what in _STAMPS.items():
                if getattr(segment, field) != getattr(stamped, field):
                    raise SettingsError(
                        f"{name} differs from this run in its {what}. Give the same, or choose another state."
                    )
        try:
            self.state.settings.joined(job.empty().settings)
        except MergeError as error:
            raise SettingsError(f"This run cannot resume {name}: {error}") from None
        return job

    def remaining(self, sources: list[Source], allow_removed: bool, exact: bool) -> list[Source]:
        known = by_source(self.state.coverage if self.state else ())
        left: list[Source] = []
        runs: dict[File, int] = {}
        for source in sources:
            if not isinstance(source, File):
                raise InputError(f"{option('resume')} is for plain files, which {source.name} is not.")
            segments = known.pop(source.identity, [])
            if source.differs_from(segments):
                raise InputError(
                    f"{source.name} has changed since {self._location.name} counted it. {_RESTART}"
                )
            runs[source] = min((segment.run for segment in segments), default=self._run)
            left += [] if segments and _complete(segments) else [source.without(segments)]
        if known and (exact or not allow_removed):
            remedy = (
                "Exact areas need all rows."
                if exact
                else f"To keep the counts of dropped partitions, set {option('allow_removed')}."
            )
            raise InputError(
                f"Of the files that {self._location.name} has counted, {len(known):,} are gone from "
                f"the input: {min(known)}{', ...' * (len(known) > 1)}. {remedy} Or else {_RESTART.lower()}"
            )
        if known:
            self._check_dropped(known, runs)
        return left

    def _check_dropped(self, removed: dict[str, list[Segment]], runs: dict[File, int]) -> None:
        """A file that came after a removed one may hold its rows, unless it is in a partition of its own."""
        folders: dict[str, tuple[int, str]] = {}
        for name, segments in removed.items():
            if self._unfinished and not segments[0].shard and not _complete(segments):
                raise InputError(f"{name} is gone, and only some of its rows were counted. {_RESTART}")
            first = segments[0].run, name
            folders[posixpath.dirname(name)] = min(folders.get(posixpath.dirname(name), first), first)
        layouts = {
            _layout(folder): first for folder, first in sorted(folders.items(), key=itemgetter(1))[::-1]
        }
        fingerprints = {segments[0].fingerprint: name for name, segments in removed.items()}
        earliest = min(folders.values())[0]
        for source, run in runs.items():
            if run <= earliest:
                continue
            folder = posixpath.dirname(source.identity)
            near = [first for layout, first in layouts.items() if layout != _layout(folder)]
            near += [folders[folder]] if folder in folders else []
            old = next((name for before, name in near if before < run), None) or fingerprints.get(
                source.fingerprint()
            )
            if old and source.may_have_rows():
                raise InputError(
                    f"{source.name} came after {old}, which is gone, so it may hold the same rows, "
                    f"compacted or moved. {_RESTART}"
                )

    def run(self, portions: Portions, count: Callable[[list[Source]], State | None], seconds: float) -> None:
        """Count in rounds, and save after each. Rounds grow until they take about `seconds`."""
        done, step = 0, min(_FIRST_BYTES, int(_FIRST_BYTES * seconds) + 1)
        while done < portions.size:
            begun = time.monotonic()
            counted = count(portions.between(done, done := done + step))
            middle = time.monotonic()
            if counted:
                counted.coverage = tuple(segment._replace(run=self._run) for segment in counted.coverage)
            self.state = added([self.state, counted])
            if self.state and counted and counted.rows_seen and done < portions.size:
                marker = Segment(self._location.name, UNFINISHED, 0, 0)
                self.save(
                    replace(self.state, coverage=tuple(map(self._stamp, (*self.state.coverage, marker))))
                )
            # Saving a large state takes long, and is kept to a tenth of the time.
            aim = max(seconds, 10 * (time.monotonic() - middle)) if seconds else 0
            step = max(int(step * min(aim / max(middle - begun, 1e-3), 4)), _FIRST_BYTES >> 16)

    def save(self, state: State) -> None:
        file.save(state, self._location)


def _complete(segments: list[Segment]) -> bool:
    return sum(segment.end - segment.start for segment in segments) >= segments[0].length


def _layout(folder: str) -> str:
    """Return what sibling partitions have in common: their path without values and numbers."""
    return re.sub(r"=[^/]*|\d+", "=", folder)
