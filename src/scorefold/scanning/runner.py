"""Where the passes of a scan run: on this machine's threads, or on an engine."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from ..sources.source import Source
from ..state.state import State
from . import classes
from .engines import Engine
from .job import Job, Progress, added
from .portions import Portions

Report: TypeAlias = Callable[[int, float | None], None]
"""Is told the rows so far, and the share of the input that is done where that is known."""
_TASK_BYTES = 1 << 28


@dataclass(frozen=True)
class Runner:
    sources: list[Source]
    frame: Any = None
    """An engine's own frame, in place of sources."""
    engine: Engine | None = None
    report: Report | None = None

    def on(self, sources: list[Source]) -> "Runner":
        return replace(self, sources=sources)

    def progress(self) -> Progress | None:
        """Follow one pass from its start."""
        report, total, rows, done = self.report, sum(source.extent for source in self.sources), 0, 0.0
        if not report:
            return None

        def advance(more_rows: int, more_bytes: float) -> None:
            nonlocal rows, done
            rows, done = rows + more_rows, done + more_bytes
            report(rows, min(done / total, 1) if total else None)

        return advance

    def decided(self, job: Job) -> Job:
        """Find the classes before the work is split, so that all parts agree on them."""
        if not job.undecided:
            return job
        if self.frame is None and (job.roles.scored or not self.engine):
            return job.decided(job.survey(self.sources))
        return job.decided(next(self.spread(job, job.survey, classes.Survey.joined)))

    def count(self, job: Job, progress: Progress | None) -> State | None:
        if not self.engine:
            return job.count(self.sources, progress)
        # A single score column tells every partition the same, which spares computing a frame twice.
        job = job if self.frame is not None and len(job.roles.columns["scores"]) == 1 else self.decided(job)
        state = next(self.spread(job, job.count, added))
        if progress and state:
            progress(state.rows_seen, sum(source.extent for source in self.sources))
        return state

    def spread(
        self,
        job: Job,
        task: Callable[[list[Source]], Any],
        combine: Callable[[Iterable[Any]], Any] | None = None,
    ) -> Iterator[Any]:
        """Run a task on each part of the input. Yield each result, or else their combination."""
        assert self.engine
        if self.frame is not None:
            return self.engine.on_frame(self.frame, job.roles.wanted().names, task, combine)
        portions = Portions(self.sources, job.skip_bad_files)
        count = max(self.engine.slots(), portions.size // _TASK_BYTES, 1)
        return self.engine.on_files([portions.share(number, count) for number in range(count)], task, combine)
