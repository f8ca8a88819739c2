"""Reading the input again for exact areas, and making sure that it is still the same input."""

import re
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

from ..counting.bins import Array
from ..errors import ChangedError, SettingsError, option, quoted
from ..exact.collect import Sink, tallies
from ..exact.doubts import Doubts
from ..exact.guide import Guide, plan
from ..exact.order import settled_terms
from ..exact.spool import Spool
from ..sources.files import File
from ..sources.source import Source
from ..state.coverage import Segment, by_source
from ..state.layout import Dimensions
from ..state.state import State
from .job import Job, Progress
from .runner import Runner
from .work import cores

_BASE_BYTES = 400_000_000
"""What the libraries and the readers take."""
_BYTES_A_BIN = 200


class Aim(NamedTuple):
    max_error: float
    memory_limit: int

    @classmethod
    def of(cls, max_error: Any, memory_limit: Any) -> "Aim":
        if not (isinstance(max_error, Real) and 0 <= float(max_error) <= 1):
            raise SettingsError(f"{option('max_error')} is {quoted(max_error)}. Give a number such as 1e-7.")
        match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d\d?)?)\s*([kmgt]?)(i?)b?\s*", str(memory_limit).lower())
        size = (
            float(match[1]) * (1024 if match[3] else 1000) ** "_kmgt".index(match[2] or "_") if match else 0
        )
        if size < 10_000:
            raise SettingsError(
                f"{option('memory_limit')} is {quoted(memory_limit)}. Give a size such as 500MB or 4GB."
            )
        return cls(float(max_error), int(size))


@dataclass(frozen=True)
class _Task:
    job: Job
    outline: State
    guide: Guide
    files: dict[str, list[Segment]]

    def into(self, sink: Sink, sources: list[Source], progress: Progress | None = None) -> int:
        rows = self.job.count_again(sources, tallies(self.outline, self.guide, sink), progress)
        for source in sources:
            if isinstance(source, File) and source.differs_from(self.files.get(source.identity, [])):
                raise ChangedError(source.name)
        return rows

    def __call__(self, sources: list[Source]) -> tuple[int, list[tuple[int, Array]]]:
        chunks: list[tuple[int, Array]] = []
        return self.into(lambda *chunk: chunks.append(chunk), sources), chunks


def settle(state: State, job: Job, runner: Runner, aim: Aim) -> dict[Dimensions, dict[str, Array]]:
    """Return the areas of every histogram, with no two bounds further apart than the aim allows."""
    doubts = Doubts(state, aim.max_error)
    if not doubts.count:
        return {}
    threads = cores() if runner.engine else job.threads
    room = max(aim.memory_limit - _BASE_BYTES - _BYTES_A_BIN * doubts.all_bins, aim.memory_limit // 5)
    guide, buckets = plan(state, doubts, room // 8 // threads)
    runner = runner.on([source for source in runner.sources if source.name not in state.bad_files])
    task = _Task(replace(job, skip_bad_files=False), state.outline(), guide, by_source(state.coverage))
    with Spool(room // 2) as spool:
        if runner.engine:
            rows = 0
            for more, chunks in runner.spread(job, task):
                rows += more
                for chunk in chunks:
                    spool.add(*chunk)
        else:
            rows = task.into(spool.add, runner.sources, runner.progress())
        if rows != state.rows_seen:
            raise ChangedError(f"The input (first {state.rows_seen:,} rows, then {rows:,})")
        return doubts.areas(settled_terms(spool, guide, buckets, doubts, room // 2 // threads, threads))
