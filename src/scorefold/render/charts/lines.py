"""Who appears in the charts: the models, and a line for each model or class with its operating points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ...counting.bins import Array
from ...metrics import worst
from ...metrics.calibration import CalibrationBin
from ...metrics.choice import Choice
from ...metrics.comparison import Comparison
from ...metrics.report import Report
from ...state.thresholds import as_probabilities, as_scores
from .. import words
from .axes import Scale
from .shapes import COLORS, Axis, color

Subject: TypeAlias = Report | Comparison

_STOPS = 300
_MOST_DECLARED = 1000


@dataclass(frozen=True)
class Model:
    name: str
    """It is empty where there is nothing to tell it from."""
    color: str
    report: Report

    def heading(self, title: str) -> str:
        return f"{title}: {self.name}" if self.name else title

    @property
    def decided(self) -> Any:
        """The counts that stand for its decisions, if it has any."""
        report = self.report
        withheld = report._readings.thresholds_withheld and report.decisions is None
        return None if withheld or not report.rows else report._decided

    @property
    def place(self) -> str:
        """Words to put after a metric of those decisions."""
        return "" if self.report.decisions else f" at {words.plain(self.report.settings.main_cut)}"


@dataclass(frozen=True)
class Line(Model):
    """The scores of a binary model, or of one class against the rest."""

    scale: Scale
    size: int
    """About how many stops it has."""

    @cached_property
    def declared(self) -> list[Choice]:
        report, settings = self.report, self.report.settings
        if report._readings.thresholds_withheld:
            return []
        cuts = sorted({*settings.cuts[:: -(-len(settings.cuts) // _MOST_DECLARED)], settings.main_cut})
        scores = as_scores(cuts, "float64", settings.logits).tolist()
        return list(map(Choice, cuts, map(report.at, cuts), scores))

    @cached_property
    def best(self) -> Choice | None:
        return self.report.choose.best_f()

    @cached_property
    def stops(self) -> list[Choice]:
        """Rising thresholds whose counts are exact: enough to draw by, the declared and the best."""
        if not self.report.rows:
            return []
        found = [*map(self.report.choose._named, self._points()), self.best, *self.declared]
        return sorted({stop.score: stop for stop in found if stop}.values(), key=lambda stop: stop.score)

    @property
    def widest_skip(self) -> float:
        """The share of an axis beyond which two stops have no point between them that shapes a curve."""
        return 0 if len(self.report._points.tp) <= self.size or self._few_positives else 12 / self.size

    @property
    def _few_positives(self) -> bool:
        """Whether there is room for a stop on either side of each."""
        return 3 * int(np.count_nonzero(np.diff(self.report._points.tp))) <= self.size

    def _points(self) -> list[int]:
        """Cut the way along all curves into even stretches, and take the roundest threshold of each."""
        points = self.report._points
        tp, fp = points.tp, points.fp
        if len(tp) <= self.size:
            return list(range(len(tp)))
        lows, highs = points.ranges
        places = (self.scale.place(lows) - self.scale.low) / (self.scale.high - self.scale.low)
        courses = [np.diff(reached) / (reached[-1] or 1) for reached in (tp, fp)]
        courses += [np.diff(course, prepend=course[0]) for course in (places, tp[1:] / (tp + fp)[1:])]
        # Precision jitters, and must not draw all stops to itself.
        steps = sum(np.abs(course) / max(np.abs(course).sum(), 1) for course in courses) * self.size / 4
        stretches = np.cumsum(steps).astype(np.int64)[:-1]
        ends = (
            as_probabilities(end, True) if self.report.settings.logits else end
            for end in (highs[1:], lows[:-1])
        )
        order = np.lexsort((_digits(*ends), stretches))
        roundest = order[np.flatnonzero(np.diff(stretches, prepend=-1))] + 1
        leaps = np.flatnonzero((steps > 2) | (self._few_positives & (courses[0] > 0)))
        return np.unique(np.concatenate([[0, 1, len(tp) - 1], roundest, leaps, leaps + 1])).tolist()

    @cached_property
    def reliability(self) -> list[CalibrationBin]:
        """Ten even bins, or finer ones where the scores fill too few of those, as those of fraud do."""
        bins = self.report.calibration().bins
        for count in (100, 1000):
            if 0 < len(bins) < 4 and len(finer := self.report.calibration(count).bins) <= 20:
                bins = finer
        return bins

    def titled(self, metric: str) -> str:
        """Name it in a legend, with a metric's value."""
        text = f"{words.TITLES[metric]} {words.number(self.report.metric(metric))}"
        return f"{self.name}: {text}" if self.name else text

    def tip(self, stop: Choice, rates: Sequence[str]) -> str:
        texts = (f"{words.TITLES[rate]} {words.number(getattr(stop.counts, rate))}" for rate in rates)
        lead = f"{self.name} at" if self.name else "Threshold"
        return "\n".join([f"{lead} {words.cut(stop)}", *texts])

    def axis(self, title: str) -> Axis:
        title += ", as a logit" * self.report.settings.logits
        endless = np.isinf(self.report._points.bins.extremes).any()
        return self.scale.axis(title + ", with infinities at the ends" * bool(endless))


class Cast:
    """The models of a report or comparison."""

    def __init__(self, subject: Subject) -> None:
        reports = subject.reports if isinstance(subject, Comparison) else {"": subject}
        names = distinct(list(reports)) if isinstance(subject, Comparison) else [""]
        self.models = [Model(names[i], color(i), report) for i, report in enumerate(reports.values())]

    @cached_property
    def lines(self) -> list[Line]:
        """A line for each model that has scores, or for each class; of many classes, for the worst."""
        named: list[tuple[str, str | None, Report]] = []
        for model in self.models:
            if model.report.task == "binary":
                named.append((model.name, model.color, model.report))
            else:
                prefix = f"{model.name}, " * bool(model.name)
                classes = self._classes(model.report)
                named += [(prefix + words.name_of(key), None, part) for key, part in classes]
        named = [entry for entry in named if len(entry[2]._points.bins.witnesses)]
        reports = [report for *_, report in named]
        names = distinct([name for name, *_ in named]) if len(named) > 1 else [name for name, *_ in named]
        size = min(_STOPS, 3 * _STOPS // max(len(named), 1))
        return [
            Line(name, tint or color(number), report, scale, size)
            for number, (name, (_, tint, report), scale) in enumerate(
                zip(names, named, _scales(reports), strict=True)
            )
        ]

    @property
    def notes(self) -> list[str]:
        """Says so if the lines leave classes out."""
        classes = [len(model.report.per_class) for model in self.models]
        cropped = 0 < len(self.lines) < sum(classes)
        return [f"The curves show only the worst of {max(classes):,} classes, by ROC-AUC."] * cropped

    def _classes(self, report: Report) -> list[tuple[Any, Report]]:
        most, first = max(len(COLORS) // len(self.models), 1), self.models[0].report
        if len(report.per_class) <= most:
            return list(report.per_class.items())
        leader = first if first.settings.classes == report.settings.classes else report
        return [(key, report.per_class[key]) for key, _ in worst.first(leader.per_class, most)]


def _scales(reports: Sequence[Report]) -> list[Scale]:
    """Probabilities share a scale. Other scores have nothing in common."""
    bins = [report._points.bins for report in reports]
    shares = [report._readings.probabilities and not report.settings.logits for report in reports]
    if reports and (all(shares) or all(report.settings.logits for report in reports)):
        return [Scale.of(bins, shares[0])] * len(reports)
    return [Scale.of([own], share) for own, share in zip(bins, shares, strict=True)]


def _digits(below: Array, upto: Array) -> Array:
    """Estimate the fewest digits of a number above `below` and up to `upto`."""
    digits = np.full(len(upto), 17)
    with np.errstate(all="ignore"):
        power = 10 ** np.floor(np.log10(np.abs(upto)))
        for count in range(12, 0, -1):
            unit = power / 10 ** (count - 1)
            digits[np.floor(upto / unit + 1e-4) * unit > below + np.abs(below) * 1e-15] = count
    return digits


def distinct(keys: Sequence[Any]) -> list[str]:
    """Name keys, and number those whose names would be the same."""
    names = list(map(words.name_of, keys))
    return [f"{name} #{i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)]
