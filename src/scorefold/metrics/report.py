"""The report: every metric of a set of rows, each worked out when it is first asked for."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..counting.totals import LOG_LOSS, SCORE, SQUARED_ERROR
from ..errors import SettingsError, listed, option, quoted
from ..state import layout, reshape, thresholds
from ..state.layout import CLASS, CONFUSION, MICRO, RANK, ROW, WHOLE, WINDOW, Dimensions
from ..state.section import Key
from ..state.settings import Settings
from ..state.state import State
from ..state.values import Value
from . import calibration, curves, export, gates, notes, separation, worst
from .bounded import UNDEFINED, Bounded, bounded_mean, ratio
from .calibration import Calibration
from .choice import Chooser, Chosen
from .classes import Average, Averaging, ByClass, ClassCounts, Confusion, LabelCounts
from .counts import WITHHELD, Counts, pooled
from .curves import Estimate
from .groups import Groups
from .names import Metric
from .points import Points
from .reading import Reading, Readings
from .sampling import LEVEL, Interval
from .shown import Shown

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Report(Shown):
    """The metrics of all rows, or of one slice, window or class. It never changes."""

    _readings: Readings
    _key: dict[str | None, Value] = field(default_factory=dict)
    """The value of each dimension that is fixed, in the order of the state's dimensions."""
    _group: int = 0
    _class: int | None = None
    _parent: "Report | None" = None
    """A class's report shares the decisions of this one, which has all classes."""

    @classmethod
    def of(cls, state: State) -> "Report":
        return cls(Readings(state))

    @cached_property
    def settings(self) -> Settings:
        return self._readings.state.settings

    @cached_property
    def task(self) -> str:
        """One of "binary", "multiclass" and "multilabel". A class's own report is binary."""
        return self.settings.task if self._class is None else "binary"

    @property
    def rows(self) -> int:
        """Rows with both a label and a score or prediction."""
        return self._counter(layout.ROWS) - self._own_unlabeled

    @property
    def unlabeled(self) -> int:
        """Rows with a score or prediction, but no label."""
        return self._counter(layout.UNLABELED_ROWS) + self._own_unlabeled

    @property
    def skipped(self) -> int:
        """Rows with neither a score nor a prediction."""
        return self._counter(layout.SKIPPED)

    @property
    def ignored(self) -> int:
        """Rows left out by `mask` or `ignore_label`. They belong to no slice."""
        return self._counter(layout.IGNORED)

    @property
    def bad_files(self) -> dict[str, str]:
        """The files that a scan skipped, each with the reason."""
        return dict(self._readings.state.bad_files)

    @property
    def tags(self) -> dict[str, Value]:
        """The tags that all rows share. Those in which merged states differed are slice columns."""
        return dict(self._readings.state.tags)

    @property
    def distinct_ids(self) -> int | None:
        """The estimated number of ids among all rows, where ids were given."""
        ids = self._readings.state.ids
        return ids.distinct if ids and not self._key else None

    @property
    def notes(self) -> list[str]:
        """What was left out, withheld or undefined, and why."""
        return list(notes.of(self))

    @property
    def roc_auc(self) -> Bounded:
        """With several classes, this and the other two areas are macro averages."""
        return self._area(0)

    @property
    def average_precision(self) -> Bounded:
        """The step-wise area under the PR curve."""
        return self._area(1)

    @property
    def pr_auc(self) -> Bounded:
        """The trapezoid area under the PR curve."""
        return self._area(2)

    @property
    def roc_auc_ovo(self) -> Bounded:
        """One-vs-one ROC-AUC. It is kept for all rows together, up to 20 classes."""
        return self._reading.one_vs_one if self.task == "multiclass" else UNDEFINED

    @property
    def log_loss(self) -> float:
        if self.task == "multiclass":
            return self._mean(ROW, slice(self._group, self._group + 1), LOG_LOSS)
        return self._mean(CLASS, self._entries, LOG_LOSS)

    @property
    def brier(self) -> float:
        """The mean squared error of the probabilities; for multiclass, summed over the classes."""
        return self._mean(CLASS, self._entries, SQUARED_ERROR) * (
            self.settings.width if self.task == "multiclass" else 1
        )

    @property
    def mean_score(self) -> float:
        return self._mean(CLASS, self._entries, SCORE)

    @property
    def prevalence(self) -> float:
        """The share of labels that are positive."""
        total = pooled(self._labeled)
        return ratio(total.positives, total.positives + total.negatives)

    @property
    def majority_accuracy(self) -> float:
        """The accuracy of always predicting the commonest label; for multilabel, that of each class."""
        total = pooled(self._labeled)
        if self.task == "multiclass":
            return ratio(max(counts.positives for counts in self._labeled), total.positives)
        right = sum(max(counts.positives, counts.negatives) for counts in self._labeled)
        return ratio(right, total.positives + total.negatives)

    def at(self, threshold: float) -> Any:
        """Return the exact `Counts` at a declared threshold; with several classes, their `ClassCounts`."""
        number = self._declared(threshold)
        if number is None:
            raise SettingsError(
                f"{quoted(threshold)} is not among the declared thresholds ({listed(self.settings.cuts)}). "
                f"Use estimate_at for bounds, or count with it in {option('thresholds')}."
            )
        withheld = self._readings.thresholds_withheld
        classes = self._reading.counts(CLASS, self._entries, number) if number else self._scored
        classes = [WITHHELD] * len(classes) if withheld else classes
        if self.task != "multilabel":
            return classes[0] if self.task == "binary" else ClassCounts(self.settings, classes)
        reach, spoilt = self._reading.counts(ROW, slice(2 * self._group, 2 * self._group + 2), number)
        subset = math.nan if withheld else ratio(max(reach.tp - spoilt.tp, 0), reach.positives)
        return LabelCounts(self.settings, classes, subset)

    def estimate_at(self, threshold: float) -> Estimate:
        """Bound every count and rate at any threshold."""
        bins = self._points.bins
        replace(self.settings, thresholds=(threshold,))  # Refuses what could not be declared either.
        if (number := self._declared(threshold)) is not None:
            return Estimate(*self._reading.counts(CLASS, self._entries, number) * 2)
        state = self._readings.state
        cuts = np.concatenate(
            [thresholds.as_scores([threshold], name, self.settings.logits) for name in self._score_types]
        )
        return curves.estimate(bins, cuts, state.weighted)

    @property
    def choose(self) -> Chooser:
        """Finds the best threshold for an aim, as in `report.choose.best_f()` or `report.choose("f1")`."""
        points, cuts = self._points, () if self._readings.thresholds_withheld else self.settings.cuts
        return Chooser(points, {cut: self.at(cut) for cut in cuts}, self._score_types, self.settings.logits)

    @property
    def ks(self) -> Bounded:
        """The Kolmogorov-Smirnov distance between the scores of positives and of negatives."""
        return separation.ks(self._points)

    @property
    def gini(self) -> Bounded:
        return Bounded(*(2 * end - 1 for end in self.roc_auc))

    def partial_auc(self, max_fpr: float, *, standardized: bool = True) -> Bounded:
        """Return the area under the ROC curve up to `max_fpr`, scaled as scikit-learn does: 0.5 is chance."""
        return separation.partial_auc(self._points, max_fpr, standardized)

    def gain(self, share: float) -> Bounded:
        """Return the share of all positives that this share of the highest scores finds."""
        return separation.gain(self._points, share)

    def lift(self, share: float) -> Bounded:
        """Return how many times as many positives as chance this share of the highest scores finds."""
        return Bounded(*(end / share for end in self.gain(share)))

    def calibration(self, bins: int = 10) -> Calibration:
        """Return the reliability table and the expected calibration error."""
        points, made = self._points, self._calibrations
        if bins not in made:
            made[bins] = calibration.of(
                points if self._readings.probabilities else None, bins, self.settings.logits
            )
        return made[bins]._replace(bins=list(made[bins].bins))

    def metric(self, name: str) -> Bounded:
        """Return any metric by its name, such as "roc_auc", "recall@0.5", "lift@10%" or "micro.f1"."""
        return Metric.parse(name).of(self)

    def interval(self, name: str, level: float = LEVEL) -> Interval:
        """Return the confidence interval of a `metric`. It is NaN with weights, and where there is none."""
        return Metric.parse(name).interval(self, level)

    def roc_auc_interval(self, level: float = LEVEL) -> Interval:
        return self.interval("roc_auc", level)

    def average_precision_interval(self, level: float = LEVEL) -> Interval:
        return self.interval("average_precision", level)

    def check(self, *requirements: str, min_rows: int = 0, min_positives: int = 0) -> gates.Verdicts:
        """Judge requirements such as "roc_auc >= 0.9". The result is true if none failed."""
        return gates.judge(self, requirements, min_rows, min_positives)

    def worst(self, *columns: str, metric: str | None = None, count: int | None = None) -> list[Any]:
        """List the key and report of slices, those first that are most surely bad."""
        return worst.first(self.by(*columns), count, metric)

    @cached_property
    def decisions(self) -> Any:
        """The `Counts`, `Confusion` or `LabelCounts` of the hard predictions, or of the top class.

        None where there are no predictions, and the task is not multiclass.
        """
        if self._class is not None:
            every = (self._parent or replace(self, _class=None)).decisions
            return every and every.classes[self._class]
        settings = self.settings
        if self.task != "multiclass" and not self._counter(layout.ROWS) > self._counter(layout.UNDECIDED):
            return None
        cells, amounts = self._reading.cells(CONFUSION, self._group)
        if self.task == "multiclass":
            return Confusion.of(settings, cells, amounts)
        table = np.zeros((settings.width, 4), amounts.dtype)
        table.flat[cells] = amounts
        classes = [Counts(tp, fp, fn, tn) for tn, fp, fn, tp in table.tolist()]
        return classes[0] if self.task == "binary" else LabelCounts(settings, classes, self._share_below(1))

    def top_k_accuracy(self, k: int) -> float:
        """Return the share of rows whose true class is among their `k` highest scores."""
        if self.task != "multiclass" or k < 1:
            raise SettingsError("top_k_accuracy is for multiclass reports, and a k of 1 or more.")
        return self._share_below(k)

    @property
    def macro(self) -> Average:
        return self._average("macro")

    @property
    def weighted(self) -> Average:
        return self._average("weighted")

    @property
    def micro(self) -> Average:
        return self._average("micro")

    def roc_curve(self) -> "pl.DataFrame":
        """Return `threshold`, `fpr`, `tpr`, `tp` and `fp`, and `class` where there are several."""
        return self._curve(curves.roc_curve)

    def pr_curve(self) -> "pl.DataFrame":
        """Return `threshold`, `precision`, `recall`, `tp` and `fp`, and `class` where there are several."""
        return self._curve(curves.pr_curve)

    def gains_curve(self) -> "pl.DataFrame":
        """Return `threshold`, `share`, `gain`, `lift`, `tp` and `fp`, and `class` where there are several."""
        return self._curve(curves.gains_curve)

    @property
    def per_class(self) -> Mapping[Value, "Report"]:
        """Each class against the rest. It is empty for binary labels."""
        settings = Settings() if self.task == "binary" else self.settings
        return ByClass(settings, lambda number: replace(self, _class=number, _parent=self))

    def by(self, *columns: str) -> Mapping[Any, "Report"]:
        """Return the report of each value of a slice column, or of each tuple of values of several."""
        if not self._key and (tags := self.tags.keys() & columns):
            whole = Report.of(reshape.with_tag_columns(self._readings.state, tags))
            return replace(whole, _class=self._class).by(*columns)
        free = self._free_columns
        if not columns or len(set(columns)) < len(columns) or not all(name in free for name in columns):
            known = f"It can be split by {listed(free)}" if free else f"Count with {option('by')}"
            raise SettingsError(f"This report cannot be split by {listed(columns) or 'nothing'}. {known}.")
        return self._split(columns)

    @property
    def windows(self) -> Mapping[Any, "Report"]:
        """The report of each time window, by its start. It is empty without `every`."""
        return self._split((WINDOW,)) if self.settings.every and WINDOW not in self._key else {}

    def roll_up(self, every: str) -> "Report":
        """Return the report of all rows with longer windows, such as "1d" from hours."""
        if self._key or self._class is not None:
            raise SettingsError("Roll up the report of all rows, and then choose the slice or class.")
        return Report.of(reshape.narrowed(self._readings.state, {"every": every}))

    def to_dict(self) -> dict[str, Any]:
        """Return everything as strict JSON data: undefined is None, and infinity is "inf"."""
        return export.to_dict(self)

    def to_frame(self) -> "pl.DataFrame":
        """Return a tidy table, with one row for each metric of each slice, class and threshold."""
        return export.to_frame(self)

    def __repr__(self) -> str:
        return f"<Report: {self.task}, {self.rows:,} rows, ROC-AUC {self.roc_auc:.4f}>"

    def _choices(self, aims: Sequence[str]) -> list[Chosen]:
        parts = [({"class": name}, own) for name, own in self.per_class.items()] or [({}, self)]
        return [(aim, place, own.choose(aim)) for aim in aims for place, own in parts]

    @cached_property
    def _reading(self) -> Reading:
        return self._readings[tuple(self._key) or WHOLE]

    @cached_property
    def _entries(self) -> slice:
        first = self._group * self.settings.width + (self._class or 0)
        return slice(first, first + (self.settings.width if self._class is None else 1))

    @cached_property
    def _scored(self) -> list[Counts]:
        """Each class's rows with a score, split at some threshold."""
        return self._reading.counts(CLASS, self._entries, 0)

    @cached_property
    def _labeled(self) -> list[Counts]:
        """The same, or the counts of the predictions where there are no scores."""
        if self._has_scores or self.decisions is None:
            return self._scored
        return [self.decisions] if self.task == "binary" else self.decisions.classes

    @cached_property
    def _points(self) -> Points:
        if self.task != "binary":
            raise SettingsError("This is for one class at a time: use report.per_class[name].")
        return Points(self._reading.histogram(CLASS, self._entries.start), self._readings.state.weighted)

    @cached_property
    def _calibrations(self) -> dict[int, Calibration]:
        return {}

    @property
    def _variances(self) -> list[float]:
        return self._reading.variances[self._entries.start].tolist()

    @cached_property
    def _decided(self) -> Any:
        """The counts that stand for the model's decisions."""
        return self.decisions or self.at(self.settings.main_cut)

    @property
    def _score_types(self) -> frozenset[str]:
        return self._readings.state.score_types or frozenset({"float64"})

    @property
    def _free_columns(self) -> list[str]:
        return [name for name in self.settings.by if name not in self._key]

    @property
    def _has_scores(self) -> bool:
        return self._counter(layout.ROWS) > self._counter(layout.UNSCORED)

    @property
    def _own_unlabeled(self) -> int:
        own = self.settings.multilabel and self._class is not None
        return self._counter(len(layout.COUNTERS) + (self._class or 0)) if own else 0

    def _counter(self, number: int) -> int:
        return self._reading.section.counters.item(self._group, number)

    def _declared(self, threshold: float) -> int | None:
        cuts = self.settings.cuts
        number = bisect_left(cuts, threshold)
        return number if number < len(cuts) and cuts[number] == threshold else None

    def _area(self, area: int, averaging: Averaging = "macro") -> Bounded:
        if self.task == "binary":
            return Bounded(*self._reading.areas(CLASS)[self._entries.start, area].tolist())
        if averaging == "micro":
            return Bounded(*self._reading.areas(MICRO)[self._group, area].tolist())
        weights = [counts.positives for counts in self._scored] if averaging == "weighted" else None
        return bounded_mean(self._reading.areas(CLASS)[self._entries, area].tolist(), weights)

    def _average(self, averaging: Averaging) -> Average:
        if self.task == "binary":
            raise SettingsError(f"{averaging} is an average over classes, and this report is binary.")
        classes = self._decided.classes
        return Average(classes, averaging, *(self._area(area, averaging) for area in range(3)))

    def _mean(self, kind: str, entries: slice, name: int) -> float:
        if not self._readings.probabilities:
            return math.nan
        total = pooled(self._scored if kind == CLASS else self._reading.counts(kind, entries, 0))
        return ratio(self._reading.total(kind, entries, name), total.positives + total.negatives)

    def _share_below(self, rank: int) -> float:
        ranks, amounts = self._reading.cells(RANK, self._group)
        return ratio(amounts[ranks < rank].sum().item(), amounts.sum().item())

    def _curve(self, draw: Callable[[Points], "pl.DataFrame"]) -> "pl.DataFrame":
        import polars as pl

        if self.task == "binary":
            return draw(self._points)
        frames = [draw(own._points) for own in self.per_class.values()]
        names = pl.Series("class", self.settings.classes, strict=False)
        return pl.concat(frames).insert_column(
            0, names[np.repeat(range(len(frames)), list(map(len, frames)))]
        )

    def _split(self, names: Dimensions) -> Groups["Report"]:
        dimensions = tuple(
            name for name in layout.dimensions(self.settings) if name in self._key or name in names
        )
        fixed = tuple(dimensions.index(name) for name in self._key)
        members = self._readings[dimensions].members(fixed, tuple(self._key.values()))
        free = [name for name in dimensions if name in names]
        if tuple(free) != names:
            members = {
                tuple(key[free.index(name)] for name in names): number for key, number in members.items()
            }

        def make(key: Key, group: int) -> Report:
            values = self._key | dict(zip(names, key, strict=True))
            return Report(self._readings, {name: values[name] for name in dimensions}, group, self._class)

        return Groups(names, members, self.settings.windows, make)
