"""`scan` and `evaluate`: passes over files or frames, in memory that does not grow with them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeAlias

from ..accumulator import Accumulator, make_settings, part_name
from ..errors import InputError, SettingsError, option, quoted
from ..metrics.reading import Readings
from ..metrics.report import Report
from ..sources.discovery import sources_of
from ..state import tags as tagging
from ..state.coverage import Segment
from ..state.state import State
from ..state.storage import Location, PathLike
from . import classes, engines, runner
from .job import Job
from .portions import Portions, Shard
from .roles import Roles, names_of
from .runner import Runner
from .work import cores

Names: TypeAlias = str | Sequence[str] | None
_ROLES = {
    "labels": "label",
    "scores": "score",
    "weights": "weight",
    "predictions": "prediction",
    "time": "time",
    "mask": "mask",
    "ids": "id",
}


@dataclass(frozen=True)
class Options:
    """How a scan runs. Unlike settings, these need not match for states to merge."""

    label: Names = "label"
    score: Names = None
    """It is "score" unless there is a `prediction`."""
    weight: str | None = None
    prediction: Names = None
    time: str | None = None
    mask: str | None = None
    id: str | None = None
    where: Any = None
    """A condition in SQL, or a Polars expression."""
    strict: bool = False
    skip_bad_files: bool = False
    threads: int | None = None
    filesystem: Any = None
    progress: runner.Report | None = None
    part: Any = None
    tags: Mapping[str, Any] | None = None
    shard: str | tuple[int, int] | None = None
    resume: PathLike | None = None
    allow_removed: bool = False
    checkpoint_seconds: float = 10
    engine: Any = None
    address: str | None = None
    exact: bool = False
    max_error: float | None = None
    memory_limit: int | str = "1GB"

    @property
    def twice(self) -> bool:
        return self.exact or self.max_error is not None


def scan(data: Any, **options: Any) -> Accumulator:
    """Count paths, folders, globs, URLs, frames, Arrow streams or an iterator of batches.

    The keywords are the fields of `Options` and of `Settings`.
    """
    if options.get("exact") or options.get("max_error") is not None:
        raise SettingsError("A state cannot hold exact areas. For exact= and max_error=, use sf.evaluate.")
    return run(data, options)[0]


def evaluate(data: Any, **options: Any) -> Report:
    """Scan and finalize. With `exact` or `max_error`, read the input again to narrow the bounds."""
    return run(data, options)[1]


def run(data: Any, given: Mapping[str, Any], save: PathLike | None = None) -> tuple[Accumulator, Report]:
    options, job = checked(given)
    shard, part = None if options.shard is None else Shard.parse(options.shard), part_name(options.part)
    aim = None
    if options.twice:
        from . import second_pass

        aim = second_pass.Aim.of(0 if options.exact else options.max_error, options.memory_limit)
    twice = f"A scan with {option('exact')} or {option('max_error')}" if aim else ""
    with opened(data, options, job, twice) as (everything, job):
        own, stamps = everything, job.roles.stamps() | {"tags": tagging.as_text(job.tags), "part": part}
        if shard:
            stamps["shard"] = shard.name(
                everything.sources, *job.roles.stamps().values(), "skip" * job.skip_bad_files
            )
            portions = Portions(everything.sources, job.skip_bad_files)
            own = everything.on(portions.share(shard.number - 1, shard.out_of))
        job, state = _count(job, options, everything, own, stamps)
        accumulator = Accumulator._of(state, options.strict)
        if save:  # Before a second pass, whose failure then loses nothing.
            accumulator.save(save)
        settled = second_pass.settle(state, job, own, aim) if aim else None
        return accumulator, Report(Readings(state.copy(), settled))


def checked(given: Mapping[str, Any]) -> tuple[Options, Job]:
    """Tell faults in the options and settings before any file is opened."""
    known = [field.name for field in fields(Options)]
    options = Options(**{name: value for name, value in given.items() if name in known})
    settings = {name: value for name, value in given.items() if name not in known}
    named = replace(options, score=options.score or (None if options.prediction else "score"))
    columns = {role: names_of(getattr(named, name)) for role, name in _ROLES.items()}
    if len(columns["labels"]) > 1:
        settings["multilabel"] = True
    if not columns["labels"] or any(len(set(names)) < len(names) for names in columns.values()):
        raise SettingsError("Name a label column, and no column twice for the same purpose.")
    if (options.time is None) != (settings.get("every") is None):
        raise SettingsError(f"{option('time')} and {option('every')} only work together.")
    if options.threads is not None and options.threads < 1:
        raise SettingsError(f"{option('threads')} is {quoted(options.threads)}. Give 1 or more.")
    if options.resume == "":
        raise SettingsError(f"{option('resume')} is empty. Give the name of a state file.")
    if options.allow_removed and not options.resume:
        raise SettingsError(f"{option('allow_removed')} needs {option('resume')}.")
    without_classes = {"multilabel": False, "top_k": None} if settings.get("classes") is None else {}
    valid, where = make_settings(known, **settings | without_classes), None
    if options.where is not None:
        from ..sources.where import Filter

        where = Filter(options.where)
    roles, tags = Roles(columns, valid.by, where), tagging.checked(options.tags, valid)
    return options, Job(
        roles, settings, tags, options.strict, options.skip_bad_files, 1, classes.undecided(settings, roles)
    )


@contextmanager
def opened(data: Any, options: Options, job: Job, twice: str) -> Iterator[tuple[Runner, Job]]:
    """`twice` names what will read the input again, if anything."""
    frame = data if engines.name_of_frame(data) else None
    sources = sources_of(data, options.filesystem) if frame is None else []
    for source in sources if options.engine or options.address else ():
        if not source.identity:
            raise InputError(
                f"{option('engine')} spreads files over a cluster, and {source.name} is none. "
                "Give paths, or a frame of the engine's own."
            )
    with engines.connected(frame, options.engine, options.address) as engine:
        _check_input(everything := Runner(sources, frame, engine, options.progress), options, twice)
        yield everything, replace(job, threads=options.threads or (1 if engine else cores()))


def _check_input(everything: Runner, options: Options, twice: str) -> None:
    files = everything.frame is None and all(source.identity for source in everything.sources)
    for name in ("shard", "resume"):
        if getattr(options, name) and not files:
            raise InputError(f"{option(name)} is for files, and not for frames or standard input.")
    for source in everything.sources if twice else ():
        if not source.repeatable:
            raise InputError(
                f"{twice} reads the rows twice, but {source.name} can be read only once. "
                "Write it to a file first."
            )


def check_any_read(state: State, everything: Runner) -> None:
    if state.bad_files and len(state.bad_files) == len(everything.sources):
        raise InputError("No file could be read. {}: {}".format(*next(iter(state.bad_files.items()))))


def _count(
    job: Job, options: Options, everything: Runner, own: Runner, stamps: dict[str, Any]
) -> tuple[Job, State]:
    stamp, checkpoint = partial(Segment._replace, **stamps), None
    if options.resume:
        from .resume import Checkpoint

        checkpoint = Checkpoint(Location.of(options.resume), stamp)
        job = checkpoint.continued(job)
        left = own.on(checkpoint.remaining(own.sources, options.allow_removed, options.twice))
    if options.resume or options.shard:
        job = everything.decided(job)
    if checkpoint:
        progress, portions = left.progress(), Portions(left.sources, job.skip_bad_files)
        checkpoint.run(portions, lambda some: left.on(some).count(job, progress), options.checkpoint_seconds)
        state = checkpoint.state
    else:
        state = own.count(job, own.progress())
    if not state:  # No row has told the classes. This pass finds none either, but lists the bad files.
        job = job.decided(classes.Survey())
        state = (job.count(own.sources) if own.frame is None and not checkpoint else None) or job.empty()
    check_any_read(state, everything)
    # A part or shard without rows has still been done.
    marker = [Segment("", "", 0, 0)] * bool((stamps["part"] or options.shard) and not state.coverage)
    state = replace(state, coverage=tuple(map(stamp, [*state.coverage, *marker])))
    if checkpoint:
        checkpoint.save(state)
    return job.with_classes(state.settings.classes), state
