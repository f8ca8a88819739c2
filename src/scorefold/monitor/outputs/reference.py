"""What live rows are compared with: a saved state or another monitor's folder, read once at the start."""

import os
from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ...accumulator import Accumulator
from ...counting.bins import Bins
from ...errors import ScorefoldError, SettingsError, option, quoted
from ...merging import merge
from ...metrics.names import Metric
from ...metrics.report import Report
from ...state.state import State
from ...state.windows import DAY
from .. import sketches
from ..plan import Plan
from ..status import Status, View, read_status
from ..store import is_folder
from .drift import MEASURES, Spread, distances
from .estimate import Calibration
from .figure import Figure

if TYPE_CHECKING:
    from ..monitor import Monitor

Place: TypeAlias = tuple[tuple[str, Any], ...]
"""Slice columns with their values, and perhaps a class. It is empty for all rows together."""
_FIRST_WINDOWS, _FEWEST_VALUES, _MOST_CUTS = 24, 1000, 20


class Reference:
    def __init__(self, given: Any, plan: Plan) -> None:
        self._plan = plan
        self.watched: dict[str, Spread | None] = {}
        if not isinstance(given, str | os.PathLike | Accumulator):
            raise SettingsError(f"{option('reference')} is {quoted(given)}. Give a state file or a folder.")
        try:
            if is_folder(given):
                self._read_folder(given)
            else:
                self.report = self._labeled = merge(given, allow_missing=True).finalize()
        except ScorefoldError as error:
            raise SettingsError(f"{option('reference')}: {error}") from None
        theirs = self.report.settings
        if other := {"classes", "multilabel", "logits"}.intersection(theirs.differences(plan.settings)):
            raise SettingsError(
                f"{option('reference')} was counted with other {' and '.join(map(option, sorted(other)))} "
                "than this monitor, so its scores mean something else. Count both alike."
            )
        if not (plan.columns["scores"] and self.report._readings.score_range[0] < np.inf):
            side = "reference" if plan.columns["scores"] else "monitor"
            raise SettingsError(f"{option('reference')} compares scores, and the {side} has none.")
        self.spreads, self.calibration = lru_cache(256)(self._spreads), lru_cache(1024)(self._calibration)

    def drift(self, live: Report, place: Place = ()) -> dict[str, Figure]:
        """Compare the scores with those of the same slice. Of several classes, the furthest counts."""
        found = [own for own in map(distances, self.spreads(place), _spreads(live)) if own]
        return {
            name: Figure(*np.max([own[name] for own in found], axis=0).tolist()) for name in MEASURES if found
        }

    def estimates(self, live: Report, names: Iterable[str], place: Place = ()) -> dict[str, Figure]:
        """Calibrate on the same slice. There are none if that has too few labels."""
        if not (names := list(names)) or not (calibration := self.calibration(place)):
            return {}
        figures = calibration.estimates(live, map(Metric.parse, names))
        return {name: figure for name, figure in zip(names, figures, strict=True) if figure.defined}

    def _read_folder(self, folder: Any) -> None:
        with read_status(folder) as status:
            self.report = self._labeled = status.total.report
            self.watched = {name: Spread.of_sketch(own) for name, own in status.total.watched.items()}
            if status.total.provisional:  # The labels that come first are seldom a fair sample.
                states = (view.state for view in status.windows if not view.provisional)
                self._labeled = Report.of(reduce(State.plus, states, status.total.state.emptied()))

    def _spreads(self, place: Place) -> list[Spread | None]:
        part = _part(self.report, place)
        return _spreads(part, self._plan.settings.max_bins) if part else []

    def _calibration(self, place: Place) -> Calibration | None:
        part = _part(self._labeled, place)
        return Calibration.of(part, self._plan.settings.cuts[:_MOST_CUTS]) if part else None


def _part(report: Report, place: Place) -> Report | None:
    for name, value in place:
        groups = (
            report.by(name) if name in report._free_columns else report.per_class if name == "class" else {}
        )
        if value not in groups:
            return None
        report = groups[value]
    return report


def _spreads(report: Report, most_bins: int = 0) -> list[Spread | None]:
    from ...counting.fold import combine

    spreads, weighted = [], report._readings.state.weighted
    for own in [report] if report.task == "binary" else report.per_class.values():
        bins = own._points.bins
        if 0 < most_bins < len(bins.witnesses):  # Finer bins than the live ones would only cost time.
            bins = combine(Bins.empty(), bins, np.zeros(1, np.int64), 1, most_bins, weighted)
        spreads.append(Spread.of_scores(bins, own.rows + own.unlabeled, weighted))
    return spreads


class Baselines:
    """Each watched column's reference. Where none is given, the first windows become it, for good."""

    def __init__(self, monitor: "Monitor", reference: Reference | None) -> None:
        self._monitor, self._tried = monitor, 0
        self.known: dict[str, tuple[Spread | None, float]] = {}
        """With the end of the windows that it was made of, or 0 for that of a reference."""
        for column in monitor.plan.watch:
            if reference and reference.watched.get(column):
                self.known[column] = reference.watched[column], 0
            elif saved := monitor.note(f"baseline/{column}"):
                self.known[column] = Spread.of_sketch(sketches.opened(b64decode(saved[0]))), saved[1]

    def drift(self, view: View, column: str, sketch: Any) -> dict[str, Figure]:
        spread, until = self.known.get(column, (None, np.inf))
        return distances(spread, Spread.of_sketch(sketch)) if view.end.timestamp() > until else {}

    def learn(self, status: Status) -> None:
        """Take a day of windows that have ended, or 24 if that is less, and more until they hold enough."""
        plan = status.plan
        if len(self.known) == len(plan.watch):
            return
        ended = [view for view in status.windows if view.closed]
        fewest = min(_FIRST_WINDOWS, max(DAY // plan.length, 1))
        if len(ended) < fewest or len(ended) == self._tried:
            return
        self._tried = len(ended)
        for column in (column for column in plan.watch if column not in self.known):
            sketch = sketches.opened()
            for count, view in enumerate(ended, 1):
                sketch.merge(view.watched[column])
                if count >= fewest and sketch.n >= _FEWEST_VALUES:
                    end = view.end.timestamp()
                    self._monitor.set_note(
                        f"baseline/{column}", [b64encode(sketch.serialize()).decode(), end]
                    )
                    self.known[column] = Spread.of_sketch(sketch), end
                    break
