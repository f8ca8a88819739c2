"""Alerts as requirements, such as `recall@0.5 >= 0.7 per country over 1d`, and what breaks them."""

import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...errors import SettingsError, listed, option, quoted
from ...metrics.counts import Counts
from ...metrics.gates import Condition
from ...metrics.names import Metric
from ...metrics.report import Report
from ...metrics.sampling import LEVEL
from ...state.state import State
from ..plan import Plan, _duration
from ..status import ROLLING, View
from .drift import MEASURES
from .estimate import ESTIMATED, FEWEST
from .figure import Figure
from .reference import Baselines, Place, Reference

SILENCES = ("silence", "label_silence")
_OVER = re.compile(r" over (\S+)(?= (?:per|by|overall)\b|$)", re.IGNORECASE)
_SILENCE = re.compile(rf"({'|'.join(SILENCES)}) ?([<>≤≥]=?) ?(.*)", re.IGNORECASE)
_DRIFT = re.compile(rf"({'|'.join(MEASURES)}) ?(?:\( ?(.+?) ?\))?", re.IGNORECASE)
_ESTIMATE = re.compile(r"estimated[ _.](.+)", re.IGNORECASE)
_WITH_INTERVAL = ("roc_auc", "average_precision", "gini", "prevalence", "top_k_accuracy", "subset_accuracy")
_SENSE = "An alert states what is required, and fires when that is broken."


class Finding(NamedTuple):
    place: Place
    figure: Figure
    outcome: Literal["holds", "broken", "unsure", "too little data"]


@dataclass(frozen=True)
class Rule:
    text: str
    kind: Literal["metric", "estimate", "drift", "silence"]
    name: str
    condition: Condition
    over: str | None = None
    """A rolling view. Without one, each window is judged by itself."""
    column: str | None = None

    @classmethod
    def parse(cls, given: str) -> "Rule":
        text = " ".join(given.split())
        if match := _SILENCE.fullmatch(text):
            try:
                limit = _duration("alert", match[3])
            except SettingsError:
                raise SettingsError(f"{quoted(text)} needs just a length, as in 'silence < 10m'.") from None
            condition = Condition.parse(f"{match[1]} {match[2]} {limit}")
            return cls(text, "silence", match[1].lower(), condition)
        over = match[1] if (match := _OVER.search(text)) else None
        condition = Condition.parse(_OVER.sub("", text, 1))
        if match := _DRIFT.fullmatch(condition.name):
            return cls(text, "drift", match[1].lower(), condition, over, match[2])
        if match := _ESTIMATE.fullmatch(condition.name):
            return cls(text, "estimate", match[1], condition, over)
        return cls(text, "metric", condition.name, condition, over)

    def check(self, plan: Plan, reference: Reference | None) -> None:
        """Refuse an alert that could never fire, or never rest."""
        per = self.condition.per or ()
        if "window" in per and "window" not in plan.settings.by:
            raise SettingsError(f"{quoted(self.text)}: each window is judged anyway. Leave out 'window'.")
        self.condition.dimensions(plan.settings, per)
        problem = self._input_problem(plan, reference) or self._view_problem(plan)
        problem = problem or self._metric_problem(plan) or self._limit_problem()
        if problem:
            raise SettingsError(f"The alert {quoted(self.text)} cannot work: {problem}")
        if self.kind in ("metric", "estimate") and (name := Metric.parse(self.name).name) != "prevalence":
            better_low = name == "false_positive_rate"
            if self.condition.comparison.startswith("<") != better_low:
                message = "The alert %s fires when the model does well. %s"
                logging.getLogger("scorefold").warning(message, quoted(self.text), _SENSE)

    def _input_problem(self, plan: Plan, reference: Reference | None) -> str | None:
        per = [name for name in self.condition.per or () if name in plan.settings.by]
        if self.kind == "silence":
            unjoined = self.name == "label_silence" and not plan.label_wait
            return (
                f"labels do not come apart from predictions. Give {option('labels')}." if unjoined else None
            )
        if self.column is not None:
            if self.column not in plan.watch:
                return f"{quoted(self.column)} is not watched. Name it in {option('watch')}."
            return "watched columns are not kept by slice. Leave out 'per'." if self.condition.per else None
        if plan.columns["weights"] or plan.settings.negative_rate != 1:
            return (
                "weighted rows have no confidence intervals. Count without weights, or alert in Prometheus."
            )
        if self.kind == "metric":
            return None
        if not reference:
            return f"there is nothing to compare the scores with. Give {option('reference')}."
        if reference.report._readings.state.weighted:
            return "a weighted reference gives no confidence intervals. Count it without weights."
        if absent := [name for name in per if name not in reference.report.settings.by]:
            return f"the reference is not split by {listed(absent)}. Count it with {option('by')}."
        if self.kind == "estimate" and not reference.calibration(()):
            return f"an estimate needs binary labels, and a reference with {FEWEST} final rows of each."
        return None

    def _view_problem(self, plan: Plan) -> str | None:
        views = [name for name, length in ROLLING.items() if plan.length <= length]
        if self.over and self.over not in views:
            choice = f"Choose from {listed(views)}, or leave" if views else "Leave"
            return f"windows of {plan.windows} have no view {quoted(self.over)}. {choice} out 'over'."
        if self.kind == "metric" and self.over and plan.label_wait:
            return (
                f"with late labels, the last {self.over} is always provisional. "
                "Leave out 'over' to judge each window once it is final."
            )
        if self.kind == "metric" and plan.default_label is not None and plan.retention <= plan.label_wait:
            return f"windows are dropped as soon as they are final. Lengthen {option('retention')}."
        return None

    def _metric_problem(self, plan: Plan) -> str | None:
        if self.kind not in ("metric", "estimate"):
            return None
        try:
            metric, empty = Metric.parse(self.name), Report.of(State.empty(plan.window_settings))
        except SettingsError as error:
            return f"{error} Alerts also take {', '.join(MEASURES + SILENCES)} and estimated_NAME."
        per_class = "class" in (self.condition.per or ()) and "class" not in plan.settings.by
        metric.of(next(iter(empty.per_class.values())) if per_class else empty)
        if self.kind == "estimate":
            known = metric.name in ESTIMATED
            return (
                None
                if known
                else f"{metric.name} is not estimated. Choose roc_auc, or a rate such as recall."
            )
        rate = not math.isnan(metric.of_counts(Counts(1, 1, 1, 1), LEVEL).low)
        pooled = metric.averaging == "micro" or (metric.name == "prevalence" and not per_class)
        if not (rate or metric.name in _WITH_INTERVAL) or (pooled and empty.task != "binary"):
            return (
                f"{self.name} has no confidence interval. "
                "Choose roc_auc, average_precision, or a rate such as precision or recall."
            )
        scored = metric.at is not None or metric.name in (
            "roc_auc",
            "average_precision",
            "gini",
            "top_k_accuracy",
        )
        return f"it needs scores. Give {option('score')}." if scored and not plan.columns["scores"] else None

    def _limit_problem(self) -> str | None:
        limit, at_least = self.condition.limit, self.condition.comparison.startswith(">")
        if self.kind in ("drift", "silence") and at_least:
            return f"it would fire while all is well. {_SENSE} Write < or <=."
        low, high = 0, math.inf if self.kind == "silence" or self.name == "psi" else 1
        if self.kind in ("metric", "estimate"):
            low, high = Metric.parse(self.name).span
        if low < limit < high or (limit == (high if at_least else low) and self.condition.holds(limit)):
            return None
        return f"{self.name} runs from {low} to {high}. Give a limit inside that."


class Judge(NamedTuple):
    reference: Reference | None
    baselines: Baselines
    min_rows: int
    min_positives: int

    def findings(self, rule: Rule, view: View) -> Iterator[Finding]:
        """Yield a finding for each slice that the rule applies to."""
        if rule.column is not None:
            sketch = view.watched[rule.column]
            figure = self.baselines.drift(view, rule.column, sketch).get(rule.name, Figure())
            yield _finding(rule, (), figure, sketch.n >= self.min_rows)
            return
        for values, part in rule.condition.places(view.report):
            place, figure = tuple(values.items()), Figure()
            if rule.kind == "metric":
                positives = sum(counts.positives for counts in part._labeled)
                if enough := part.rows >= self.min_rows and positives >= self.min_positives:
                    figure = Figure.of(Metric.parse(rule.name).pinned(part), part)
            elif enough := part.rows + part.unlabeled >= self.min_rows:
                assert self.reference
                if rule.kind == "drift":
                    figure = self.reference.drift(part, place).get(rule.name, figure)
                else:
                    figure = self.reference.estimates(part, [rule.name], place).get(rule.name, figure)
            yield _finding(rule, place, figure, enough)


def _finding(rule: Rule, place: Place, figure: Figure, enough: bool) -> Finding:
    """Between a value that holds and doubts that all break, nothing changes, so an alert does not flap."""
    if not (enough and figure.defined):
        return Finding(place, figure, "too little data")
    if rule.condition.holds(figure.value):
        return Finding(place, figure, "holds")
    ends = (*figure.bounded, *figure.interval)
    broken = not any(math.isnan(end) or rule.condition.holds(end) for end in ends)
    return Finding(place, figure, "broken" if broken else "unsure")
