"""Score columns on the same rows: one pass counts each model, and a second finds where they differ."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..counting import pairs
from ..counting.bins import NEGATIVE, POSITIVE, UNLABELED, Array
from ..errors import ChangedError, ColumnError, SettingsError, option, quoted
from ..metrics.comparison import Comparison, Disagreements
from ..metrics.report import Report
from ..scanning import scan
from ..sources.batch import Batch, checked_batch
from ..sources.columns import as_column, one_dimensional
from ..sources.numbers import numbers
from ..state.layout import CLASS
from ..state.state import State
from ..state.thresholds import as_scores
from ..tally import Tally

_NOT_FOR_PAIRS = (
    "prediction",
    "classes",
    "multilabel",
    "engine",
    "address",
    "shard",
    "resume",
    "exact",
    "max_error",
)


def compare_columns(data: Any, given: Mapping[str, Any]) -> Comparison:
    options, job = scan.checked(given)
    for name in _NOT_FOR_PAIRS:
        if given.get(name) or job.settings.get(name):
            raise SettingsError(
                f"Score columns are compared for binary labels and on one machine, without {option(name)}. "
                "Count each model by itself, and compare the saved states."
            )
    with scan.opened(data, options, job, twice="Comparing columns") as (runner, job):
        if runner.engine:
            raise SettingsError("An engine's frame cannot be compared. Give its files, or compare states.")
        job, names = job.with_classes(None), job.roles.columns["scores"]
        states = job.count_apart(runner.sources, runner.progress(), len(names), _counting)
        first, found = states[0], None
        scan.check_any_read(first, runner)
        if not first.weighted:
            placed, finders = list(map(_Placed, states)), []

            def finder() -> _Models:
                finders.append(made := _Finder(placed))
                return _Models(first, made.add)

            good = [source for source in runner.sources if source.name not in first.bad_files]
            if job.count_again(good, finder, runner.progress()) != first.rows_seen:
                raise ChangedError("The input")
            squares, steps = (sum(getattr(own, name) for own in finders) for name in ("squares", "steps"))
            (rows,) = Report.of(first)._scored
            others = np.maximum([rows.positives, rows.negatives], 1)
            found = Disagreements(squares / (2.0 * others) ** 2, np.cumsum(steps, axis=-1)[..., :-1])
    return Comparison(dict(zip(names, map(Report.of, states), strict=True)), found, paired=True)


class _Models:
    """Stands in for a tally: it checks a batch once, and hands on a copy with each model's scores."""

    def __init__(
        self, state: State, add: Callable[[list[Batch]], None], tallies: Sequence[Tally] = ()
    ) -> None:
        self._state, self._add, self._tallies = state, add, tallies

    def update(self, strict: bool, labels: Any, scores: Any, others: dict[str, Any]) -> int:
        roles = {f"scores {quoted(name)}": column for name, column in scores.items()}
        columns = [numbers(one_dimensional(as_column(own, role), role), role) for role, own in roles.items()]
        for role, lacking in zip(roles, map(np.isnan, columns), strict=True):
            if lacking.any():
                if strict:
                    raise ColumnError(
                        role, f"is missing. Fill it in, or drop {option('strict')}.", int(lacking.argmax())
                    )
                columns = [np.where(lacking, own.dtype.type(np.nan), own) for own in columns]
        first = checked_batch(self._state, strict, labels, columns[0], others)
        self._add([first, *map(first.with_scores, columns[1:])])
        return first.size

    def flush(self) -> None:
        for tally in self._tallies:
            tally.flush()


def _counting(states: list[State], tallies: list[Tally]) -> _Models:
    def add(batches: list[Batch]) -> None:
        for tally, batch in zip(tallies, batches, strict=True):
            tally.add(batch)

    return _Models(states[0], add, tallies)


class _Placed:
    """For each bin of a model and each label: twice the rows of the other label that are ranked rightly."""

    def __init__(self, state: State) -> None:
        bins = state.whole.bins[CLASS]
        p, n = (bins.mass[:, label].astype(np.int64) for label in (POSITIVE, NEGATIVE))
        ranks = np.column_stack([2 * (p.sum() - np.cumsum(p)) + p, 2 * np.cumsum(n) - n])
        self.settings, self.shift = state.settings, int(bins.shifts[0])
        self.table = np.full((1 << (3 * len(p)).bit_length(), 3), pairs.VACANT)
        pairs.enter(bins.witnesses, self.shift, ranks, self.table)


class _Finder:
    """One thread's sums in the second pass."""

    def __init__(self, models: list[_Placed]) -> None:
        self._models, self._settings = models, models[0].settings
        self._pairs = list(combinations(range(len(models)), 2))
        self.squares = np.zeros((len(self._pairs), 2))
        self.steps = np.zeros((len(self._pairs), 2, len(self._settings.cuts) + 1), np.int64)

    def add(self, batches: list[Batch]) -> None:
        labels, columns = batches[0].rows.labels, [batch.rows.scores for batch in batches]
        counted: Any = (labels != UNLABELED) & (columns[0] == columns[0])
        counted = slice(None) if counted.all() else counted
        labels = labels[counted]
        ranks, levels = np.empty((len(batches), len(labels)), np.int64), []
        for model, batch, column, own in zip(self._models, batches, columns, ranks, strict=True):
            assert column is not None
            scores = np.ascontiguousarray(column[counted])
            if not pairs.look_up(scores, labels, model.shift, model.table, own):
                raise ChangedError("The input")
            levels.append(
                _levels(scores, as_scores(self._settings.cuts, batch.score_type, self._settings.logits))
            )
        for (a, b), squares, steps in zip(self._pairs, self.squares, self.steps, strict=True):
            pairs.add_disagreements(labels, ranks[a], ranks[b], levels[a], levels[b], squares, steps)


def _levels(scores: Array, cuts: Array) -> Array:
    """Count the thresholds that each score reaches."""
    return (scores >= cuts[0]).view(np.uint8) if len(cuts) == 1 else np.searchsorted(cuts, scores, "right")
