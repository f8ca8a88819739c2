"""The charts that read scores: ROC, precision-recall, scores by label, thresholds and calibration."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...counting.bins import NEGATIVE, POSITIVE, TIED_NEGATIVE, TIED_POSITIVE, UNLABELED, Array
from ...metrics.choice import Choice
from .. import words
from . import axes
from .doubt import boxes, doubts, limits, span
from .lines import Line
from .shapes import GREY, METRIC_COLORS, Axis, Plot, Series, color

_LABELS = (
    ("Negatives", NEGATIVE, color(9)),
    ("Positives", POSITIVE, color(6)),
    ("Unlabeled", UNLABELED, color(4)),
)
_RATES = ("precision", "recall", "f1")


def roc(lines: Sequence[Line]) -> Iterator[Plot]:
    series = []
    for line in lines:
        if not math.isnan(line.report.roc_auc.value):
            x, y, tips = _rates(line, line.stops[::-1], "false_positive_rate", "recall")
            series.append(Series(line.titled("roc_auc"), "line", [0, *x], [0, *y], line.color, ["", *tips]))
    if series:
        guides = [Series("Chance", "dashes", (0, 1), (0, 1)), Series("Ideal", "dotted", (0, 0, 1), (0, 1, 1))]
        caption = "The share of positives caught, against the share of negatives flagged by mistake."
        across, up = axes.unit("False positive rate"), axes.unit("Recall (true positive rate)")
        yield Plot("roc", "ROC curve", caption, across, up, [*series, *guides])


def pr(lines: Sequence[Line]) -> Iterator[Plot]:
    lines = [line for line in lines if not math.isnan(line.report.average_precision.value)]
    series, across = [], axes.unit("Recall")
    for line in lines:
        stops = [stop for stop in line.stops[::-1] if stop.counts.tp + stop.counts.fp]
        x, y, tips = _steps(line, *_rates(line, stops, "recall", "precision"), across)
        series.append(Series(line.titled("average_precision"), "line", x, y, line.color, tips))
    shares = {line.report.prevalence: line.color for line in lines}
    for number, (share, tint) in enumerate(shares.items()):
        name = "Prevalence" * (not number) if len(shares) > 1 else f"Prevalence {words.number(share)}"
        series.append(Series(name, "dashes", (0, 1), (share, share), tint if len(shares) > 1 else GREY))
    if series:
        caption = "The share of flagged rows that are right, against the share of positives caught."
        yield Plot("pr", "Precision-recall curve", caption, across, axes.unit("Precision"), series)


def _rates(line: Line, stops: list[Choice], *rates: str) -> tuple[list[float], list[float], list[str]]:
    x, y = ([getattr(stop.counts, rate) for stop in stops] for rate in rates)
    return x, y, [line.tip(stop, rates) for stop in stops]


def _steps(
    line: Line, x: list[float], y: list[float], tips: list[str], axis: Axis
) -> tuple[Array, Array, list[str]]:
    """Let each y hold from the x before it. Between close stops that skip others, a slope is truer."""
    least = (axis.high - axis.low) * line.widest_skip
    points = [(axis.low, y[0], "")]
    for before, at, value, tip in zip([axis.low, *x], x, y, tips, strict=False):
        points += [(before, value, "")] * (at - before > least) + [(at, value, tip)]
    across, up, texts = zip(*points, strict=True)
    return np.array(across), np.array(up), list(texts)


def scores(lines: Sequence[Line]) -> Iterator[Plot]:
    for line in lines:
        edges = line.scale.edges
        ends = line.scale.texts(edges[1:-1])
        ranges = [f"below {ends[0]}", *map("{} to {}".format, ends, ends[1:]), f"{ends[-1]} and above"]
        bars = [(name, tint, _bars(line, label)) for name, label, tint in _LABELS]
        shares = [(name, tint, amounts / amounts.sum()) for name, tint, amounts in bars if amounts.any()]
        if not shares:
            continue
        tips = [
            "\n".join([f"Score {text}", *(f"{name}: {_percent(part[i])}" for name, _, part in shares)])
            for i, text in enumerate(ranges)
        ]
        every = np.concatenate([part for *_, part in shares])
        y = axes.around("Share of each label", [every], from_zero=True)
        y = Axis(y.title, 0, y.high, [(at, _percent(at)) for at, _ in y.ticks])
        # One score that many rows tie on would flatten all the other bars.
        power = 0.5 if every.max() > 6 * np.quantile(every[every > 0], 0.9) else 1
        if power != 1:
            ticks = [(at**power, _percent(at)) for at in (0, 0.01, 0.05, 0.1, 0.25, 0.5, 1) if at <= y.high]
            y = Axis("Share of label (root scale)", 0, y.high**power, ticks)
        middles = (edges[:-1] + edges[1:]) / 2
        series = [Series(name, "bars", middles, part**power, tint, tips) for name, tint, part in shares]
        caption = (
            "Each label adds up to 100%, however rare it is. The outer bars hold all scores beyond them."
        )
        yield Plot(
            "scores", line.heading("Scores by label"), caption, line.axis("Score"), y, series, line.name
        )


def _bars(line: Line, label: int) -> Array:
    """Return a label's rows in each bar. Those whose score a bin has lost are spread evenly over it."""
    bins, scale = line.report._points.bins, line.scale
    mass = bins.mass[:, label]
    tied = mass
    if bins.shifts[0] and label != UNLABELED:
        tied = np.minimum(bins.mass[:, TIED_POSITIVE if label == POSITIVE else TIED_NEGATIVE], mass)
    exact = np.bincount(scale.bar_of(bins.witnesses), tied, len(scale.edges) - 1)
    lowest, highest = bins.extremes[0]
    limits = scale.place(np.append(np.maximum(bins.edges(), lowest), highest))
    below = np.cumsum(np.insert(mass - tied, 0, 0))
    return exact + np.diff([0, *np.interp(scale.edges[1:-1], limits, below), below[-1]]).clip(0)


def _percent(share: float) -> str:
    return f"{axes.short(100 * share, 2)}%"


def thresholds(lines: Sequence[Line]) -> Iterator[Plot]:
    lines = [line for line in lines if line.stops and line.report._points.tp[-1]]

    def series(line: Line, rate: str, name: str, tint: str) -> Series:
        x = line.scale.place(np.array([stop.score for stop in line.stops])).tolist()
        y = [getattr(stop.counts, rate) for stop in line.stops]
        tips = [line.tip(stop, _RATES) for stop in line.stops]
        across, up, tips = _steps(line, x, y, tips, line.axis(""))
        return Series(name, "line", across, up, tint, tips)

    if len(lines) > 1 and all(line.scale is lines[0].scale for line in lines):
        every = [series(line, "f1", line.name, line.color) for line in lines]
        caption = "Each has its own best threshold, so one threshold for all can mislead."
        yield Plot(
            "thresholds", "F1 by threshold", caption, lines[0].axis("Threshold"), axes.unit("F1"), every
        )
        return
    for line in lines:
        every = [series(line, rate, words.TITLES[rate], METRIC_COLORS[rate]) for rate in _RATES]
        caption = "A higher threshold raises fewer false alarms, and misses more cases."
        title = line.heading("Metrics by threshold")
        yield Plot("thresholds", title, caption, line.axis("Threshold"), axes.unit("Value"), every, line.name)


def calibration(lines: Sequence[Line]) -> Iterator[Plot]:
    series = []
    for line in lines:
        if not (parts := line.reliability):
            continue
        tips = [
            "\n".join(
                [
                    line.heading(f"Scores {part.low:g} to {part.high:g}"),
                    f"Mean score {words.number(part.mean_score)}",
                    f"Share of positives {words.number(part.observed)}",
                    *doubts(part.observed, part.interval),
                    f"Rows {span(part.rows)}",
                ]
            )
            for part in parts
        ]
        x, y = [float(part.mean_score) for part in parts], [float(part.observed) for part in parts]
        doubt = limits([part.interval for part in parts]), boxes([part.observed for part in parts])
        series.append(Series(line.titled("ece"), "dots", x, y, line.color, tips, *doubt))
    if series:
        values = [part for one in series for part in (one.x, one.y)]
        across, up = (
            axes.around(title, values, from_zero=True) for title in ("Mean score", "Share of positives")
        )
        for one in series:  # The long whisker of a bin with few rows ends at the frame.
            for ends in (*(one.confidence or ()), *(one.binning or ())):
                np.minimum(ends, up.high, out=np.asarray(ends))
        ideal = Series("Calibrated", "dashes", (0, up.high), (0, up.high))
        caption = "Below the diagonal, the scores promise more positives than there are; above it, fewer."
        yield Plot("calibration", "Calibration", caption, across, up, [*series, ideal])
