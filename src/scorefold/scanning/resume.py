"""Checkpoints, and telling which rows of some files a saved state has yet to count."""

import posixpath
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..errors import InputError, MergeError, SettingsError, StateError, option
from ..sources.files import File
from ..sources.source import Source
from ..state import file
from ..state.coverage import UNFINISHED, Segment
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
        self._strays = set(self.state.bad_files if self.state else ())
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

    def remaining(self, sources: list[Source], allow_removed: bool) -> list[Source]:
        known: dict[str, list[Segment]] = defaultdict(list)
        for segment in self.state.coverage if self.state else ():
            known[segment.source].append(segment)
        left: list[Source] = []
        new: list[File] = []
        for source in sources:
            if not isinstance(source, File):
                raise InputError(f"{option('resume')} is for plain files, which {source.name} is not.")
            if not (segments := known.pop(source.identity, [])):
                new += [source] * (source.name not in self._strays)
            elif source.differs_from(segments):
                raise InputError(
                    f"{source.name} has changed since {self._location.name} counted it. {_RESTART}"
                )
            if not segments or sum(segment.end - segment.start for segment in segments) < segments[0].length:
                left.append(source.without(segments))
        if known:
            self._check_removed(known, new, allow_removed)
        return left

    def _check_removed(self, removed: dict[str, list[Segment]], new: list[File], allowed: bool) -> None:
        if not allowed:
            raise InputError(
                f"Of the files that {self._location.name} has counted, {len(removed):,} are gone: "
                f"{min(removed)}"
                f"{', ...' * (len(removed) > 1)}. To keep the counts of dropped partitions, set "
                f"{option('allow_removed')}. Or else {_RESTART.lower()}"
            )
        folders = {posixpath.dirname(name): name for name in removed}
        above = {folder: name for name in removed for folder in _folders(name)}
        fingerprints = {segments[0].fingerprint: name for name, segments in removed.items()}
        for source in new:
            # Compaction writes beside, above or below the files that it replaces. A move keeps their bytes.
            old = (
                above.get(posixpath.dirname(source.identity))
                or next(filter(None, map(folders.get, _folders(source.identity))), None)
                or fingerprints.get(source.fingerprint())
            )
            if old:
                raise InputError(
                    f"{source.name} is new and {old} is gone, so it may hold the same rows, "
                    f"compacted or moved. {_RESTART}"
                )

    def run(self, portions: Portions, count: Callable[[list[Source]], State | None], seconds: float) -> None:
        """Count in rounds, and save after each. Rounds grow until they take about `seconds`."""
        done, step = 0, min(_FIRST_BYTES, int(_FIRST_BYTES * seconds) + 1)
        while done < portions.size:
            begun = time.monotonic()
            counted = count(portions.between(done, done := done + step))
            middle = time.monotonic()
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


def _folders(path: str) -> Iterator[str]:
    while (folder := posixpath.dirname(path)) != path:
        yield (path := folder)
