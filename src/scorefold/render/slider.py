"""The threshold slider: all that it shows at each of its stops, so that the page computes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..metrics.choice import Choice
from ..metrics.names import Metric
from ..metrics.sampling import LEVEL
from . import words
from .charts import confusion
from .charts.lines import Line
from .charts.shapes import CONFIDENCE, Matrix, Table

_RATES = ("precision", "recall", "f1", "false_positive_rate", "accuracy")
_MOST_SHORTCUTS = 6


@dataclass(frozen=True)
class Slider:
    title: str
    caption: str
    rule: str
    owner: str
    color: str
    matrix: Matrix
    """This and `rates` are frames, which each stop fills."""
    rates: Table
    stops: Sequence[dict[str, Any]]
    start: int
    shortcuts: Sequence[tuple[str, int]]
    """The text of each button, and its stop."""


def slider(line: Line) -> Slider:
    """Make the slider of a line that has stops. It starts at the main threshold, or else at the best."""
    settings, sampled = line.report.settings, not line.report._readings.state.weighted
    numbers = {stop.score: number for number, stop in enumerate(line.stops)}
    main = [stop for stop in line.declared if stop.threshold == settings.main_cut]
    offered = line.declared if len(line.declared) <= _MOST_SHORTCUTS else main
    kind = "Declared" if settings.thresholds else "Default"
    shortcuts = [(f"{kind} {words.cut(stop)}", numbers[stop.score]) for stop in offered]
    shortcuts += [("Best F1", numbers[line.best.score])] if line.best else []
    start = (main or [line.best or line.stops[len(line.stops) // 2]])[0]
    return Slider(
        line.heading("Choose a threshold"),
        "The slider stops only where the counts are exact. A cell's shade is its share of its true label.",
        f"Predict positive at a {'probability' if settings.logits else 'score'} of at least",
        line.name,
        line.color,
        confusion.binary("", start.counts),
        Table("", "", ["", "Value", *[CONFIDENCE] * sampled], [[words.TITLES[rate]] for rate in _RATES]),
        [_shown(line, stop, sampled) for stop in line.stops],
        numbers[start.score],
        shortcuts,
    )


def _shown(line: Line, stop: Choice, sampled: bool) -> dict[str, Any]:
    counts, matrix = stop.counts, confusion.binary("", stop.counts)
    rates = [[words.number(getattr(counts, rate))] for rate in _RATES]
    for texts, rate in zip(rates, _RATES * sampled, strict=False):
        texts.append(words.interval(Metric.parse(rate).of_counts(counts, LEVEL)))
    place = line.scale.place(np.array([stop.score])).tolist()
    places = {
        "roc": [counts.false_positive_rate, counts.recall],
        "pr": [counts.recall, counts.precision],
        "scores": place,
        "thresholds": place,
    }
    shown = {"cells": matrix.cells, "shades": matrix.shades, "rates": rates, "places": places}
    return {"threshold": float(np.nan_to_num(stop.score)), "text": words.cut(stop), **shown}
