"""Metrics by name, such as `roc_auc`, `recall@0.5`, `lift@10%` or `micro.f1`."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import SettingsError, quoted, suggestion
from ..state import layout
from . import sampling
from .bounded import Bounded, bounded_mean
from .classes import AVERAGINGS
from .counts import AVERAGED, CELLS, RATES, Counts, pooled
from .curves import Estimate
from .ranking import AREAS
from .sampling import NO_INTERVAL, Interval

if TYPE_CHECKING:
    from .report import Report

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?%?"
ROW_COUNTS = ("rows", "unlabeled", "skipped", "ignored")
_TOTALS = (*ROW_COUNTS, "log_loss", "brier", "prevalence", "mean_score")
_OF_SHARE = ("partial_auc", "gain", "lift")
_OF_CLASS = ("ks", "gini", "ece", *_OF_SHARE)
_DECIDED = (*CELLS, *RATES, "fbeta", "subset_accuracy", "hamming_loss")
_ONLY = {"roc_auc_ovo": "multiclass", "top_k_accuracy": "multiclass"}
_ONLY |= {"subset_accuracy": "multilabel", "hamming_loss": "multilabel"}
_NAMES = (*AREAS, *_TOTALS, *_OF_CLASS, *CELLS, *RATES, "roc_auc_ovo", "subset_accuracy", "hamming_loss")
_ALIASES = {"auc": "roc_auc", "auroc": "roc_auc", "ap": "average_precision", "fpr": "false_positive_rate"}
_ALIASES |= {"tpr": "recall", "sensitivity": "recall", "logloss": "log_loss"}
_NAME = re.compile(rf"(?:({'|'.join(AVERAGINGS)})[._ ])?([\w.-]+)\s*(?:@\s*({NUMBER}))?")


def read_number(text: str) -> float:
    return float(Decimal(text.removesuffix("%")).scaleb(-2 * text.endswith("%")))


class Metric(NamedTuple):
    name: str
    at: float | None = None
    """A threshold, or the share that `partial_auc`, `gain` and `lift` need."""
    averaging: str | None = None
    order: float = 0
    """The beta of an F-score, or the k of a top-k accuracy."""

    @staticmethod
    @lru_cache(1024)
    def parse(text: str) -> "Metric":
        match = _NAME.fullmatch(text.strip().lower())
        name, order = match[2].replace("-", "_") if match else text, 0.0
        name = _ALIASES.get(name, name)
        if own := re.fullmatch(r"f(\d{1,9}(?:[._]\d+)?)|top_?([1-9]\d{0,8})_accuracy", name):
            name, order = "fbeta" if own[1] else "top_k_accuracy", float((own[1] or own[2]).replace("_", "."))
        elif not match or name not in _NAMES:
            raise SettingsError(
                f"{quoted(text)} is no metric.{suggestion(name, _NAMES)} The names are {', '.join(_NAMES)}."
            )
        assert match
        metric = Metric(name, None if match[3] is None else read_number(match[3]), match[1], order)
        if name in _OF_SHARE and not 0 < (metric.at or 0) <= 1:
            raise SettingsError(f"{quoted(text)} needs a share above 0 and up to 1, as in {name}@10%.")
        if metric.at is not None and not (name in _DECIDED + _OF_SHARE and math.isfinite(metric.at)):
            raise SettingsError(f"{quoted(text)} cannot have this threshold. Write {name} alone.")
        if metric.averaging and name not in (*AREAS, *AVERAGED, "fbeta"):
            raise SettingsError(f"{quoted(text)} has no {metric.averaging} average. Write {name} alone.")
        return metric

    @property
    def span(self) -> tuple[int, float]:
        """The lowest and the highest value that it can have."""
        unlimited = self.name in (*ROW_COUNTS, *CELLS, "log_loss", "brier", "lift")
        return -1 if self.name in ("gini", "mcc", "kappa") else 0, math.inf if unlimited else 1

    def pinned(self, report: "Report") -> "Metric":
        """Name the threshold that it is of. A stray score outside [0, 1] then no longer withholds it."""
        loose = self.name in _DECIDED and self.at is None and report.decisions is None
        return self._replace(at=report.settings.main_cut) if loose else self

    def check(self, task: str) -> None:
        """Refuse a task that does not have this metric."""
        if _ONLY.get(self.name, task) != task or (self.averaging and task == "binary"):
            name = f"A {self.averaging} average" if self.averaging else self.name
            raise SettingsError(f"{name} is no metric of {task} labels. Choose another.")

    def of(self, report: "Report") -> Bounded:
        """With several classes, what is not defined for them together is their macro average."""
        self.check(report.task)
        name, binary = self.name, report.task == "binary"
        if name == "top_k_accuracy":
            return _exactly(report.top_k_accuracy(int(self.order)))
        if name in _DECIDED:
            decided = self._decided(report)
            if not (binary or hasattr(decided, name)):
                return self._over_classes(report)
            return _exactly(self._rate(getattr(decided, self.averaging) if self.averaging else decided))
        if name in _OF_CLASS and not binary:
            return self._over_classes(report)
        if name in _OF_SHARE:
            return getattr(report, name)(self.at)
        if self.averaging:
            return report._area(AREAS.index(name), self.averaging)  # type: ignore[arg-type]
        return _exactly(report.calibration().ece if name == "ece" else getattr(report, name))

    def interval(self, report: "Report", level: float) -> Interval:
        self.check(report.task)
        sampling.z_of(level)
        name = self.name
        if report._readings.state.weighted:
            return NO_INTERVAL
        if report.task != "binary":
            return self._interval_of_classes(report, level)
        if name in _DECIDED:
            decided = self._decided(report)
            return self.of_counts(decided if isinstance(decided, Counts) else decided.middle, level)
        if name == "prevalence":
            return sampling.wilson(report._labeled[0].positives, report._labeled[0].negatives, level)
        if name == "gini":
            return Interval(*(2 * end - 1 for end in report.roc_auc_interval(level)))
        if name not in AREAS[:2]:
            return NO_INTERVAL
        (rows,), (roc, precision) = report._scored, report._variances
        if name == "roc_auc":
            return sampling.of_roc_auc(report.roc_auc.value, roc, min(rows.positives, rows.negatives), level)
        return sampling.of_average_precision(report.average_precision.value, precision, rows.positives, level)

    def of_counts(self, counts: Counts, level: float) -> Interval:
        if self.name == "fbeta":
            return sampling.of_fbeta(counts, self.order, level)
        return sampling.of_rate(counts, self.name, level)

    def _interval_of_classes(self, report: "Report", level: float) -> Interval:
        name, own = self.name, self._replace(averaging=None)
        multiclass = report.task == "multiclass"
        if name in ("top_k_accuracy", "subset_accuracy") or (
            name == "accuracy" and hasattr(self._decided(report), name)
        ):
            lacking = layout.PARTLY_LABELED if not multiclass else layout.UNSCORED if self.order else None
            rows = report.rows - (0 if lacking is None else report._counter(lacking))
            share = self.of(report).value
            return sampling.wilson(share * rows, (1 - share) * rows, level)
        if self.averaging == "micro" or name == "prevalence":  # A row's classes are no independent draws.
            return NO_INTERVAL
        if name == "balanced_accuracy" and hasattr(self._decided(report), name):
            own = own._replace(name="recall")
        weights = [counts.positives for counts in report._labeled] if self.averaging == "weighted" else None
        return sampling.averaged([own.interval(part, level) for part in report.per_class.values()], weights)

    def _decided(self, report: "Report") -> Any:
        """Return exact counts where there are some, else an `Estimate`, or for several classes None."""
        if self.at is None:
            return report._decided
        if report._declared(self.at) is not None and not report._readings.thresholds_withheld:
            return report.at(self.at)
        return report.estimate_at(self.at) if report.task == "binary" else None

    def _rate(self, decided: Any) -> Any:
        return decided.fbeta(self.order) if self.name == "fbeta" else getattr(decided, self.name)

    def _over_classes(self, report: "Report") -> Bounded:
        parts, own = list(report.per_class.values()), self._replace(averaging=None)
        if self.name in _ONLY or (self.name == "accuracy" and report.task == "multilabel"):
            report.at(self.at or 0)  # Refuses a threshold that was not declared.
        if self.averaging == "micro" or self.name in CELLS:
            if self.at is None:
                return _exactly(self._rate(pooled(report._decided.classes)))
            estimates = [part.estimate_at(self.at) for part in parts]
            fewest, most = zip(*((estimate.fewest, estimate.most) for estimate in estimates), strict=True)
            return self._rate(Estimate(pooled(fewest), pooled(most)))
        weights = [counts.positives for counts in report._labeled] if self.averaging == "weighted" else None
        return bounded_mean([own.of(part) for part in parts], weights)


def _exactly(value: Any) -> Bounded:
    return value if isinstance(value, Bounded) else Bounded(value, value, value)
