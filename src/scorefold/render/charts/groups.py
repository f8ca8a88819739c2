"""The charts of slices, classes and time windows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from ...errors import printable
from ...metrics import worst
from ...metrics.report import Report
from .. import words
from . import axes
from .doubt import Readout, doubts
from .lines import Model
from .shapes import METRIC_COLORS, Axis, Numbers, Plot, Ranking, Series, Table

MOST_ROWS = 10_000
MOST_WINDOWS = 400
_LONGEST = 200


def _lead(models: Sequence[Model]) -> str:
    return "roc_auc" if any(model.report._has_scores for model in models) else "accuracy"


def _axis(title: str, series: Sequence[Series], *more: Numbers, top: float = 1) -> Axis:
    parts = [part for one in series for part in (one.y, *(one.confidence or ()), *(one.binning or ()))]
    return axes.around(title, [*parts, *more], top)


def slices(models: Sequence[Model]) -> Iterator[Ranking]:
    """Yield a ranking for each slice column, and one of the classes."""
    for column in dict.fromkeys(name for model in models for name in model.report._free_columns):
        groups = [model.report.by(column) if column in model.report._free_columns else {} for model in models]
        if any(groups):
            yield _ranking(words.name_of(column), models, groups, _lead(models))
    if any(model.report.per_class and model.report.rows for model in models):
        metric = "f1" if _lead(models) == "accuracy" else "roc_auc"
        yield _ranking("class", models, [model.report.per_class for model in models], metric)


def _ranking(
    name: str, models: Sequence[Model], groups: Sequence[Mapping[Any, Report]], metric: str
) -> Ranking:
    ranked = [dict(worst.first(own, None, metric)) for own in groups]
    # Each slice comes as early as any model ranks it.
    places = sorted(
        ((place, key) for own in ranked for place, key in enumerate(own)), key=lambda pair: pair[0]
    )
    every = list(dict.fromkeys(key for _, key in places))
    keys, title, several = every[:MOST_ROWS], words.TITLES[metric], len(models) > 1
    parts = [next(own[key] for own in ranked if key in own) for key in keys]
    series = []
    columns: list[tuple[str, list[str]]] = []
    for model, own in zip(models, ranked, strict=True):
        readout = Readout(metric, [own.get(key) for key in keys])
        series.append(readout.series(model.name or title, model.color))
        columns += readout.columns(model.name or title, several).items()
    columns.append(("Rows", [f"{part.rows:,}" for part in parts]))
    if parts[0].task == "binary":
        columns.append(("Positives", [words.amount(part._labeled[0].positives) for part in parts]))
    for rate in ("precision", "recall") if models[0].decided and not several else ():
        rates = [words.number(getattr(part._decided, rate)) for part in parts]
        columns.append((words.TITLES[rate] + models[0].place, rates))
    caption = (
        "They are ranked by the best that each could be, so a few unlucky rows crowd out no real problem."
    )
    caption += f" These are {len(keys):,} of {len(every):,}." * (len(keys) < len(every))
    # Long names, such as addresses, often differ only at their ends, and are searched by them.
    names = [
        printable(key[:_LONGEST]) if key and isinstance(key, str) else words.name_of(key) for key in keys
    ]
    titles, texts = zip((name, names), *columns, strict=True)
    overall = [model.report.metric(metric).value for model in models]
    table = Table(f"{title} by {name}, worst first", caption, titles, list(zip(*texts, strict=True)))
    return Ranking(table, _axis(title, series, overall), series, overall)


def time(models: Sequence[Model]) -> Iterator[Plot]:
    """Yield plots of the latest windows. A window that one model lacks is a gap in its line."""
    every = sorted({start for model in models for start in model.report.windows if start is not None})
    if not (starts := every[-MOST_WINDOWS:]):
        return
    x, seconds = axes.moments(starts), [start.timestamp() for start in starts]
    cropped = f" (last {len(starts)} of {len(every):,} windows)" * (starts != every)
    parts = {model.name: list(map(model.report.windows.get, starts)) for model in models}
    for title, metrics in _panels(models).items():
        counted, series = title == "Rows", []
        for model, metric in product(models, metrics):
            readout = Readout(metric, parts[model.name])
            name = model.name or (metric.title() if counted else words.TITLES[metric])
            texts = [words.amount(own.value) if counted else words.number(own) for own in readout.values]
            tips = [
                "\n".join([words.name_of(start), f"{name} {text}", *doubts(value, ends)])
                for start, text, value, ends in zip(
                    starts, texts, readout.values, readout.intervals, strict=True
                )
            ]
            tint = model.color if model.name else METRIC_COLORS.get(metric, model.color)
            if not all(math.isnan(own.value) for own in readout.values):
                series.append(readout.series(name, tint, seconds, tips))
        if series:
            y = _axis("", series, [0] * counted, top=math.inf if counted else 1)
            yield Plot("time", f"{title} over time{cropped}", "", x, y, series)


def _panels(models: Sequence[Model]) -> dict[str, list[str]]:
    """Name each plot over time, and its metrics. Several models get only one metric a plot."""
    first, lead = models[0], _lead(models)
    panels = {words.TITLES[lead]: [lead]}
    if len(models) > 1:
        alike = all(model.place == first.place for model in models)
        return panels | ({f"F1{first.place}": ["f1"]} if alike else {})
    panels[f"Precision and recall{first.place}"] = ["precision", "recall"]
    if first.report.task != "multiclass":
        means = not math.isnan(first.report.mean_score)
        panels["Prevalence" + " and mean score" * means] = ["prevalence", "mean_score"]
    return panels | {"Rows": ["rows", *["unlabeled"] * bool(first.report.unlabeled)]}
