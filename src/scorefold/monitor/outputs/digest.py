"""The numbers that every output shows of a view, worked out once for as long as the view stays the same."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from ...metrics.names import Metric
from ...metrics.report import Report
from ...render.words import plain
from ..plan import Plan
from ..status import Status, View
from ..window import OTHER
from .estimate import ESTIMATED
from .figure import Figure
from .reference import Baselines, Reference

QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)
_MOST_THRESHOLDS, _KEPT, _LONGEST = 5, 256, 200


class Column(NamedTuple):
    rows: int
    """The rows in which it is a finite number."""
    quantiles: dict[float, float]
    drift: dict[str, Figure]


class Part(NamedTuple):
    """One slice or class. With `by` empty, all rows together."""

    by: str
    slice: str
    labeled: int
    unlabeled: int
    metrics: dict[str, Figure]
    drift: dict[str, Figure]


class Digest(NamedTuple):
    """What is undefined or withheld is left out of its figures."""

    start: datetime
    end: datetime
    closed: bool
    predictions: int
    pending: int
    coverage: float
    provisional: bool
    withheld: str | None
    whole: Part
    estimates: dict[str, Figure]
    columns: dict[str, Column]
    slices: list[Part]

    @property
    def standing(self) -> str:
        """One word for how far the metrics from labels can be trusted."""
        if not self.whole.labeled:
            return "withheld" if self.withheld else "waiting" if self.provisional else "no labels"
        return "provisional" if self.provisional else "final" if self.closed else "open"


def is_final(view: View) -> bool:
    return view.closed and not (view.provisional or view.withheld) and view.coverage > 0


def views_of(status: Status) -> dict[str, View]:
    """Name the window in progress, the latest that has ended, the latest final one, and the rolling views."""
    shortest, latest = next(iter(status.rolling.values()), None), status.windows[::-1]
    now = max(shortest.end, status.watermark) if shortest and status.watermark else status.watermark
    found = {
        # Windows that stray times have made far ahead are not the present.
        "current": next((view for view in latest if now and view.start <= now), None),
        "closed": next((view for view in latest if view.closed), None),
        "final": next(filter(is_final, latest), None),
    }
    return {name: view for name, view in (found | status.rolling).items() if view and view.predictions}


def metric_names(plan: Plan) -> list[str]:
    """List the metrics that are shown: the leading one first, and each rate first at the main threshold."""
    settings, scored = plan.settings, bool(plan.columns["scores"])
    names = ["roc_auc", "average_precision", "log_loss", "brier"] * scored
    rates = ["accuracy", "precision", "recall", "f1", *["false_positive_rate"] * (settings.task == "binary")]
    if plan.columns["predictions"] or settings.task == "multiclass":
        names += rates
    if scored and settings.task != "multiclass":
        cuts = sorted(settings.cuts, key=lambda cut: abs(cut - settings.main_cut))[:_MOST_THRESHOLDS]
        names += [f"{rate}@{plain(cut)}" for cut in cuts for rate in rates]
    names += [f"top_{k}_accuracy" for k in settings.top_k[:_MOST_THRESHOLDS]]
    return names + ["prevalence"] * (settings.task != "multiclass")


class Digests:
    """Any thread may use it."""

    def __init__(self, plan: Plan, reference: Reference | None, baselines: Baselines, most: int) -> None:
        self.plan, self.reference, self.baselines, self._most = plan, reference, baselines, most
        self.names = metric_names(plan)
        self._estimated = [
            name
            for name in self.names
            if Metric.parse(name).name in ESTIMATED and ("@" in name or name in ESTIMATED[:3])
        ]
        self._kept: OrderedDict[Any, Digest] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, view: View, sliced: bool = False) -> Digest:
        key = view.version, view.closed, sliced, len(self.baselines.known)
        with self._lock:
            if found := self._kept.get(key):
                self._kept.move_to_end(key)
                return found
        made = self.of(view)._replace(slices=list(self._slices(view))) if sliced else self._made(view)
        with self._lock:
            self._kept[key] = made
            # The digests of a view that keeps changing are never asked for again, and so go first.
            while len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        return made

    def history(self, status: Status, count: int) -> list[Digest]:
        """Return the latest windows up to the present one, oldest first."""
        current = views_of(status).get("current")
        past = [view for view in status.windows if current and view.start <= current.start]
        return list(map(self.of, past[-count:]))

    def omitted(self, status: Status) -> dict[str, int]:
        """Count, by column, the slices that have no digest."""
        return {name: max(len(own) - self._most, 0) for name, own in self._values(status.total).items()}

    def _made(self, view: View) -> Digest:
        report, columns = view.report, {}
        for name, sketch in view.watched.items():
            quantiles = {share: sketch.get_quantile(share, True) for share in QUANTILES if sketch.n}
            columns[name] = Column(sketch.n, quantiles, self.baselines.drift(view, name, sketch))
        return Digest(
            view.start,
            view.end,
            view.closed,
            view.predictions,
            view.pending,
            view.coverage,
            view.provisional,
            view.withheld,
            self._part(report, "", "", self.reference.drift(report) if self.reference else {}),
            self.reference.estimates(report, self._estimated) if self.reference else {},
            columns,
            [],
        )

    def _part(self, report: Report, by: str, text: str, drift: dict[str, Figure]) -> Part:
        metrics = {name: Metric.parse(name) for name in self.names if report.rows}
        figures = {
            name: Figure.of(metric, report)
            for name, metric in metrics.items()
            if metric.name != "top_k_accuracy" or report.task == "multiclass"
        }
        defined = {name: figure for name, figure in figures.items() if figure.defined}
        return Part(by, text, report.rows, report.unlabeled, defined, drift)

    def _values(self, view: View) -> dict[str, list[Any]]:
        """List slices in the order in which they first came, so that the first ones are always the same."""
        settings, keys = self.plan.settings, list(view._counted.slices)[1:]
        classes = {"class": list(settings.classes)} if settings.classes else {}
        return classes | {name: [*{key[i]: 0 for key in keys}] for i, name in enumerate(settings.by)}

    def _slices(self, view: View) -> Iterator[Part]:
        report, by = view.report, self.plan.settings.by
        for name, values in self._values(view).items():
            groups: Mapping[Any, Report] = report.by(name) if name in by else report.per_class
            taken: set[str] = set()
            for value in dict.fromkeys([*[OTHER] * (name in by), *islice(values, self._most)]):
                text = "(null)" if value is None else str(value)[:_LONGEST].encode(errors="replace").decode()
                while text in taken:  # Prometheus drops a series that comes twice, as 1 and "1" would.
                    text += "'"
                taken.add(text)
                if part := groups.get(value):
                    compared = self.reference if part.task == "binary" else None
                    yield self._part(
                        part, name, text, compared.drift(part, ((name, value),)) if compared else {}
                    )
