"""One thread's way into a state: it takes batches, and folds them in when it is flushed."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ..counting.bins import Array
from ..counting.rows import looked_up
from ..errors import ColumnError
from ..sources.batch import Batch, Rows, checked_batch
from ..sources.labels import stray_label
from ..state import layout
from ..state.ids import united
from ..state.state import State
from ..state.values import label_key
from .blocks import Blocks
from .feeds import log_odds
from .groups import Groups
from .ids import IdTally
from .shared import Shared

_BLOCK_CELLS = 1 << 20
_SMALL_CELLS = 1 << 16
_STAGED_CELLS = 1 << 19
_STAGED_BATCHES = 1 << 11


class Counter(Protocol):
    """What a scan feeds."""

    def update(self, strict: bool, labels: Any, scores: Any, others: dict[str, Any]) -> int: ...

    def flush(self) -> None: ...


class Tally:
    """Several tallies may feed one state, each from its own thread, given the same `Shared`."""

    def __init__(
        self, state: State, shared: Shared | None = None, blocks: Callable[..., Blocks] = Blocks
    ) -> None:
        self._make_blocks, self._groups = blocks, Groups(state)
        self._ids: IdTally | None = None
        self._state, self._settings, self._shared = state, state.settings, shared or Shared()
        self._lock = self._shared.lock()
        self._blocks: Blocks | None = None
        self._staged: dict[tuple[str, bool, bool], list[list[Any]]] = defaultdict(list)
        self._staged_cells = self._ignored = 0
        self._weighted = False

    def update(self, strict: bool, labels: Any, scores: Any, others: dict[str, Any]) -> int:
        """Take all of a batch, or raise and take none of it. Return its number of rows."""
        self.add(batch := checked_batch(self._state, strict, labels, scores, others))
        return batch.size

    def add(self, batch: Batch) -> None:
        rows = batch.rows
        if batch.ids is not None and not self._ids:
            self._ids = IdTally(self._state.tags)
        groups = self._admit(batch) if batch.keys or batch.negative is not self._state.negative else None
        self._ignored += batch.ignored
        if batch.ids is not None and self._ids:
            self._ids.add(batch.ids)
        cells = rows.labels.shape[-1] * self._settings.width
        # The first rows come in one long block, from which the grid can be told at once.
        if cells >= (_SMALL_CELLS if self._blocks else _STAGED_CELLS):
            self._count(rows, groups, batch.score_type)
        elif cells:
            # Scores and weights may still be the caller's own arrays, which it is free to reuse.
            scores = None if rows.scores is None else rows.scores.copy()
            weights = None if rows.weights is None else rows.weights.copy()
            staged = self._staged[batch.score_type, rows.predictions is None, weights is None]
            staged.append([rows.labels, scores, rows.predictions, weights, groups])
            self._staged_cells += cells
            if self._staged_cells >= _STAGED_CELLS or len(staged) >= _STAGED_BATCHES:
                self._count_staged()

    def flush(self) -> None:
        """Bring the state up to date with every batch that was added."""
        self._count_staged()
        self._fold()
        if self._ids:
            with self._lock:
                self._state.ids = united(self._state.ids, self._ids.taken())
        if self._ignored:
            with self._lock:
                whole = self._state.whole
                whole.counters = whole.counters.copy()
                whole.counters[0, layout.IGNORED] += self._ignored
                self._ignored = 0

    def _admit(self, batch: Batch) -> Array | None:
        """Enter a batch's negative label and keys into the state. Return each row's group."""
        state, negative = self._state, batch.negative
        with self._lock:
            if None not in (negative, state.negative) and label_key(negative) != label_key(state.negative):
                raise ColumnError("labels", stray_label(negative, [], self._settings, state.negative))
            numbers = self._groups.numbers(batch.keys.values if batch.keys else [])
            if state.negative is None:
                state.negative = negative
        if not batch.keys:
            return None
        codes = batch.keys.codes
        return np.broadcast_to(numbers, len(codes)) if len(numbers) == 1 else looked_up(numbers, codes)

    def _count_staged(self) -> None:
        while self._staged:
            (score_type, _, _), staged = self._staged.popitem()
            arrays: list[Any] = [
                None if parts[0] is None else np.concatenate(parts, axis=-1)
                for parts in zip(*staged, strict=True)
            ]
            self._count(Rows(*arrays[:4]), arrays[4], score_type)
        self._staged_cells = 0

    def _count(self, rows: Rows, groups: Array | None, score_type: str) -> None:
        state, settings = self._state, self._settings
        logits = settings.logits and settings.task == "multiclass" and rows.scores is not None
        score_type = "float64" if logits else score_type
        if rows.weights is not None and not self._weighted:
            self._fold()
            self._weighted = True
        with self._lock:
            state.weighted |= self._weighted
            state.score_types |= {score_type} - {""}
            parents = self._groups.parents()
        self._blocks = self._blocks or self._make_blocks(state, self._weighted, self._shared)
        step = max(_BLOCK_CELLS // settings.width, 1)
        for start in range(0, rows.labels.shape[-1], step):
            part = slice(start, start + step)
            arrays: list[Any] = [None if array is None else array[..., part] for array in rows]
            if logits:
                arrays[1] = log_odds(arrays[1])
            arrays = [None if array is None else np.ascontiguousarray(array) for array in arrays]
            self._blocks.count(Rows(*arrays), None if groups is None else groups[part], parents, score_type)

    def _fold(self) -> None:
        if self._blocks:
            self._blocks.fold()
            self._blocks = None
