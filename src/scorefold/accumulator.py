"""The accumulator: it takes batches, merges with others, and finalizes into a report."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import time_ns
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, get_args

import numpy as np
import pyarrow as pa

from .errors import InputError, MergeError, SettingsError, listed, option, quoted
from .metrics.report import Report
from .state import file, reshape
from .state import tags as tagging
from .state.coverage import Coverage, Segment, redundant
from .state.layout import MOST_SLICES
from .state.settings import Settings, several
from .state.state import State
from .state.storage import Location, PathLike
from .state.values import plain

if TYPE_CHECKING:
    from .tally import Tally

Duplicates: TypeAlias = Literal["refuse", "skip", "count"]
_MOST_SINGLES = 1 << 15
_KEEP: Any = ...


class Accumulator:
    """Counts predictions in memory that does not grow with their number. Safe to use from several threads.

    The keywords are the fields of `Settings`. With `strict`, rows that lack a label or score are refused.
    `part` names the rows, so that a merge knows a job that ran twice. States with different `tags`
    merge as slices.

    >>> acc = Accumulator(thresholds=[0.5, 0.9])
    >>> acc.update([0, 1, 1, 0], [0.2, 0.95, 0.6, 0.7])
    >>> report = acc.finalize()
    >>> report.roc_auc.value, report.at(0.9).tp
    (0.75, 1)
    """

    def __init__(
        self,
        thresholds: Any = None,
        *,
        strict: bool = False,
        part: Any = None,
        tags: Any = None,
        **settings: Any,
    ) -> None:
        state = State.empty(make_settings(thresholds=thresholds, **settings))
        state.tags, name = tagging.checked(tags, state.settings), part_name(part)
        if name:  # A part without rows has still been done.
            state.coverage = (Segment("", "", 0, 0, tags=tagging.as_text(state.tags), part=name),)
        self._begin(state, strict)
        self._part = name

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
        self._part, self._run, self._run_rows = "", "", 0
        # The scores from update_one that wait to be counted: by type and label, and floats by label too.
        self._singles: dict[tuple[type, Any], list[Any]] = {}
        self._floats: dict[Any, list[float]] = {}

    @property
    def settings(self) -> Settings:
        return self._state.settings

    @property
    def tags(self) -> tagging.Tags:
        return dict(self._state.tags)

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
        ids: Any = None,
        strict: bool | None = None,
    ) -> None:
        """Count a batch. One that is refused leaves the accumulator as it was.

        Each argument is a list, or a NumPy, pandas, Polars, Arrow or torch array. `by` maps the
        declared slice columns to theirs. Rows where `mask` is false are counted as ignored. With
        `ids`, the report tells if rows were counted more than once.
        """
        others = {}
        if not (weights is by is time is predictions is mask is ids is None):
            others = {
                "weights": weights,
                "by": by,
                "time": time,
                "predictions": predictions,
                "mask": mask,
                "ids": ids,
            }
        with self._lock:
            tally = self._tally or self._open()
            rows = tally.update(self._strict if strict is None else strict, labels, scores, others)
            self._run_rows += rows

    def _open(self) -> "Tally":
        from .tally import Tally

        if not self._run:
            self._run, self._run_began = secrets.token_hex(16), time_ns()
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
        if not self._run_rows:
            return []
        tags = tagging.as_text(self._state.tags)
        return [
            Segment("", self._run, 0, self._run_rows, tags=tags, part=self._part, modified=self._run_began)
        ]

    def _snapshot(self) -> State:
        with self._lock:
            state = self._settled().copy()
            return replace(state, coverage=(*self._coverage, *self._open_segments()))

    def merge(self, other: "Accumulator", *, duplicates: Duplicates = "refuse") -> None:
        """Add the rows of another accumulator. A refused merge changes nothing.

        Rows that both are known to cover are refused. With `duplicates="count"` they count twice; with
        "skip", a side that the other wholly covers is dropped.
        """
        if not isinstance(other, Accumulator):
            raise MergeError(
                f"Only an Accumulator can be merged, not {quoted(other)}. For files, use sf.merge."
            )
        check_duplicates(duplicates)
        self._absorb(other._snapshot(), other._name or "the other accumulator", duplicates)

    def _absorb(self, theirs: State, name: str, duplicates: Duplicates) -> None:
        with self._lock:
            mine, my_name, coverage = self._settled(), self._name or "this accumulator", self._coverage
            coverage.add(self._open_segments(), self._name)
            self._run, self._run_rows, self._tally = "", 0, None
            try:
                dropped = redundant([list(coverage), theirs.coverage]) if duplicates == "skip" else set()
                if 0 in dropped:
                    mine, coverage = mine.emptied(), Coverage()
                mine, added = reshape.aligned(mine, theirs)
                mine.settings.joined(added.settings)
                if 1 in dropped:
                    return
                if duplicates != "count" and (found := coverage.overlap(theirs.coverage)):
                    my_name = found[1] or my_name
                    raise MergeError(
                        f"both have counted {found[0]}. Leave one out, or set {option('duplicates')}: "
                        '"skip" drops a state that others wholly cover, and "count" counts rows twice.'
                    )
                self._state, self._coverage = mine.plus(added), coverage
            except (MergeError, InputError) as error:
                raise MergeError(f"Cannot merge {my_name} and {name}: {error}") from None
            coverage.add(theirs.coverage, name)
            if mine.tag_columns:  # Single rows now need their slice, and so their checks.
                self._singles, self._floats = {}, {}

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
        made = self._of(self._snapshot(), self._strict, self._name)
        made._part = self._part
        return made

    def reset(self) -> None:
        """Forget all rows and their part name, and keep the settings and tags."""
        with self._lock:
            self._restart(self._state.emptied())

    def select(
        self,
        *,
        thresholds: Any = _KEEP,
        by: Any = _KEEP,
        every: str | None = _KEEP,
        where: Mapping[str, Any] | None = None,
        since: Any = None,
        until: Any = None,
    ) -> Self:
        """Return a copy with some of the thresholds or slice columns, or with longer windows or none.

        `where` keeps the rows with some slice values, as in `{"country": ["de", "fr"]}`. `since` and
        `until` keep the windows from one start up to, and without, another.
        """
        state = self._snapshot()
        if not isinstance(where, Mapping | None):
            raise SettingsError(f"Here where= is a dict from slice columns to values, not {quoted(where)}.")
        changes = {"thresholds": thresholds, "by": by, "every": every}
        values = {
            name: list(map(plain, several(name, [None] if kept is None else kept, MOST_SLICES)))
            for name, kept in (where or {}).items()
        }
        state = reshape.with_tag_columns(state, values.keys() & state.tags.keys())
        changes = {name: value for name, value in changes.items() if value is not _KEEP}
        state = reshape.narrowed(state, changes, values, reshape.span_of(state.settings, since, until))
        return self._of(state, self._strict, self._name)

    def finalize(self) -> Report:
        """Report on the rows so far. The accumulator can go on, and the report stays as it is."""
        return Report.of(self._snapshot())

    def save(self, path: PathLike, *, filesystem: Any = None) -> None:
        """Write the state to a path or URL. The file is replaced whole or not at all."""
        file.save(self._snapshot(), Location.of(path, filesystem))

    def to_bytes(self) -> bytes:
        sink = pa.BufferOutputStream()
        file.write(self._snapshot(), sink)
        return sink.getvalue().to_pybytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(),), {"_strict": self._strict, "_part": self._part}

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


def make_settings(other_names: Sequence[str] = (), /, **given: Any) -> Settings:
    """Check settings by name. None stands for the default."""
    if unknown := given.keys() - Settings.__dataclass_fields__.keys():
        known = ", ".join([*Settings.__dataclass_fields__, *other_names])
        raise SettingsError(f"There is no setting {listed(sorted(unknown))}. The settings are {known}.")
    return Settings(**{name: value for name, value in given.items() if value is not None})


def load(path: PathLike, *, filesystem: Any = None) -> Accumulator:
    """Read a saved state from a path or URL."""
    location = Location.of(path, filesystem)
    return Accumulator._of(file.load(location), name=location.name)


def from_bytes(content: bytes) -> Accumulator:
    return Accumulator._of(file.read(content, "This content"))


def check_duplicates(duplicates: str) -> None:
    if duplicates not in get_args(Duplicates):
        raise SettingsError(
            f"{option('duplicates')} is {quoted(duplicates)}. Choose from {listed(get_args(Duplicates))}."
        )


def part_name(part: Any) -> str:
    if part is not None and not str(part).strip():
        raise SettingsError("The name of a part is empty. Give one, such as the day of its rows.")
    return "" if part is None else str(part)
