"""`scan` and `evaluate`: one pass over files or frames, in memory that does not grow with them."""

import os
import secrets
import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, TypeAlias

from ..accumulator import Accumulator, make_settings
from ..errors import InputError, SettingsError, UnreadableFileError, option, quoted
from ..metrics.report import Report
from ..sources.columns import length
from ..sources.discovery import sources_of
from ..sources.files import NotDataError
from ..sources.source import Piece, Source
from ..state.coverage import Segment
from ..state.state import State
from ..tally import Shared, Tally
from . import classes
from .roles import Roles, names_of
from .work import Work

Names: TypeAlias = str | Sequence[str] | None
Progress: TypeAlias = Callable[[int, float | None], None]
"""Is told the rows so far, and the share of the input that is done where that is known."""


def scan(
    data: Any,
    *,
    label: Names = "label",
    score: Names = None,
    weight: str | None = None,
    prediction: Names = None,
    time: str | None = None,
    mask: str | None = None,
    where: Any = None,
    strict: bool = False,
    skip_bad_files: bool = False,
    threads: int | None = None,
    filesystem: Any = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Accumulator:
    """Count paths, folders, globs, URLs, frames, Arrow streams or an iterator of batches.

    `label` to `mask` name columns; `score` is "score" unless there is a `prediction`. `where` is a
    condition in SQL or a Polars expression. Further keywords are the settings of an `Accumulator`.
    """
    given = (label, score or (None if prediction else "score"), weight, prediction, time, mask)
    columns = dict(
        zip(("labels", "scores", "weights", "predictions", "time", "mask"), map(names_of, given), strict=True)
    )
    if len(columns["labels"]) > 1:
        settings["multilabel"] = True
    if not columns["labels"] or any(len(set(names)) < len(names) for names in columns.values()):
        raise SettingsError("Name a label column, and no column twice for the same purpose.")
    if (time is None) != (settings.get("every") is None):
        raise SettingsError(f"{option('time')} and {option('every')} only work together.")
    if threads is not None and threads < 1:
        raise SettingsError(f"{option('threads')} is {quoted(threads)}. Give 1 or more.")
    # Faults in the settings are told before any file is opened.
    by = make_settings(
        **settings | ({"multilabel": False, "top_k": None} if settings.get("classes") is None else {})
    ).by
    if where is not None:
        from ..sources.where import Filter

        where = Filter(where)
    job = _Job(Roles(columns, by, where), settings, strict, skip_bad_files, threads or _cores(), progress)
    return Accumulator._of(job.run(sources_of(data, filesystem)), strict)


def evaluate(data: Any, **options: Any) -> Report:
    """Scan and finalize. It takes the options of `scan`."""
    return scan(data, **options).finalize()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Job:
    def __init__(
        self,
        roles: Roles,
        settings: dict[str, Any],
        strict: bool,
        skip: bool,
        threads: int,
        progress: Progress | None,
    ) -> None:
        self._roles, self._settings, self._strict = roles, settings, strict
        self._skip, self._threads, self._progress = skip, threads, progress
        self._bad: dict[Source, UnreadableFileError] = {}
        self._lock = threading.Lock()

    def run(self, sources: list[Source]) -> State:
        while True:
            good = [source for source in sources if source not in self._bad]
            state, counted = self._pass(good)
            if len(self._bad) == len(sources):
                raise InputError(f"No file could be read. {next(iter(self._bad.values()))}")
            # A file that failed midway has left rows behind, and only a pass without it removes them.
            if not (spoilt := [error for source, error in self._bad.items() if source in counted]):
                break
            if not all(source.repeatable for source in good):
                raise spoilt[0]
        state.bad_files = {
            source.name: str(error).removeprefix(source.name).lstrip(", ")
            for source, error in self._bad.items()
        }
        state.coverage = tuple(
            self._coverage((source for source in good if source not in self._bad), counted)
        )
        return state

    def _coverage(self, sources: Iterable[Source], counted: dict[Source, int]) -> Iterable[Segment]:
        where, signature = self._roles.where.text if self._roles.where else "", self._roles.signature()
        for source in sources:
            segments = source.segments()
            if segments is None:
                segments = [Segment("", secrets.token_hex(16), 0, counted.get(source, 0))]
            if counted.get(source):
                yield from (segment._replace(columns=signature, where=where) for segment in segments)

    def _failed(self, source: Source, error: UnreadableFileError) -> None:
        if not (self._skip or isinstance(error, NotDataError)):
            advice = (
                f" To go on without such files, set {option('skip_bad_files')}." if source.repeatable else ""
            )
            raise UnreadableFileError(f"{error}{advice}")
        self._bad.setdefault(source, error)

    def _pass(self, sources: list[Source]) -> tuple[State, dict[Source, int]]:
        roles, settings = self._roles, self._settings
        work = Work(sources, roles.wanted(), self._failed)
        own: Iterable[Piece] = map(roles.passing, work.pieces())
        if classes.undecided(settings, roles):
            first = next((piece for piece in own if length(next(iter(piece.columns.values())))), None)
            sample: Iterable[Piece] = [] if first is None else [first]
            own = chain(sample, own)
            if not roles.columns["scores"] and all(source.repeatable for source in sources):
                sample = map(roles.passing, Work(sources, roles.wanted(), self._failed).pieces())
            settings = settings | {"classes": classes.discover(settings, roles, sample)}
        state = State.empty(make_settings(**settings))
        counted: dict[Source, int] = {}
        shared, total = Shared(), sum(source.size for source in sources)
        rows = done = 0.0

        def count(pieces: Iterable[Piece]) -> None:
            nonlocal rows, done
            tally = Tally(state, shared)
            for piece in pieces:
                added = roles.count(piece, tally, self._strict)
                with self._lock:
                    counted[piece.source] = counted.get(piece.source, 0) + added
                    rows, done = rows + added, done + piece.size
                    if self._progress:
                        self._progress(int(rows), min(done / total, 1) if total else None)
            if not work.stopped:
                tally.flush()

        threads = self._threads if all(source.shareable for source in sources) else 1
        work.run(lambda: count(own), lambda: count(map(roles.passing, work.pieces())), threads)
        return state, counted
