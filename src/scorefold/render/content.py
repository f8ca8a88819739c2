"""What a page shows and in which order, as strict JSON data that the page's script draws."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from ..errors import printable
from ..metrics.comparison import Comparison
from ..metrics.gates import Verdict
from ..state.layout import WINDOW
from . import summary, words
from .charts import Cast, Subject, charts_of
from .charts.shapes import BINNING, CONFIDENCE, Table
from .slider import slider
from .summary import Notes, Tiles


def content(subject: Subject, verdicts: Iterable[Verdict] = ()) -> dict[str, Any]:
    """Return the whole content of a report's or comparison's page."""
    cast = Cast(subject)
    models, lines, charts = cast.models, cast.lines, charts_of(cast)
    first = models[0].report
    head: list[Any] = [summary.requirements(list(verdicts))]
    if isinstance(subject, Comparison):
        title = f"Comparison of {len(models)} models"
        about = f"{_rows(cast)}, paired" if subject.paired else "Unpaired: each model on its own rows"
        head += [*summary.side_by_side(models, lines), summary.differences(subject.differences)]
    else:
        title, about = "Classification report", _rows(cast)
        head.append(summary.tiles(models[0]))
    notes = [printable(note) for note in subject.notes] + cast.notes
    # A slider starts at the matrix of the main threshold, so only other matrices need a place.
    matrices = charts["confusion"] * any(m.report.decisions or m.report.task != "binary" for m in models)
    cuts = [*(slider(line) for line in lines if line.stops), *charts["scores"], *charts["thresholds"]]
    choices = [line.name for line in lines] * (len(lines) > 3 or first.task != "binary")
    return assembled(
        title,
        about,
        [
            section("", [*head, Notes(notes)]),
            section("Predictions", matrices),
            section("Ranking", [*charts["roc"], *charts["pr"]]),
            section("Threshold", cuts, choices),
            section(
                "Probabilities", [*charts["calibration"], *map(summary.reliability, lines[: len(lines) == 1])]
            ),
            section("Slices" if first.task == "binary" else "Slices and classes", charts["slices"]),
            section("Over time", charts["time"]),
            section("All metrics", [summary.metrics(models)]),
        ],
    )


def section(title: str, blocks: Iterable[Any], choices: Sequence[str] = ()) -> dict[str, Any]:
    """Group charts, `Table`s, `Tiles`, `Notes` and `Slider`s, less the empty ones.

    With `choices`, the reader picks whose blocks are shown. No two sections may share a title.
    """
    shown = [{"type": type(block).__name__} | _plain(block) for block in blocks if not _empty(block)]
    return {"title": title, "blocks": shown, "choices": list(choices)}


def assembled(title: str, about: str, sections: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Return the content of a page with these sections, less the empty ones."""
    return {
        "title": title,
        "summary": about,
        "words": {"confidence": CONFIDENCE, "binning": BINNING},
        "sections": [one for one in sections if one["blocks"]],
    }


def _rows(cast: Cast) -> str:
    report = cast.models[0].report
    parts = [
        f"{report.rows:,} {'weighted ' * report._readings.state.weighted}row{'s' * (report.rows != 1)}",
        report.task,
    ]
    if report.task != "binary":
        parts.append(f"{report.settings.width:,} classes")
    elif report.rows:
        parts.append(f"prevalence {words.number(report.prevalence)}")
    place: dict[str, Any] = report.tags
    for name, value in report._key.items():
        windows = report.settings.windows if name is WINDOW and value is not None else None
        place["window" if name is WINDOW else name] = windows.show(int(value or 0)) if windows else value
    if report._class is not None:
        place["class"] = (report.settings.classes or ())[report._class]
    return ", ".join(parts + [words.place(place)] * bool(place))


def _empty(block: Any) -> bool:
    return block in (Notes([]), Tiles([])) or (isinstance(block, Table) and not block.rows)


def _plain(value: Any) -> Any:
    """Return JSON data, with None for what is not finite, and fractions no longer than drawing needs."""
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float):
        # A narrow axis, such as 0.49999 to 0.50001, needs many digits, and seconds since 1970 do too.
        return float(f"{value:.13g}") if math.isfinite(value) else None
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    return [_plain(part) for part in (value.tolist() if isinstance(value, np.ndarray) else value)]
