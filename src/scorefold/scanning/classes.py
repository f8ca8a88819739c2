"""Finding the classes of a scan that did not name them."""

from collections.abc import Iterable
from typing import Any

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


def discover(given: dict[str, Any], roles: Roles, pieces: Iterable[Piece]) -> Any:
    """Return the classes that these pieces show, or None for binary labels."""
    seen: dict[Value, Value] = {}
    for piece in pieces:
        try:
            if given.get("multilabel"):
                return _multilabel(roles, piece)
            if len(roles.columns["scores"]) == 1:
                width = row_width(as_column(roles.arguments(piece, "scores"), "scores"))
                return width if width and width > 2 else None
            for role in ("labels", "predictions"):
                if roles.columns[role]:
                    values = categories(as_column(roles.arguments(piece, role), role), role).values
                    seen = {label_key(value): plain(value) for value in values} | seen
        except ColumnError as error:
            raise roles.located(error, piece) from None
        if len(seen) > MOST_CLASSES:
            raise SettingsError(f"The labels have more classes than the limit of {MOST_CLASSES:,}.")
    for absent in (None, label_key(given.get("ignore_label")), *MISSING_TEXT - {"none"}):
        seen.pop(absent, None)
    if len(roles.columns["scores"]) == 1:
        return None
    return _of_columns(roles.columns["scores"], set(seen)) if roles.columns["scores"] else _of_values(seen)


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


def _multilabel(roles: Roles, piece: Piece) -> Any:
    if len(roles.columns["labels"]) > 1:
        return roles.columns["labels"]
    labels = as_column(roles.arguments(piece, "labels"), "labels")
    if not (isinstance(labels, pa.Array) and is_list(labels.type) and is_text(labels.type.value_type)):
        return row_width(labels)
    if len(roles.columns["scores"]) < 2:
        raise SettingsError(
            f"Labels that list their classes need {option('classes')}, in the order of the scores."
        )
    seen = set(map(label_key, categories(labels.flatten(), "labels").values)) - {None}
    return _of_columns(roles.columns["scores"], seen) or roles.columns["scores"]
