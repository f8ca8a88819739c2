"""Which column plays which part, and how a piece becomes an update."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..errors import ColumnError, InputError, SettingsError, quoted
from ..sources.batch import slice_role
from ..sources.columns import as_column, categories, kept_rows
from ..sources.source import Piece, Wanted
from ..state.values import from_text
from ..tally import Counter


def names_of(columns: Any) -> tuple[str, ...]:
    if columns is None or isinstance(columns, str | int):
        return () if columns is None else (str(columns),)
    if not isinstance(columns, Iterable):
        raise SettingsError(f"Columns are given by name, not as {quoted(columns)}.")
    return tuple(map(str, columns))


@dataclass(frozen=True)
class Roles:
    columns: dict[str, tuple[str, ...]]
    """The names of the columns for each argument of an update."""
    by: tuple[str, ...]
    where: Any

    def wanted(self) -> Wanted:
        of = self.columns
        labels = of["labels"] + of["predictions"] + of["mask"]
        return Wanted(of["scores"] + of["weights"], labels, self.by, of["time"] + of["ids"], self.where)

    @property
    def scored(self) -> bool:
        return bool(self.columns["scores"])

    def stamps(self) -> dict[str, str]:
        """Return what the segments of a scan record. Two that share `columns` count the same predictions."""

        def spelled(*roles: str) -> str:
            names = [[name.strip().casefold() for name in self.columns[role]] for role in roles]
            return json.dumps(names, separators=(",", ":"))

        return {
            "columns": spelled("labels", "scores" if self.scored else "predictions", "mask"),
            "other_columns": spelled("weights", "predictions", "time", "ids"),
            "where": self.where.identity if self.where else "",
        }

    def passing(self, piece: Piece) -> Piece:
        """Keep the rows that pass the filter."""
        if not self.where:
            return piece
        mask = self.where.rows(piece.columns, piece.untyped)
        columns = {
            name: kept_rows(as_column(piece.columns[name], name), mask) for name in self.wanted().counted
        }
        return piece._replace(columns=columns, place=lambda row: piece.place(int(mask.nonzero()[0][row])))

    def arguments(self, piece: Piece, role: str) -> Any:
        columns = {name: piece.columns[name] for name in self.columns[role]}
        return columns if len(columns) > 1 else next(iter(columns.values()), None)

    def count(self, piece: Piece, tally: Counter, strict: bool) -> int:
        try:
            others = {role: self.arguments(piece, role) for role, names in self.columns.items() if names}
            if self.by:
                others["by"] = {name: self._slice(piece, name) for name in self.by}
            return tally.update(strict, others.pop("labels"), others.pop("scores", None), others)
        except ColumnError as error:
            raise self.located(error, piece) from None

    def _slice(self, piece: Piece, name: str) -> Any:
        if name not in piece.untyped:
            return piece.columns[name]
        found = categories(as_column(piece.columns[name], slice_role(name)), slice_role(name))
        return found.mapped(lambda value: from_text(value) if isinstance(value, str) else value)

    def located(self, error: ColumnError, piece: Piece) -> InputError:
        """Name the file, the row and the column of a fault."""
        role, _, own = error.role.partition(" ")
        names = self.columns.get(role, (role,))
        column = f"column {own or quoted(names[0])}" if own or len(names) == 1 else f"the {role}"
        row = "" if error.row is None else f", {piece.place(error.row)}"
        return InputError(f"{piece.source.name}{row}, {column}: {error.problem}")
