"""Monitors' folders as accumulators, so that they merge with each other and with saved states."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ..accumulator import Accumulator, Duplicates
from ..errors import SettingsError, listed, option, quoted
from ..merging import merge
from ..state import layout, reshape
from ..state.coverage import Segment
from ..state.section import Section
from ..state.settings import Settings
from ..state.state import State
from ..state.storage import PathLike
from .status import Status, View, read_status
from .store import is_folder, under


def gathered(
    paths: Sequence[PathLike],
    since: Any = None,
    until: Any = None,
    duplicates: Duplicates = "refuse",
    every: str | None = None,
) -> Accumulator:
    """Merge the windows of monitors' folders, running or not, and of state files, within a span of time.

    Without `every`, all windows become days if any of them has been rolled up.
    """
    parts, files = [], [path for path in paths if not is_folder(path)]
    with ExitStack() as stack:
        statuses = [(str(path), stack.enter_context(read_status(path))) for path in paths if is_folder(path)]
        chosen = [_chosen(name, status, since, until) for name, status in statuses]
        every = every or ("1d" if any(view.rolled_up for views in chosen for view in views) else None)
        for (name, status), views in zip(statuses, chosen, strict=True):
            own = State.empty(status.plan.settings)
            for length in ("1d" if any(view.rolled_up for view in views) else None, every):
                own = reshape.narrowed(own, {"every": length}) if length else own
            # One state now holds all windows, so it gets the budget of a scan.
            settings = replace(own.settings, total_bins=max(own.settings.total_bins, Settings().total_bins))
            state = replace(_added(views, settings), coverage=_coverage(status, since, until))
            parts.append(Accumulator._of(state, name=name))
            for remark in _remarks(status, views):
                logging.getLogger("scorefold").warning("%s: %s", name, remark)
    if files:
        saved = merge(files, duplicates=duplicates, allow_missing=True)
        saved = saved if since is until is None else saved.select(since=since, until=until)
        parts.append(saved.select(every=every) if every else saved)
        parts[-1]._name = listed(map(str, files), 3)
    return parts[0] if len(parts) == 1 else merge(parts, duplicates=duplicates, allow_missing=True)


def _chosen(name: str, status: Status, since: Any, until: Any) -> list[View]:
    span, views = reshape.span_of(status.plan.settings, since, until), []
    for view in status.windows:
        start, end = view.start.timestamp(), view.end.timestamp()
        for given, moment in zip((since, until), span, strict=True):
            if start < moment < end:
                raise SettingsError(
                    f"{quoted(given)} lies inside a day that {name} has rolled up. "
                    f"Give its start, {view.start.isoformat()}."
                )
        views += [view] * (span[0] <= start < span[1])
    return views


def _added(views: Sequence[View], settings: Settings) -> State:
    """Add in halves, since each sum copies all windows so far."""
    if len(views) > 1:
        return _added(views[: len(views) // 2], settings).plus(_added(views[len(views) // 2 :], settings))
    if not views:
        return State.empty(settings)
    assert settings.windows
    state, start, sections = views[0].state, settings.windows.start(int(views[0].start.timestamp())), {}
    for names in layout.sections(settings):
        own = state.sections[tuple(name for name in names if name is not layout.WINDOW)]
        keys = [key + (start,) * (layout.WINDOW in names) for key in own.groups]
        sections[names] = Section.empty(settings, names).plus(own, keys, settings, state.weighted)
    return replace(state, settings=settings, sections=sections)


def _coverage(status: Status, since: Any, until: Any) -> tuple[Segment, ...]:
    """Name the folder, which its copies share, and the partitions, files or log that it is reading."""
    saved = status._head["entries"]
    kafka, columns = saved.get("position/predictions/offsets", {}), status.plan.columns
    stamps: dict[str, Any] = {
        "columns": str([columns[role] for role in ("labels", "scores", "predictions")]),
        "where": saved["plan"]["where"] or "",
    }
    cluster, topic = saved.get("position/predictions/cluster", ""), saved.get("source/predictions", [""])[-1]
    read = [(f"{topic}, partition {own}", cluster, at) for own, at in kafka.items()]
    for own in under(saved, "position/predictions/").items():
        match own:
            case name, {"fingerprint": fingerprint, "rows": rows}:
                read.append((name, fingerprint, rows))
            case "log", {"current": {"marks": [mark, _], "offset": offset}}:
                read.append((topic, str(mark), offset))
    segments = [
        Segment("", saved["id"], 0, 1),
        *(Segment(name, mark, 0, end, **stamps) for name, mark, end in read),
    ]
    span = reshape.span_of(status.plan.settings, since, until)
    return tuple(own if span == reshape.ALL_TIME else own.selected({}, span) for own in segments)


def _remarks(status: Status, views: Sequence[View]) -> list[str]:
    counters, pending = status.counters, sum(view.pending for view in views)
    counted = (
        (pending, "predictions still wait for their label, so their windows are provisional."),
        (sum(counters.rejected.values()), "malformed events were rejected. See rejects.jsonl there."),
        (counters.ignored, "events were ignored, by the mask or ignore_label."),
        (counters.orphans, "labels never met their prediction."),
        (counters.other, f'predictions are in the slice "(other)", past {option("max_slices")}.'),
        (counters.aged_out, f"predictions have passed the {option('retention')}."),
        (counters.offsets_lost, "Kafka offsets were deleted before they were read."),
        (counters.gaps, "times a source was replaced before it was known to have been read."),
    )
    withheld = dict.fromkeys(f"Labels are withheld. {view.withheld}" for view in views if view.withheld)
    return [*(f"{count:,} {what}" for count, what in counted if count), *withheld]
