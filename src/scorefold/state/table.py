"""A state as the rows of one long table, and back. docs/state-format.md describes the columns.

The table is a run of *pieces*, one for each section and kind. `index` alone places a row in the
state's arrays; the columns that spell out window, slice and class are there for queries.
"""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from ..counting.bins import MASS_COLUMNS, POSITIVE, TIED_NEGATIVE, TIED_POSITIVE, Array, Bins, starts_of
from ..counting.totals import SUMS, Totals
from . import layout
from .coverage import Segment
from .ids import Ids
from .layout import CLASS, CONFUSION, COUNTERS, EXACT_KINDS, PAIR, WINDOW
from .section import Key, Section
from .state import State

MASS = ("negatives", "positives", "unlabeled", "tied_negatives", "tied_positives")
TEXT = ("kind", "section", "slice", "class", "name")
SCHEMA = pa.schema(
    [
        *((name, pa.dictionary(pa.int32(), pa.string())) for name in TEXT),
        ("window", pa.timestamp("ms", "UTC")),
        *((name, pa.int64()) for name in ("index", "count", "witness")),
        *((name, pa.float64()) for name in ("sum", "score", *MASS)),
    ]
)
_GRID = ("shift", "lowest", "highest")
_Columns: TypeAlias = dict[str, Any]


class Piece(NamedTuple):
    section: str
    kind: str
    columns: _Columns
    """Arrow arrays of the columns that this kind fills."""

    def numbers(self, column: str) -> Array:
        return self.columns[column].to_numpy()


def to_pieces(state: State) -> Iterator[Piece]:
    for section in state.sections.values():
        for kind, columns in _Writer(state, section).pieces():
            if len(columns["index"]):
                numbers = {name: pa.array(c) for name, c in columns.items() if isinstance(c, np.ndarray)}
                yield Piece(_json(section.dimensions), kind, columns | numbers)
    ids = [(base64.b64encode(state.ids.sketch).decode(), state.ids.rows)] if state.ids else []
    for kind, records in (("coverage", state.coverage), ("bad_files", state.bad_files.items()), ("ids", ids)):
        if names := [_json(record) for record in records]:
            yield Piece("[]", kind, {"name": text_column(np.arange(len(names)), names)})


def from_pieces(pieces: Iterable[Piece], state: State) -> State:
    """Fill an empty state."""
    found = {(piece.section, piece.kind): piece for piece in pieces}
    for names in state.sections:
        own = {kind: piece for (section, kind), piece in found.items() if section == _json(names)}
        if "rows" in own:
            state.sections[names] = Section.empty(state.settings, names, _keys(own["rows"], names))
            _fill(state.sections[names], own, state.weighted)

    def records(kind: str) -> list[Any]:
        piece = found.get(("[]", kind))
        return [json.loads(text) for text in piece.columns["name"].to_pylist()] if piece else []

    coverage = tuple(Segment(*record) for record in records("coverage"))
    ids = next((Ids(base64.b64decode(sketch), rows) for sketch, rows in records("ids")), None)
    return replace(state, coverage=coverage, bad_files=dict(records("bad_files")), ids=ids)


def text_column(codes: Array, values: Sequence[str]) -> Any:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(values, pa.string()), safe=False)


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _kind(family: str, what: str) -> str:
    return what if family == CLASS else f"{family}_{what}"


class _Writer:
    def __init__(self, state: State, section: Section) -> None:
        self._weighted, self._settings, self._section = state.weighted, state.settings, section
        self._classes = [_json(name) for name in state.settings.classes or ()]
        names = [name for name in section.dimensions if name is not WINDOW]
        slices = [_json(dict(zip(names, key, strict=False))) for key in section.groups if names]
        self._slices = pa.array(slices, pa.string()).dictionary_encode()
        starts = [key[-1] for key in section.groups if WINDOW in section.dimensions]
        self._windows = pa.array(starts, pa.timestamp("s", "UTC")).cast(SCHEMA.field("window").type)

    def pieces(self) -> Iterator[tuple[str, _Columns]]:
        counters = self._section.counters
        names = [*COUNTERS, *(f"unlabeled {name}" for name in self._classes)]
        # Every group has its first counter written, which is how the reader learns of it.
        index = np.flatnonzero((counters != 0) | (np.arange(counters.shape[1]) == 0))
        yield (
            "rows",
            self._cells(index, "", 1, names[: counters.shape[1]]) | {"count": counters.ravel()[index]},
        )
        for family, width in layout.totals_widths(self._settings).items():
            yield from self._totals(family, width, self._section.totals[family])
        for family, width in layout.bins_widths(self._settings, self._section.dimensions).items():
            write = self._exact if family in EXACT_KINDS else self._bins
            yield from write(family, width, self._section.bins[family])

    def _keys(self, entries: Array, family: str, width: int) -> _Columns:
        groups, columns = entries // width, {}
        if len(self._slices):
            columns["slice"] = self._slices.take(groups)
        if len(self._windows):
            columns["window"] = self._windows.take(groups)
        if self._classes and family in (CLASS, PAIR):
            columns["class"] = text_column(entries % len(self._classes), self._classes)
        if family == PAIR:
            columns["name"] = text_column(entries // len(self._classes), self._classes)
        return columns

    def _cells(self, index: Array, family: str, width: int, names: Sequence[str], lines: int = 1) -> _Columns:
        """Key the cells of an array that has `lines` for each entry, and `names` on its last axis."""
        keys = self._keys(index // (lines * len(names)), family, width)
        return keys | {"index": index, "name": text_column(index % len(names), names)}

    def _totals(self, family: str, width: int, totals: Totals) -> Iterator[tuple[str, _Columns]]:
        index = np.flatnonzero(totals.cells())
        cuts = np.array([-np.inf, *self._settings.cuts])
        columns = self._cells(index, family, width, MASS[:2], len(cuts))
        columns |= {"score": cuts[index // 2 % len(cuts)], "count": totals.counts.ravel()[index]}
        if totals.weighted:
            columns["sum"] = totals.weights.sum(axis=-1).ravel()[index]
        yield _kind(family, "thresholds"), columns
        sums = totals.sums.sum(axis=-1).ravel()
        index = np.flatnonzero(sums)
        yield _kind(family, "sums"), self._cells(index, family, width, SUMS) | {"sum": sums[index]}

    def _bins(self, family: str, width: int, bins: Bins) -> Iterator[tuple[str, _Columns]]:
        index = np.flatnonzero(np.repeat(bins.sizes, len(_GRID)))
        grids = np.column_stack([bins.shifts, bins.extremes]).ravel()
        yield _kind(family, "grids"), self._cells(index, family, width, _GRID) | {"score": grids[index]}
        index, edges = np.repeat(np.arange(len(bins)), bins.sizes), bins.edges()
        # Where no row is known to have the witness score, any score of the bin serves as well.
        witnessed = bins.mass[:, TIED_NEGATIVE] + bins.mass[:, TIED_POSITIVE] > 0
        witness = (bins.witnesses.view(np.int64) - edges.view(np.int64)) * witnessed
        columns = self._keys(index, family, width) | {"index": index, "score": edges, "witness": witness}
        yield _kind(family, "bins"), columns | dict(zip(MASS, bins.mass.T, strict=True))

    def _exact(self, family: str, width: int, bins: Bins) -> Iterator[tuple[str, _Columns]]:
        index, mass = np.repeat(np.arange(len(bins)), bins.sizes), bins.mass[:, POSITIVE]
        columns = self._keys(index, family, width) | {"index": index, "score": bins.witnesses}
        columns |= {"sum": mass} if self._weighted else {"count": mass.astype(np.int64)}
        if family == CONFUSION:
            names = self._classes if self._settings.task == "multiclass" else ["tn", "fp", "fn", "tp"]
            truth, cell = np.divmod(bins.witnesses.astype(np.int64), len(names))
            columns["name"] = text_column(cell, names)
            if self._classes:
                columns["class"] = text_column(truth, self._classes)
        yield family, columns


def _keys(rows: Piece, names: layout.Dimensions) -> list[Key]:
    firsts = np.flatnonzero([name == COUNTERS[0] for name in rows.columns["name"].to_pylist()])
    keys: list[Key] = [()] * len(firsts)
    if "slice" in rows.columns:
        keys = [tuple(json.loads(text).values()) for text in rows.columns["slice"].take(firsts).to_pylist()]
    if WINDOW in names:
        starts = rows.columns.get("window", pa.nulls(len(rows.columns["name"]))).take(firsts)
        milliseconds = starts.cast(pa.int64()).to_pylist()
        keys = [(*key, start and start // 1000) for key, start in zip(keys, milliseconds, strict=True)]
    return keys


def _fill(section: Section, pieces: dict[str, Piece], weighted: bool) -> None:
    def fill(array: Array, kind: str, column: str) -> Array:
        if kind in pieces and column in pieces[kind].columns:
            array.flat[pieces[kind].numbers("index")] = pieces[kind].numbers(column)
        return array

    fill(section.counters, "rows", "count")
    for family, totals in section.totals.items():
        totals = section.totals[family] = totals.grown(len(totals.counts), weighted)
        fill(totals.counts, _kind(family, "thresholds"), "count")
        fill(totals.weights[..., 0], _kind(family, "thresholds"), "sum")
        fill(totals.sums[..., 0], _kind(family, "sums"), "sum")
    for family, empty in section.bins.items():
        piece = pieces.get(family if family in EXACT_KINDS else _kind(family, "bins"))
        if piece is None:
            continue
        starts = starts_of(np.bincount(piece.numbers("index"), minlength=len(empty)))
        grids = fill(np.column_stack([empty.shifts, empty.extremes]), _kind(family, "grids"), "score")
        witnesses, mass = piece.numbers("score").copy(), np.zeros((starts[-1], MASS_COLUMNS))
        if family in EXACT_KINDS:
            mass[:, POSITIVE] = piece.numbers("sum" if weighted else "count")
        else:
            witnesses.view(np.int64)[:] += piece.numbers("witness")
            np.stack([piece.numbers(name) for name in MASS], axis=1, out=mass)
        shifts, extremes = grids[:, 0].astype(np.int64), grids[:, 1:].copy()
        section.bins[family] = Bins(starts, shifts, extremes, witnesses, mass, empty.carry)
