"""The dashboard, made of the parts of the HTML report, and the same numbers as plain JSON."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from ...errors import printable
from ...metrics.export import strict
from ...render import words
from ...render.charts import Cast, axes, charts_of
from ...render.charts.doubt import doubts, series_of
from ...render.charts.shapes import COLORS, GREY, METRIC_COLORS, Plot, Series, Table, color
from ...render.content import assembled, section
from ...render.page import asset, document
from ...render.slider import slider
from ...render.summary import Notes, Tile, Tiles
from ..status import Status, View
from . import tables
from .digest import Digest, views_of
from .figure import Figure
from .scene import Scene

_WINDOWS, _MOST_FIRING = 72, 8


def page() -> str:
    return document(assembled("scorefold monitor", "Loading.", []), asset("live.js"))


def numbers(scene: Scene) -> dict[str, Any]:
    status = scene.committed
    data = {
        "schema_version": 1,
        "trouble": scene.trouble,
        "counters": asdict(status.counters),
        "lags": [
            {"source": lag.role, "behind": lag.behind, "unit": lag.unit}
            for lag in scene.monitor.last_status.lags
        ],
        "watermark": status.watermark,
        "last_commit": status.last_commit,
        "label_delays": status.label_delays(),
        "alerts": scene.alerts.standings,
        "views": {name: scene.digests.of(view, sliced=True) for name, view in views_of(status).items()},
        "windows": scene.digests.history(status, _WINDOWS),
    }
    return dict(strict(data))


def content(scene: Scene) -> dict[str, Any]:
    status, views = scene.committed, views_of(scene.committed)
    digests = {name: scene.digests.of(view) for name, view in views.items()}
    history = scene.digests.history(status, _WINDOWS)
    notes = tables.notes(scene, list(digests.values())) + ["No prediction has come yet."] * (not views)
    named = [(tables.VIEWS[name], digest) for name, digest in digests.items()]
    overview = replace(
        tables.windows(scene, named),
        caption="A provisional view still waits for labels, and those that come first may not be typical.",
    )
    estimated = f" The estimate is of {tables.title(scene.digests.names[0])}, and uses no labels."
    overview = replace(overview, caption=overview.caption + estimated * ("Estimate" in overview.columns))
    head = [
        Notes(notes),
        Tiles(list(_tiles(scene, digests))),
        tables.alerts(scene.alerts.standings, _MOST_FIRING),
    ]
    sections = [
        section("", [*head, overview]),
        section("Over time", _plots(scene, history) if history else []),
    ]
    if name := _latest(digests):
        watched = tables.watched(scene, digests[name])
        sections.append(section("Watched columns", [replace(watched, caption=_when(name, digests[name]))]))
    # Curves and slices are of labels that can be trusted, if there are any.
    if name := next(
        (own for own in ("final", "1d", "current") if own in digests and digests[own].whole.labeled), None
    ):
        if scene.details[0] != (version := (name, views[name].version)):
            scene.details = version, _details(name, views[name], digests[name])
        sections.append(scene.details[1])
    return assembled(
        f"Monitor: {printable(scene.monitor.folder.name)}",
        f"Windows of {status.plan.windows}. {tables.progress(scene.monitor.last_status)}.",
        [*sections, section("Events", _events(status))],
    )


def _latest(digests: dict[str, Digest]) -> str | None:
    return next((name for name in ("closed", "current") if name in digests), None)


def _when(name: str, digest: Digest) -> str:
    return f"{tables.VIEWS[name]}: {words.name_of(digest.start)}"


def _tiles(scene: Scene, digests: dict[str, Digest]) -> Iterator[Tile]:
    def tile(title: str, figure: Figure, name: str, advice: str = "") -> Tile:
        details = [*doubts(figure.bounded, figure.interval), _when(name, digests[name])]
        return Tile(title, figure.text, details, advice)

    lead, latest = scene.digests.names[0], _latest(digests)
    if not latest:
        return
    if psi := digests[latest].whole.drift.get("psi"):
        yield tile("Score drift (PSI)", psi, latest, "Below 0.1 is commonly read as stable.")
    if estimate := digests[latest].estimates.get(lead):
        yield tile(f"Estimated {tables.title(lead)}", estimate, latest, tables.ASSUMPTION)
    name = "final" if "final" in digests else latest
    for metric in (lead, *tables.rates(scene)):
        if figure := digests[name].whole.metrics.get(metric):
            yield tile(tables.title(metric) + ", provisional" * digests[name].provisional, figure, name)


def _plots(scene: Scene, history: Sequence[Digest]) -> Iterator[Plot]:
    x, lead = axes.moments([digest.start for digest in history]), scene.digests.names[0]

    def plot(
        title: str, lines: Sequence[Series], caption: str = "", top: float = 1, zero: bool = False
    ) -> list[Plot]:
        lines = [line for line in lines if not all(map(math.isnan, line.y))]
        parts = [part for line in lines for part in (line.y, *(line.confidence or ()))]
        return [Plot("time", title, caption, x, axes.around("", parts, top, zero), lines)] if lines else []

    def series(name: str, tint: str, found: Sequence[Figure | None]) -> Series:
        figures = [figure or Figure() for figure in found]
        tips = [
            "\n".join([words.name_of(digest.start), f"{name} {own.text}", *doubts(own.bounded, own.interval)])
            for digest, own in zip(history, figures, strict=True)
        ]
        starts = [digest.start.timestamp() for digest in history]
        return series_of(
            name, tint, starts, [own.bounded for own in figures], [own.interval for own in figures], tips
        )

    def measured(name: str, caption: str = "") -> list[Plot]:
        settled = [None if own.provisional else own.whole.metrics.get(name) for own in history]
        provisional = [own.whole.metrics.get(name) if own.provisional else None for own in history]
        lines = [
            series("Estimated", COLORS[1], [own.estimates.get(name) for own in history]),
            # The intervals of a few early labels would flatten all else.
            replace(series("Provisional", GREY, provisional), confidence=None),
            series("From labels", COLORS[0], settled),
        ]
        return plot(tables.title(name), lines, caption)

    def counted(name: str, tint: str, values: Sequence[float]) -> Series:
        tips = [
            f"{words.name_of(own.start)}\n{name} {value:,}"
            for own, value in zip(history, values, strict=True)
        ]
        return replace(series(name, tint, list(map(Figure, values))), tips=tips)

    yield from measured(lead, tables.ASSUMPTION * any(digest.estimates for digest in history))
    lines = [series("Scores", COLORS[0], [own.whole.drift.get("psi") for own in history])]
    for number, name in enumerate(scene.digests.plan.watch[: len(COLORS) - 2], 2):
        found = [own.columns[name].drift.get("psi") for own in history]
        lines.append(series(words.name_of(name), color(number), found))
    caption = "Below 0.1 is commonly read as stable, and above 0.25 as a large shift."
    yield from plot("Drift (PSI)", lines, caption, math.inf, zero=True)
    for name in tables.rates(scene):
        yield from measured(name)
    yield from measured("prevalence")
    lines = [
        counted("Predictions", METRIC_COLORS["rows"], [own.predictions for own in history]),
        counted("Labeled", COLORS[0], [round(own.coverage * own.predictions) for own in history]),
    ]
    yield from plot("Rows", lines, top=math.inf, zero=True)


def _details(name: str, view: View, digest: Digest) -> dict[str, Any]:
    cast = Cast(view.report)
    charts = charts_of(cast, ("slices", "roc", "pr"))
    sliders = [slider(line) for line in cast.lines if line.stops and view.report.task == "binary"]
    notes = [f"These are provisional: {digest.pending:,} rows still wait for a label."] * digest.provisional
    blocks = [Notes(notes), *charts["slices"], *charts["roc"], *charts["pr"], *sliders]
    # The title stays the same from window to window, since the reader's choices are kept under it.
    return section(f"{tables.VIEWS[name]}, in detail", blocks)


def _events(status: Status) -> list[Table]:
    counts = asdict(status.counters)
    counts |= {f"rejected: {printable(why)}": count for why, count in counts.pop("rejected").items()}
    rows = [[name.replace("_", " ").capitalize(), f"{count:,}"] for name, count in counts.items() if count]
    delays = [[tables.percent(share), tables.lasting(own)] for share, own in status.label_delays().items()]
    return [
        Table("Since the folder was made", "", ["", "Count"], rows),
        Table("Label delay", "", ["Share of labels", "Came within"], delays),
    ]
