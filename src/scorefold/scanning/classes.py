"""Finding the classes of a scan that did not name them."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from ..errors import ColumnError, SettingsError, option
from ..sources.columns import as_column, categories
from ..sources.labels import name_readings
from ..sources.numbers import is_list, is_text, row_width
from ..sources.source import Piece
from ..state.settings import MOST_CLASSES
from ..state.values import MISSING_TEXT, Value, label_key, plain, sort_key
from .roles import Roles


def undecided(given: dict[str, Any], roles: Roles) -> bool:
    """Tell whether the data has a say in the classes."""
    binary = given.get("positive") is not None or given.get("negative")
    several = given.get("multilabel") or len(roles.columns["labels"]) > 1
    return given.get("classes") is None and bool(several or not binary)


class Survey(NamedTuple):
    """What some rows show of the classes."""

    width: int | None = None
    """The length of a row of scores, or for multilabel of labels."""
    seen: dict[Value, Value] | None = None
    """The labels and predictions, by their `label_key`, where the width does not tell."""

    @staticmethod
    def joined(surveys: Iterable["Survey"]) -> "Survey":
        total = Survey()
        for width, seen in surveys:
            total = Survey(total.width or width, total.seen if seen is None else seen | (total.seen or {}))
            if len(total.seen or ()) > MOST_CLASSES:
                raise SettingsError(f"The labels have more classes than the limit of {MOST_CLASSES:,}.")
        return total


def survey(given: dict[str, Any], roles: Roles, pieces: Iterable[Piece]) -> Survey:
    def of(piece: Piece) -> Survey:
        try:
            return _multilabel(roles, piece) if given.get("multilabel") else _single(roles, piece)
        except ColumnError as error:
            raise roles.located(error, piece) from None

    return Survey.joined(map(of, islice(pieces, 1 if given.get("multilabel") else None)))


def _single(roles: Roles, piece: Piece) -> Survey:
    if len(roles.columns["scores"]) == 1:
        return Survey(row_width(as_column(roles.arguments(piece, "scores"), "scores")))
    columns = (
        (role, roles.arguments(piece, role)) for role in ("predictions", "labels") if roles.columns[role]
    )
    values = (value for role, column in columns for value in categories(as_column(column, role), role).values)
    return Survey(seen={label_key(value): plain(value) for value in values})


def _multilabel(roles: Roles, piece: Piece) -> Survey:
    if len(roles.columns["labels"]) > 1:
        return Survey()
    labels = as_column(roles.arguments(piece, "labels"), "labels")
    if not (isinstance(labels, pa.Array) and is_list(labels.type) and is_text(labels.type.value_type)):
        return Survey(row_width(labels))
    return Survey(seen=dict.fromkeys(map(label_key, categories(labels.flatten(), "labels").values)))


def decide(given: dict[str, Any], roles: Roles, found: Survey) -> Any:
    """Return the classes, or None for binary labels."""
    labels, scores = roles.columns["labels"], roles.columns["scores"]
    if given.get("multilabel"):
        if len(labels) > 1 or found.seen is None:
            return labels if len(labels) > 1 else found.width
        if len(scores) < 2:
            raise SettingsError(
                f"Labels that list their classes need {option('classes')}, in the order of the scores."
            )
        return _of_columns(scores, set(found.seen) - {None}) or scores
    if len(scores) == 1:
        return found.width if found.width and found.width > 2 else None
    absent = {None, label_key(given.get("ignore_label")), *MISSING_TEXT - {"none"}}
    seen = {key: value for key, value in (found.seen or {}).items() if key not in absent}
    return _of_columns(scores, set(seen)) if scores else _of_values(seen)


def _of_values(seen: dict[Value, Value]) -> Any:
    if seen.keys() <= {0, 1} or seen.keys() <= {-1, 1} or any(isinstance(key, float) for key in seen):
        return None
    if all(isinstance(key, int) and 0 <= key < 2 * len(seen) + 10 for key in seen) and 0 in seen:
        return max(map(int, map(str, seen))) + 1
    if len(seen) <= 2:
        return None  # Two labels are binary, and which is positive is never guessed.
    return [seen[key] for key in sorted(seen, key=lambda key: sort_key((key,)))]


def _of_columns(names: tuple[str, ...], seen: set[Value]) -> Any:
    """Read the classes off the score columns' names, or take them to be 0..K-1."""
    for reading in name_readings(names):
        keys = list(map(label_key, reading))
        numbered = all(isinstance(key, int) for key in keys)
        if (seen <= set(keys) if seen else numbered) and len(set(keys) - {None}) == len(names):
            if set(keys) == {0, 1}:
                return None
            return (
                sorted(keys, key=lambda key: sort_key((key,)))
                if numbered
                else [name.strip() for name in reading]
            )
    if seen <= set(range(len(names))) or len(names) == 2:
        return len(names) if len(names) > 2 else None
    return list(names)  # The first label that is none of them is then refused, with its row.
