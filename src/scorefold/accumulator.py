"""The accumulator: it takes batches, merges with others, and finalizes into a report."""

import os
import secrets
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np
import pyarrow as pa

from .errors import InputError, MergeError, SettingsError, listed, option, quoted
from .metrics.report import Report
from .state import file
from .state.coverage import Coverage, Segment
from .state.listing import list_files
from .state.settings import Settings
from .state.state import State
from .state.storage import Location, PathLike

if TYPE_CHECKING:
    from .tally import Tally

Duplicates: TypeAlias = Literal["refuse", "count"]
_MOST_SINGLES = 1 << 15


class Accumulator:
    """Counts predictions in memory that does not grow with their number. Safe to use from several threads.

    The keywords are the fields of `Settings`. With `strict`, rows that lack a label or score are refused.

    >>> acc = Accumulator(thresholds=[0.5, 0.9])
    >>> acc.update([0, 1, 1, 0], [0.2, 0.95, 0.6, 0.7])
    >>> report = acc.finalize()
    >>> report.roc_auc.value, report.at(0.9).tp
    (0.75, 1)
    """

    def __init__(self, thresholds: Any = None, *, strict: bool = False, **settings: Any) -> None:
        self._begin(State.empty(make_settings(thresholds=thresholds, **settings)), strict)

    @classmethod
    def _of(cls, state: State, strict: bool = False, name: str = "") -> Self:
        made = cls.__new__(cls)
        made._begin(state, strict, name)
        return made

    def _begin(self, state: State, strict: bool, name: str = "") -> None:
        self._lock = threading.RLock()
        self._strict = strict
        self._restart(state, name)

    def _restart(self, state: State, name: str = "") -> None:
        self._state, self._name = state, name
        self._tally: Tally | None = None
        self._coverage = Coverage()
        self._coverage.add(state.coverage, name)
        self._run, self._run_rows = "", 0
        # The scores from update_one that wait to be counted: by type and label, and floats by label too.
        self._singles: dict[tuple[type, Any], list[Any]] = {}
        self._floats: dict[Any, list[float]] = {}

    @property
    def settings(self) -> Settings:
        return self._state.settings

    def update(
        self,
        labels: Any,
        scores: Any = None,
        *,
        weights: Any = None,
        by: Any = None,
        time: Any = None,
        predictions: Any = None,
        mask: Any = None,
        strict: bool | None = None,
    ) -> None:
        """Count a batch. One that is refused leaves the accumulator as it was.

        Each argument is a list, or a NumPy, pandas, Polars, Arrow or torch array. `by` maps the
        declared slice columns to theirs. Rows where `mask` is false are counted as ignored.
        """
        others = {}
        if not (weights is by is time is predictions is mask is None):
            others = {"weights": weights, "by": by, "time": time, "predictions": predictions, "mask": mask}
        with self._lock:
            tally = self._tally or self._open()
            rows = tally.update(self._strict if strict is None else strict, labels, scores, others)
            self._run_rows += rows

    def _open(self) -> "Tally":
        from .tally import Tally

        self._run = self._run or secrets.token_hex(16)
        self._tally = Tally(self._state)
        return self._tally

    def update_one(
        self,
        label: Any,
        score: Any = None,
        weight: Any = None,
        prediction: Any = None,
        by: Any = None,
        time: Any = None,
    ) -> None:
        """Count one row."""
        # Every step here shows in the time of a call, so the usual case takes as few as it can.
        if type(score) is float and weight is None and prediction is None and by is None and time is None:
            try:
                waiting = self._floats[label]
            except (KeyError, TypeError):
                pass
            else:
                waiting.append(score)
                if len(waiting) > _MOST_SINGLES:
                    self._count_singles()
                return
        self._update_any_one(label, score, weight, prediction, by, time)

    def _update_any_one(
        self, label: Any, score: Any, weight: Any, prediction: Any, by: Any, time: Any
    ) -> None:
        simple = weight is prediction is by is time is None and isinstance(score, float | np.floating)
        simple = (
            simple
            and isinstance(label, int | float | str | np.generic)
            and label == label
            and not self._strict
        )
        with self._lock:
            if simple and (waiting := self._singles.get((type(score), label))) is not None:
                waiting.append(score)
                if len(waiting) > _MOST_SINGLES:
                    self._count_singles()
                return
            if by is not None and not hasattr(by, "items"):
                raise InputError(f"by= must be a dict from each slice column to its value, not {quoted(by)}.")
            if score is None and prediction is None:
                score = np.full(self.settings.width, np.nan)
            self.update(
                [label],
                None if score is None else score[None] if hasattr(score, "detach") else [score],
                weights=None if weight is None else [weight],
                predictions=None if prediction is None else [prediction],
                by=by and {name: [value] for name, value in by.items()},
                time=[time] if time is not None or self.settings.every else None,
            )
            if simple:
                # This label has now passed every check, so later rows with it need none.
                waiting = self._singles[type(score), label] = []
                if type(score) is float:
                    self._floats[label] = waiting

    def _count_singles(self) -> None:
        with self._lock:
            for (kind, label), waiting in self._singles.items():
                # Other threads may append meanwhile, so only the scores that were read are removed.
                if scores := waiting[:]:
                    self.update(np.full(len(scores), label), np.fromiter(scores, kind, len(scores)))
                    del waiting[: len(scores)]

    def _settled(self) -> State:
        """Count all that waits. The caller holds the lock."""
        self._count_singles()
        if self._tally:
            self._tally.flush()
        return self._state

    def _open_segments(self) -> list[Segment]:
        return [Segment("", self._run, 0, self._run_rows)] if self._run_rows else []

    def _snapshot(self) -> State:
        with self._lock:
            state = self._settled().copy()
            return replace(state, coverage=(*self._coverage, *self._open_segments()))

    def merge(self, other: "Accumulator", *, duplicates: Duplicates = "refuse") -> None:
        """Add the rows of another accumulator. A refused merge changes nothing.

        Rows that both are known to cover are refused, unless `duplicates` is "count".
        """
        if not isinstance(other, Accumulator):
            raise MergeError(
                f"Only an Accumulator can be merged, not {quoted(other)}. For files, use sf.merge."
            )
        self._absorb(other._snapshot(), other._name or "the other accumulator", duplicates)

    def _absorb(self, theirs: State, name: str, duplicates: Duplicates) -> None:
        if duplicates not in ("refuse", "count"):
            raise SettingsError(f'{option("duplicates")} is "refuse" or "count", not {quoted(duplicates)}.')
        with self._lock:
            mine, my_name = self._settled(), self._name or "this accumulator"
            self._coverage.add(self._open_segments(), self._name)
            self._run, self._run_rows, self._tally = "", 0, None
            try:
                mine.settings.joined(theirs.settings)
                if duplicates == "refuse" and (found := self._coverage.overlap(theirs.coverage)):
                    my_name = found[1] or my_name
                    raise MergeError(
                        f"both have counted {found[0]}. Leave one out, "
                        f'or set {option("duplicates")} to "count" to count those rows twice.'
                    )
                self._state = mine.plus(theirs)
            except (MergeError, InputError) as error:
                raise MergeError(f"Cannot merge {my_name} and {name}: {error}") from None
            self._coverage.add(theirs.coverage, name)

    def __add__(self, other: "Accumulator") -> "Accumulator":
        if not isinstance(other, Accumulator):
            return NotImplemented
        total = self.copy()
        total.merge(other)
        return total

    def __radd__(self, other: object) -> "Accumulator":
        """Let `sum` start from its 0."""
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    def copy(self) -> Self:
        return self._of(self._snapshot(), self._strict, self._name)

    def reset(self) -> None:
        """Forget all rows, and keep the settings."""
        with self._lock:
            self._restart(State.empty(self.settings))

    def roll_up(self, every: str) -> Self:
        """Return a copy with longer windows, such as "1d" from hours."""
        return self._of(self._snapshot().rolled_up(every), self._strict, self._name)

    def finalize(self) -> Report:
        """Report on the rows so far. The accumulator can go on, and the report stays as it is."""
        with self._lock:
            return Report.of(self._settled().copy())

    def save(self, path: PathLike, *, filesystem: Any = None) -> None:
        """Write the state to a path or URL. The file is replaced whole or not at all."""
        file.save(self._snapshot(), Location.of(path, filesystem))

    def to_bytes(self) -> bytes:
        sink = pa.BufferOutputStream()
        file.write(self._snapshot(), sink)
        return sink.getvalue().to_pybytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(),), {"_strict": self._strict}

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __eq__(self, other: object) -> bool:
        """Compare settings, counts and bins."""
        return (
            self._snapshot().same_as(other._snapshot()) if isinstance(other, Accumulator) else NotImplemented
        )

    def __repr__(self) -> str:
        return f"<Accumulator: {self.settings.task}, {self.finalize().rows:,} rows>"


def make_settings(**given: Any) -> Settings:
    """Check settings by name. None stands for the default."""
    if unknown := given.keys() - Settings.__dataclass_fields__.keys():
        known = ", ".join(Settings.__dataclass_fields__)
        raise SettingsError(f"There is no setting {listed(sorted(unknown))}. The settings are {known}.")
    return Settings(**{name: value for name, value in given.items() if value is not None})


def load(path: PathLike, *, filesystem: Any = None) -> Accumulator:
    """Read a saved state from a path or URL."""
    location = Location.of(path, filesystem)
    return Accumulator._of(file.load(location), name=location.name)


def from_bytes(content: bytes) -> Accumulator:
    return Accumulator._of(file.read(content, "This content"))


def merge(
    *parts: Accumulator | PathLike | Iterable[Accumulator | PathLike],
    duplicates: Duplicates = "refuse",
    filesystem: Any = None,
) -> Accumulator:
    """Merge accumulators and state files, also globs and folders of them, one at a time into a new one."""
    total = None
    for number, (state, name) in enumerate(_states(parts, filesystem), 1):
        name = name or f"accumulator {number}"
        if total is None:
            total = Accumulator._of(state, name=name)
        else:
            total._absorb(state, name, duplicates)
    if total is None:
        raise MergeError("There is nothing to merge. Give at least one accumulator or state file.")
    total._name = ""
    return total


def _states(parts: Iterable[Any], filesystem: Any) -> Iterable[tuple[State, str]]:
    for part in parts:
        if isinstance(part, Accumulator):
            yield part._snapshot(), part._name
        elif isinstance(part, str | os.PathLike):
            for found in list_files(Location.of(part, filesystem)):
                yield file.load(found.location), found.location.name
        elif isinstance(part, bytes):
            yield file.read(part, "This content"), ""
        elif isinstance(part, Iterable):
            yield from _states(part, filesystem)
        else:
            raise MergeError(f"{quoted(part)} is neither an accumulator nor the path of a state file.")
