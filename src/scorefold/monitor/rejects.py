"""Finding the malformed events of a batch, counting them by reason, and keeping the latest in a file."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from ..counting.bins import Array, starts_of
from ..errors import ColumnError, printable, quoted
from ..sources.columns import Categories, Column, as_column, categories, take
from ..state.storage import reason
from ..state.values import plain

FAULTS = (ValueError, TypeError, OverflowError, pa.ArrowException, pl.exceptions.PolarsError)
FILE = "rejects.jsonl"
MOST_BYTES = 1 << 22
_MOST_A_COMMIT = 1000
_LONGEST = 1000
_PROBED = 16
Result = TypeVar("Result")
Probes: TypeAlias = dict[str, Callable[[Column], Any]]


class Part(NamedTuple):
    """Some events, with their columns by role."""

    columns: dict[str, Column]
    size: int
    source: str
    names: dict[str, tuple[str, ...]]
    untyped: Collection[str] = ()

    def taken(self, rows: Array) -> "Part":
        if len(rows) == self.size:
            return self
        columns = {role: take(loose_column(column), rows) for role, column in self.columns.items()}
        # The nulls that are left when stray lists or objects are taken out must not keep their type.
        columns |= {
            role: pa.nulls(len(rows))
            for role, own in columns.items()
            if isinstance(own, pa.Array) and own.null_count == len(rows) and pa.types.is_nested(own.type)
        }
        return self._replace(columns=columns, size=len(rows))

    def event(self, row: int) -> dict[str, Any]:
        return {
            ",".join(self.names[role]): _value(loose_column(own), row) for role, own in self.columns.items()
        }


def loose_column(values: Any, role: str = "event") -> Column:
    """Make a column even of values that do not go together, so that the odd ones can be taken out."""
    if isinstance(values, list) and not set(map(type, values)) <= {float}:
        return np.fromiter(values, object, len(values))
    return values if type(values) is np.ndarray and values.ndim else as_column(values, role)


def _value(column: Column, row: int) -> Any:
    if isinstance(column, dict):
        return {name: _value(part, row) for name, part in column.items()}
    with suppress(*FAULTS):
        value = column.values[column.codes[row]] if isinstance(column, Categories) else column[row]
        value = plain(value.as_py() if isinstance(value, pa.Scalar) else value)
        return value[:_LONGEST] if isinstance(value, str) else value
    return "?"


class _BadRowsError(ColumnError):
    """A fault whose rows are all known at once."""

    bad: Array


def refuse(bad: Array, role: str, problem: str) -> None:
    if bad.any():
        error = _BadRowsError(role, problem)
        error.bad = bad
        raise error


class Rejects:
    """The file's length is committed with the counts, so that a restart lists no event twice."""

    def __init__(self, folder: Path, saved: dict[str, Any]) -> None:
        self._path, self._size = folder / FILE, saved.get("size", 0)
        self.counts: Counter[str] = Counter(saved.get("counts", {}))
        self._lines: list[str] = []
        self._told: set[str] = set()
        with suppress(OSError):
            if self._path.stat().st_size > self._size:
                os.truncate(self._path, self._size)

    def add(self, source: str, kind: str, why: str, count: int, events: Iterable[Any]) -> None:
        """Count events under a short kind of reason, of which there are few."""
        if not count:
            return
        self.counts[kind] += count
        for event in islice(events, _MOST_A_COMMIT - len(self._lines)):
            event = event[:_LONGEST].decode(errors="replace") if isinstance(event, bytes) else event
            self._lines.append(
                json.dumps({"source": source, "kind": kind, "reason": why, "event": event}) + "\n"
            )
        if kind not in self._told:
            self._told.add(kind)
            message = "Rejected from %s: %s This and any more are listed in %s."
            logging.getLogger("scorefold").warning(message, source, printable(why), self._path)

    def sift(self, whole: Part, check: Callable[[Part], Result], probes: Probes) -> Iterator[Result]:
        """Yield what `check` makes of the events, in their order and without those that it refuses.

        `probes` check a role's column alone, which is quicker where it has many different bad values.
        """
        parts = [(whole, 0)] * bool(whole.size)
        while parts:
            part, tries = parts.pop()
            try:
                result = check(part)
            except FAULTS as error:
                probe, bad = probes.get(getattr(error, "role", "")), np.zeros(part.size, bool)
                faults = _probed(part, error, probe) if probe and tries > 1 else []
                for fault, rows in faults or [(error, np.flatnonzero(_culprits(error, part)))]:
                    self._add_rows(fault, part, rows)
                    bad[rows] = True
                # Halving keeps many different faults from costing a pass over all rows each.
                whole_again = faults or (tries < 2 and bad.any()) or isinstance(error, _BadRowsError)
                halves = np.array_split(np.flatnonzero(~bad), 1 if whole_again else 2)
                parts += [(part.taken(rows), tries + 1) for rows in halves[::-1] if len(rows)]
            else:
                yield result

    def _add_rows(self, error: Exception, part: Part, rows: Array) -> None:
        role, problem = (
            (error.role, error.problem) if isinstance(error, ColumnError) else ("event", reason(error))
        )
        names = part.names.get(role, ())
        place = f"column {quoted(names[0])}" if len(names) == 1 else role
        kind = "time" if role == "label time" else role.split()[0]
        self.add(part.source, kind, f"{place}: {problem}", len(rows), map(part.event, rows.tolist()))

    def save(self) -> dict[str, Any]:
        if self._lines:
            content, self._lines = "".join(self._lines).encode()[: MOST_BYTES // 2], []
            if self._size + len(content) > MOST_BYTES:
                with suppress(FileNotFoundError):
                    os.replace(self._path, self._path.with_suffix(".1.jsonl"))
            with open(self._path, "ab") as file:
                file.write(content[: content.rfind(b"\n") + 1])
                self._size = file.tell()
        return {"size": self._size, "counts": self.counts}


def _probed(part: Part, error: Any, probe: Callable[[Column], Any]) -> list[tuple[Exception, Array]]:
    """Try each distinct value of a column, and return the faults with their rows."""
    try:
        codes, values = categories(loose_column(part.columns[error.role]), "")
    except FAULTS:
        return []
    order, starts = np.argsort(codes, kind="stable"), starts_of(np.bincount(codes))
    column, faults = np.fromiter(values, object, len(values)), list[tuple[Exception, Array]]()
    for first in range(0, len(values), _PROBED):
        with suppress(*FAULTS):
            probe(column[first : first + _PROBED])
            continue
        for code in range(first, min(first + _PROBED, len(values))):
            try:
                probe(column[code : code + 1])
            except ColumnError as fault:
                faults.append((fault.with_traceback(None), order[starts[code] : starts[code + 1]]))
    return faults


def _culprits(error: Exception, part: Part) -> Array:
    """Find the rows that are sure to have this fault."""
    bad = np.full(part.size, part.size == 1)
    if isinstance(error, _BadRowsError):
        return error.bad
    if isinstance(error, ColumnError):
        column = part.columns.get(error.role)
        if error.row is not None:
            bad[error.row] = True
            with suppress(*FAULTS):
                codes = bad if column is None else categories(loose_column(column), "").codes
                bad = codes == codes[error.row]
        elif isinstance(column, pa.Array) and error.problem.startswith("has the type"):
            bad |= column.is_valid().to_numpy(zero_copy_only=False)
    return bad
