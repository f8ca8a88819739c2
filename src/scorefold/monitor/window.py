"""One window: a state of the rows that are counted for good, and the rows that are not yet.

Bins cannot be subtracted from, so a prediction that waits for its label stays a row, and is counted
afresh whenever the window is read. That is also how a corrected label replaces the first one.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..counting.bins import TIED_NEGATIVE, UNLABELED, Array
from ..sources.batch import Batch, Rows, unsampled
from ..sources.columns import categories
from ..state import file, layout
from ..state.section import Key, Section
from ..state.state import State
from ..tally import Tally
from .plan import Plan
from .store import Blob, Reader, size_of

SCORE_TYPES = ("", "float64", "float32", "float16", "bfloat16")
OTHER = "(other)"
"""The value of every slice column in the slice that takes the rows past the limit."""


class Window(NamedTuple):
    start: int
    end: int
    version: int = 0
    """It rises with every change."""
    predictions: int = 0
    labeled: int = 0
    """The predictions that have their label, apart from those in `labels`."""
    defaulted: int = 0
    state: tuple[Blob, ...] = ()
    rows: tuple[Blob, ...] = ()
    sketches: tuple[Blob, ...] = ()
    """One for each watched column."""
    labels: Array | None = None
    """While a join holds rows, the labels so far of the last `rows`. The join saves these itself."""
    joined: int = 0
    """How many of `labels` are there."""

    @property
    def pending(self) -> int:
        return 0 if self.labels is None else len(self.labels) - self.joined

    def saved(self) -> list[Any]:
        return list(self[:-2])

    @classmethod
    def restored(cls, saved: list[Any]) -> "Window":
        parts: list[Any] = [tuple(own) if isinstance(own, list) else own for own in saved]
        return cls(*parts)

    def holding(self, labels: Array, missing: int, version: int) -> "Window":
        return self._replace(labels=labels, joined=int(present(labels, missing).sum()), version=version)


def present(labels: Array, missing: int) -> Array:
    """Tell which rows have a label."""
    return labels[:, 0] != missing if labels.shape[1] == 1 else (labels != missing).any(axis=1)


def state_of(window: Window, plan: Plan, slices: Sequence[Key], reader: Reader, more: bytes = b"") -> State:
    """Count a window as it stands. `more` has rows that follow its stored ones."""
    state = State.empty(plan.window_settings)
    state = file.read(reader.read(window.state), reader.name) if window.state else state
    state.negative = plan.negative
    tally, rest, held = Tally(state), b"", window.labels
    # The rows that a join holds are the last ones.
    first = (size_of(window.rows) + len(more)) // plan.row_type.itemsize - (0 if held is None else len(held))
    for part in chain((reader.read([blob]) for blob in window.rows), [more]):
        content = rest + part  # A window may hold more rows than fit in memory at once.
        rows = np.frombuffer(content, plan.row_type, len(content) // plan.row_type.itemsize)
        labels, end = rows["labels"], len(rows) - first
        if held is not None and end > 0:
            labels = np.concatenate([labels[: max(first, 0)], held[max(-first, 0) : end]])
        if len(rows):
            _count(tally, rows, labels, plan, slices)
        first, rest = -end, content[rows.nbytes :]
    tally.flush()
    return state


def _count(tally: Tally, rows: Array, labels: Array, plan: Plan, slices: Sequence[Key]) -> None:
    settings, kinds, ignored = plan.settings, rows["score_type"], 0
    if labels.max() > plan.missing:
        kept = labels[:, 0] <= plan.missing
        rows, labels, kinds, ignored = rows[kept], labels[kept], kinds[kept], int((~kept).sum())
    if len(rows) and kinds.min() != kinds.max():
        for kind in np.unique(kinds):
            _count(tally, rows[kinds == kind], labels[kinds == kind], plan, slices)
        rows, labels = rows[:0], labels[:0]

    def coded(codes: Array) -> Array:
        codes = np.ascontiguousarray(codes.T, np.int32 if settings.task == "multiclass" else np.uint8)
        return codes if settings.multilabel else codes[0]

    score_type, names = SCORE_TYPES[kinds[0] if len(rows) else 0], rows.dtype.names or ()
    labels, scores, keys = coded(labels), None, None
    if score_type:
        scores = np.ascontiguousarray(rows["scores"].T, np.float64 if score_type == "float64" else np.float32)
        scores = scores[0] if settings.task == "binary" else scores
    predictions = coded(rows["predictions"]) if "predictions" in names else None
    weights = unsampled(rows["weights"].copy() if "weights" in names else None, labels, settings)
    if settings.by:
        keys = categories(rows["slice"].astype(np.int32), "").mapped(slices.__getitem__)
    tally.add(
        Batch(Rows(labels, scores, predictions, weights), score_type, keys, plan.negative, ignored=ignored)
    )


def as_bytes(state: State) -> bytes:
    sink = pa.BufferOutputStream()
    file.write(state, sink)
    return sink.getvalue().to_pybytes()


def without_labels(state: State) -> State:
    """Return the state that the same rows would have if none had a label."""

    def blanked(section: Section) -> Section:
        out = Section.empty(state.settings, section.dimensions, section.groups)
        out.counters[:, : layout.IGNORED + 1] = section.counters[:, : layout.IGNORED + 1]
        out.counters[:, layout.UNLABELED_ROWS] += out.counters[:, layout.ROWS]
        out.counters[:, layout.ROWS] = 0
        for kind in section.bins.keys() & {layout.CLASS, layout.MICRO}:
            bins = section.bins[kind]
            mass = np.zeros_like(bins.mass)
            mass[:, UNLABELED] = bins.mass[:, :TIED_NEGATIVE].sum(axis=1)
            out.bins[kind] = replace(bins, mass=mass, carry=np.zeros_like(bins.carry))
        return out

    return replace(state, sections={names: blanked(section) for names, section in state.sections.items()})
