"""Comparing models: score columns on the same rows, or states that were counted apart."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..accumulator import Accumulator
from ..errors import SettingsError, option, quoted
from ..merging import merge
from ..metrics.comparison import Comparison
from ..metrics.report import Report
from ..scanning.roles import names_of

MOST_MODELS = 32
_QUESTION = ("positive", "classes", "multilabel")
"""The settings that say what a model is asked."""


def compare(data: Any, **options: Any) -> Comparison:
    """Compare two or more `score` columns of files or frames, which are read together and then once more.

    The keywords are those of `scan`. Without any, `data` is a list or dict of accumulators, reports or
    saved states, and the comparison is unpaired.
    """
    if options.keys() - {"progress"}:
        from .columns import compare_columns

        _check_count(names_of(options.get("score")))
        return compare_columns(data, options)
    if not isinstance(data, Mapping):
        several = isinstance(data, Iterable) and not isinstance(data, str) and not hasattr(data, "columns")
        parts = list(data) if several else [data]
        data = dict(zip(_names(parts), parts, strict=True))
    _check_count(list(data))
    reports = {
        str(name): own if isinstance(own, Report) else merge(own).finalize() for name, own in data.items()
    }
    (first_name, first), *others = reports.items()
    for name, other in others:
        if differing := [own for own in first.settings.differences(other.settings) if own in _QUESTION]:
            raise SettingsError(
                f"{quoted(first_name)} and {quoted(name)} differ in {' and '.join(differing)}, so they "
                "answer different questions. Count both with the same."
            )
    return Comparison(reports)


def _names(parts: list[Any]) -> list[str]:
    """Name models by their files or tags, as shortly as tells them apart."""
    paths = [os.fspath(part) if isinstance(part, str | os.PathLike) else "" for part in parts]
    tags = [part.tags if isinstance(part, Accumulator | Report) else {} for part in parts]
    for names in (
        [os.path.basename(path.rstrip("/")).removesuffix(".state") for path in paths],
        paths,
        [", ".join(f"{name}={value}" for name, value in own.items()) for own in tags],
    ):
        if all(names) and len(set(names)) == len(names):
            return names
    return [f"model {number}" for number in range(1, len(parts) + 1)]


def _check_count(models: Any) -> None:
    if not 2 <= len(models) <= MOST_MODELS:
        raise SettingsError(
            f"A comparison takes 2 to {MOST_MODELS} models, not {len(models)}. Name each one's column with "
            f"{option('score')}, or give a saved state for each and no options."
        )
