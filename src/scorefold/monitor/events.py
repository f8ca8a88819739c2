"""From the columns of a batch to checked predictions and labels. A malformed event is set aside alone."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial, reduce
from time import time
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ..counting.bins import Array
from ..errors import ColumnError, quoted
from ..sources.batch import checked_batch, checked_weights, slice_role
from ..sources.columns import Categories, Column, as_column, categories, crossed, length, take
from ..sources.ids import given_ids
from ..sources.labels import LabelCoder
from ..sources.numbers import numbers
from ..sources.source import Piece
from ..sources.times import moments
from ..state.state import State
from ..state.storage import reason
from ..state.values import all_plain, from_text
from .clock import LAST_SECOND
from .plan import Plan
from .rejects import FAULTS, Part, Probes, Rejects, loose_column, refuse
from .window import SCORE_TYPES, present

_NO_TIME = "is no time from 1970 to 2105. Write it as 2026-03-14T09:30:00Z, or as an epoch number."
_MOST_UNFIT = 100
_LABEL_ROLES = ("ids", "labels", "label time")


class _UnfitError(Exception):
    """The filter has failed on every event so far, so the fault is its own."""


class Labels(NamedTuple):
    ids: Array
    """Empty where there is no join."""
    codes: Array
    times: Array
    """0 for a label that does not tell its time."""


class Predictions(NamedTuple):
    rows: Array
    times: Array
    slices: Categories | None
    watched: list[Array]
    labels: Labels
    """Each row's id, and the label that came with it, if any did."""


class Intake:
    """Checks the events of one source, whose columns are keyed by the roles of `Plan.roles`."""

    def __init__(self, plan: Plan, only_labels: bool, rejects: Rejects, counts: Counter[str]) -> None:
        self._plan, self._only_labels, self._rejects, self._counts = plan, only_labels, rejects, counts
        self._roles = plan.roles(only_labels)
        self._model = State.empty(replace(plan.window_settings, by=(), negative_rate=1.0))
        self._model.negative = plan.negative
        self._coder = LabelCoder(self._model.settings, plan.negative)
        self._probes: Probes = {"weights": checked_weights, "scores": partial(numbers, role="scores")}
        for role in () if plan.settings.multilabel else ("labels", "predictions"):
            self._probes[role] = partial(self._coder.code, role=role)
        self._unfit = 0
        self._unseen = self._roles.keys() - {
            "label time",
            *["labels"] * (plan.label_wait > 0 and not only_labels),
        }

    def of_piece(self, piece: Piece) -> Iterator[Predictions | Labels]:
        columns = {name: loose_column(values) for name, values in piece.columns.items()}
        size, roles = length(columns), {}
        for role, names in self._roles.items():
            own = {name: columns[name] if name in columns else pa.nulls(size) for name in names}
            roles[role] = own if len(own) > 1 else own[names[0]]
            if size and role in self._unseen:
                self._unseen.remove(role)
                if getattr(roles[role], "null_count", 0) == size:
                    message = "The first events of %s have no %s. Check the name of that column."
                    logging.getLogger("scorefold").warning(message, piece.source.name, quoted(names[0]))
        return self.of_columns(Part(roles, size, piece.source.name, self._roles, piece.untyped))

    def of_columns(self, part: Part) -> Iterator[Predictions | Labels]:
        """Yield the good events in their order, and reject the others."""
        plan, sift = self._plan, partial(self._rejects.sift, probes=self._probes)
        self._counts["events"] += part.size
        predictions, labels = (None, part) if self._only_labels else (part, None)
        if predictions and part.size and plan.label_wait and (bare := _bare(part)).any():
            predictions = part.taken(np.flatnonzero(~bare))
            labels = part._replace(
                columns={role: part.columns[role] for role in _LABEL_ROLES if role in part.columns}
            )
            labels = labels.taken(np.flatnonzero(bare))
        if predictions:
            try:
                passed = list(sift(predictions, self._passing)) if plan.where else [predictions]
            except _UnfitError as unfit:
                raise unfit.args[0] from None
            for passing in passed:
                yield from sift(passing, self._predictions)
        if labels:
            yield from sift(labels, self._labels)

    def _passing(self, part: Part) -> Part:
        where = self._plan.where
        columns = {name: part.columns[f"where {name}"] for name in where.columns}
        try:
            try:
                passed = where.rows(columns, part.untyped)
            except FAULTS:  # One stray word among JSON's numbers makes text of them all.
                passed = where.rows(columns, columns.keys())
        except FAULTS as error:
            self._unfit += part.size == 1
            if self._unfit > _MOST_UNFIT and not self._counts["predictions"] + self._counts["filtered"]:
                raise _UnfitError(error) from None
            raise ColumnError("where", str(error).partition(". Write")[0] or reason(error)) from None
        rows = np.flatnonzero(passed)
        self._counts["filtered"] += part.size - len(rows)
        return part.taken(rows)

    def _labels(self, part: Part) -> Labels:
        codes = self._lanes(self._coder.code(as_column(part.columns["labels"], "labels"), "labels"))
        lacks = "is missing." if self._only_labels else "is missing, and so is the score."
        refuse(~present(codes, self._plan.missing), "labels", lacks)
        return Labels(_ids(part), codes, self._times(part, "label time", 0))

    def _predictions(self, part: Part) -> Predictions:
        plan, columns = self._plan, part.columns
        times = self._times(part, "time", None if "time" in columns else int(time()))
        ids = _ids(part) if plan.label_wait else np.zeros(0, np.int64)
        stamps = self._times(part, "label time", 0) if plan.label_time not in plan.columns["time"] else None
        slices = self._slices(part) if plan.settings.by else None
        others = {role: columns[role] for role in columns.keys() & {"weights", "predictions", "mask"}}
        strict = plan.strict and not plan.label_wait
        batch = checked_batch(self._model, strict, columns["labels"], columns.get("scores"), others)
        watched = [_watched(columns[f"watch {name}"]) for name in plan.watch]
        stamps = (times if "time" in columns else np.zeros_like(times)) if stamps is None else stamps
        if (kept := batch.kept) is not None:
            times, stamps, ids = times[kept], stamps[kept], ids[kept] if len(ids) else ids
            slices, watched = slices and take(slices, kept), [values[kept] for values in watched]
        rows, codes = np.zeros(len(times), plan.row_type), self._lanes(batch.rows.labels)
        rows["score_type"] = SCORE_TYPES.index(batch.score_type)
        for name in set(rows.dtype.names or ()) & set(batch.rows._fields):
            if (values := getattr(batch.rows, name)) is not None:
                rows[name] = values if name == "weights" else np.atleast_2d(values).T
        self._counts["ignored"] += batch.ignored
        return Predictions(rows, times, slices, watched, Labels(ids, codes, stamps))

    def _lanes(self, codes: Array) -> Array:
        return np.ascontiguousarray(np.atleast_2d(codes).T, self._plan.label_type.base)

    def _times(self, part: Part, role: str, default: int | None) -> Array:
        column = part.columns.get(role)
        if default is not None and (column is None or getattr(column, "null_count", 0) == part.size):
            return np.full(part.size, default, np.uint32)
        try:
            seconds, missing = moments(as_column(column, role), self._plan.windows)
        except ColumnError as error:
            raise ColumnError(role, error.problem, error.row) from None
        refuse(missing & (default is None), role, "is missing. Give every prediction its time.")
        refuse(((seconds < 1) | (seconds > LAST_SECOND)) & ~missing, role, _NO_TIME)
        refuse(
            (seconds >= 40_000) & (seconds < 50_000), role, "may be a spreadsheet's day number. Write a date."
        )
        return np.maximum(seconds, 0).astype(np.uint32)

    def _slices(self, part: Part) -> Categories:
        def keys(name: str) -> Categories:
            found = categories(as_column(part.columns[slice_role(name)], slice_role(name)), slice_role(name))
            values = _typed(all_plain(found.values), name in part.untyped)
            return found._replace(values=list(zip(values)))

        return reduce(crossed, map(keys, self._plan.settings.by))


def _typed(values: Collection[object], untyped: bool) -> list[object]:
    typed = [from_text(value) if untyped and isinstance(value, str) else value for value in values]
    # JSON can spell half of a surrogate pair, which no state could be saved with.
    return [own.encode(errors="replace").decode() if isinstance(own, str) else own for own in typed]


def _ids(part: Part) -> Array:
    ids, given = given_ids(as_column(part.columns["ids"], "ids"))
    refuse(~given, "ids", "is missing. Give every event the id of its prediction.")
    return ids.copy()  # Writable, as the compiled loops take them.


def _bare(part: Part) -> Array:
    """Tell which events have no score and no prediction, and so can only be labels."""
    bare = np.ones(part.size, bool)
    for role in part.columns.keys() & {"scores", "predictions"}:
        given = loose_column(part.columns[role])
        for column in given.values() if isinstance(given, dict) else [given]:
            if isinstance(column, np.ndarray):
                absent = np.equal(column, np.array(None)) if column.dtype.kind == "O" else column != column
                bare &= absent.reshape(part.size, -1).all(axis=1)
            else:
                bare &= isinstance(column, pa.Array) and np.asarray(column.is_null(nan_is_null=True))
    return bare


def _watched(given: Column) -> Array:
    """An odd value in a watched column is left out of its sketch, and does not cost the event."""
    column = loose_column(given)
    try:
        return numbers(column, "watch").ravel().astype(np.float64)
    except FAULTS:
        column = np.array(column.values, object)[column.codes] if isinstance(column, Categories) else column
        text = pl.Series(map(str, column.tolist()), dtype=pl.String)
        return text.cast(pl.Float64, strict=False).to_numpy()
