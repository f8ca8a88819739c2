"""The same counts under other settings: fewer thresholds or slices, longer windows, tags as columns.

Each histogram is summed from the closest section that the state keeps, and has its precision.
"""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import MergeError, SettingsError, listed, option, quoted
from . import layout
from .layout import WINDOW, Dimensions
from .section import Section
from .settings import Settings
from .state import State
from .values import Value, from_text, plain

ALL_TIME = (-math.inf, math.inf)
_NO_WINDOWS = f"There are no windows. Count the rows with {option('time')}."


def aligned(one: State, other: State) -> tuple[State, State]:
    """Make columns of the tags in which two states differ. One without rows or tags takes the other's."""
    if (one.tags, one.tag_columns) == (other.tags, other.tag_columns):
        return one, other
    if one.blank or other.blank:
        model = other if one.blank else one

        def dressed(state: State) -> State:
            by = model.tag_columns + state.settings.by
            empty = State.empty(replace(state.settings, by=by))
            return replace(empty, tags=model.tags, tag_columns=model.tag_columns)

        return (dressed(one), other) if one.blank else (one, dressed(other))
    differing = {name for name in one.tags | other.tags if one.tags.get(name) != other.tags.get(name)}
    names = differing | {*one.tag_columns, *other.tag_columns}
    try:
        return with_tag_columns(one, names), with_tag_columns(other, names)
    except SettingsError as error:
        raise MergeError(f"their tags {listed(sorted(names))} cannot become slice columns. {error}") from None


def with_tag_columns(state: State, names: Collection[str]) -> State:
    columns = tuple(sorted({*names, *state.tag_columns}))
    if columns == state.tag_columns:
        return state
    settings = replace(state.settings, by=columns + state.settings.by[len(state.tag_columns) :])
    tags = {name: value for name, value in state.tags.items() if name not in columns}
    return replace(_regrouped(state, settings, {}, ALL_TIME), tags=tags, tag_columns=columns)


def narrowed(
    state: State,
    changes: Mapping[str, Any],
    values: Mapping[str, list[Value]] | None = None,
    span: tuple[float, float] = ALL_TIME,
) -> State:
    """Change `thresholds`, `by` or `every`, and keep only some slice values and a span of windows."""
    old, values = state.settings, values or {}
    settings = replace(old, **changes, timezone=old.timezone if changes.get("every", True) else "UTC")
    for name, asked, known in (
        ("thresholds", settings.cuts, old.cuts),
        ("by", (*settings.by, *values), old.by),
    ):
        if strays := sorted(set(asked) - set(known), key=str):
            raise SettingsError(
                f"The rows were not counted with {listed(strays)} in {option(name)}. "
                f"Choose from [{listed(known)}], or count them again."
            )
    if settings.windows and not (old.windows and old.windows.fits_into(settings.windows)):
        misfit = f"Windows of {old.every} do not add up to {settings.every}. Choose a multiple."
        raise SettingsError(misfit if old.windows else _NO_WINDOWS)
    values = {name: _matched(state, name, asked) for name, asked in values.items()}
    own = tuple(name for name in settings.by if name not in state.tag_columns)
    out = _regrouped(state, replace(settings, by=state.tag_columns + own), values, span)
    if settings.cuts != old.cuts:
        kept = np.searchsorted(old.cuts, settings.cuts)
        for section in out.sections.values():
            section.totals = {kind: totals.at_thresholds(kept) for kind, totals in section.totals.items()}
    if not values and span == ALL_TIME:
        return out
    coverage = []
    for segment in state.coverage:
        tags = json.loads(segment.tags or "{}")
        rows = {name: kept for name, kept in values.items() if name not in tags}
        if all(tags[name] in values[name] for name in values.keys() - rows):
            coverage.append(segment.selected(rows, span) if rows or span != ALL_TIME else segment)
    return replace(out, coverage=tuple(coverage), ids=None)


def _matched(state: State, name: str, asked: list[Value]) -> list[Value]:
    """A value may be given as the other of text and number, as on a command line."""

    def loose(value: Value) -> Value:
        return from_text(value) if isinstance(value, str) else value

    present = dict.fromkeys(value for (value,) in state.sections[(name,)].groups)
    exact, absent = set(asked), {loose(value) for value in asked if value not in present}
    found = [value for value in present if value in exact or loose(value) in absent]
    if present and not found:
        raise SettingsError(f"No row has {listed(asked)} in {quoted(name)}. Choose from {listed(present)}.")
    return found


def span_of(settings: Settings, since: Any, until: Any) -> tuple[float, float]:
    """Read two starts of windows, of which either may be None."""

    def start(given: Any) -> int:
        if not (windows := settings.windows):
            raise SettingsError(_NO_WINDOWS)
        try:
            moment = windows.moment(str(plain(given)))
        except ValueError:
            raise SettingsError(f"{quoted(given)} is no time. Write it as 2026-03-14T09:00Z.") from None
        if windows.start(moment) != moment:
            raise SettingsError(
                f"{quoted(given)} lies inside a window of {windows}. "
                f"Give the start of one, such as {windows.show(windows.start(moment)).isoformat()}."
            )
        return moment

    span = -math.inf if since is None else start(since), math.inf if until is None else start(until)
    if span[0] >= span[1]:
        raise SettingsError(f"{option('since')} must come before {option('until')}, which is left out.")
    return span


def _regrouped(
    state: State, settings: Settings, values: Mapping[str, list[Value]], span: tuple[float, float]
) -> State:
    old, windows = layout.dimensions(state.settings), settings.windows
    filtered = {*values, *([] if span == ALL_TIME else [WINDOW])}
    allowed = {name: set(kept) for name, kept in values.items()}
    # Thresholds are left as they are, so that the totals keep their shape.
    counted = replace(settings, thresholds=state.settings.thresholds)

    def passes(key: dict[Any, Any]) -> bool:
        in_time = span == ALL_TIME or (key[WINDOW] is not None and span[0] <= key[WINDOW] < span[1])
        return in_time and all(key[name] in kept for name, kept in allowed.items())

    def moved(name: Any, key: dict[Any, Any]) -> Value:
        value = key.get(name, state.tags.get(name))
        return windows.start(value) if windows and name is WINDOW and value is not None else value

    def section(names: Dimensions) -> Section:
        needed = filtered | (set(names) & set(old))
        source = next(section for own, section in state.sections.items() if needed <= set(own))
        keys = [dict(zip(source.dimensions, key, strict=True)) for key in source.groups]
        kept = [number for number, key in enumerate(keys) if passes(key)]
        targets = [tuple(moved(name, keys[number]) for name in names) for number in kept]
        source = source.take(np.array(kept, np.int64)) if len(kept) < len(keys) else source
        return Section.empty(counted, names).plus(source, targets, counted, state.weighted)

    return replace(
        state, settings=settings, sections={names: section(names) for names in layout.sections(settings)}
    )
