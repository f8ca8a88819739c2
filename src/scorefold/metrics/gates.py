"""Requirements on metrics, such as `recall@0.5 >= 0.7 per country`. They are parsed, never run as code."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..counting.bins import TOLERANCE
from ..errors import SettingsError, listed, option, quoted
from ..state.layout import WINDOW, Dimensions
from ..state.settings import Settings
from .bounded import UNDEFINED, Bounded
from .names import NUMBER, ROW_COUNTS, Metric, read_number

if TYPE_CHECKING:
    from .report import Report

_GATE = re.compile(
    rf"\s*([^<>=]+?)\s*([<>]=?)\s*({NUMBER})(?:\s+(?:(overall)|(?:per|by)\s+(\S.*?)))?\s*", re.IGNORECASE
)
_LONGEST = 500


class Condition(NamedTuple):
    """The text of a requirement in its parts. The name is not yet known to be a metric."""

    text: str
    name: str
    comparison: str
    limit: float
    per: tuple[str, ...] | None
    """What the rows are split by: nothing for `overall`, and None where the text does not say."""

    @classmethod
    def parse(cls, text: str) -> "Condition":
        match = len(text) <= _LONGEST and _GATE.fullmatch(text.replace("≥", ">=").replace("≤", "<="))
        if not match:
            raise SettingsError(
                f"{quoted(text)} is no requirement. Write a metric, one of >= > <= <, and a number, "
                "in quotes: 'roc_auc >= 0.9' or 'recall@0.5 >= 0.7 per country'."
            )
        per = () if match[4] else match[5] and tuple(name.strip() for name in match[5].split(","))
        return cls(" ".join(text.split()), match[1], match[2], read_number(match[3]), per)  # type: ignore[arg-type]

    def metric(self) -> Metric:
        """Refuse a limit that was meant as a percentage, since it would always or never be met."""
        metric = Metric.parse(self.name)
        low, high = metric.span
        if not low <= self.limit <= high:
            raise SettingsError(
                f"{quoted(self.text)}: {self.name} runs from {low} to {high}. "
                "Give a limit inside that, such as 0.9 or 90%."
            )
        return metric

    def holds(self, value: float) -> bool:
        """NaN meets no condition. A value that only rounding keeps from the limit is at the limit."""
        if abs(value - self.limit) <= TOLERANCE * min(abs(self.limit), 1):
            return self.comparison.endswith("=")
        return value > self.limit if self.comparison.startswith(">") else value < self.limit

    def places(self, report: "Report") -> Iterator[tuple[dict[str, Any], "Report"]]:
        """Yield all that it applies to: by default all rows together, and each value of each slice column."""
        splits = [(), *zip(report._free_columns)] if self.per is None else [self.per]
        for names in splits:
            dimensions = self.dimensions(report.settings, names, report.tags)
            columns = tuple(name for name in names if name != "class" or name in dimensions)
            groups: Mapping[Any, Report] = {(): report}
            if columns:
                groups = report._split(dimensions) if WINDOW in dimensions else report.by(*columns)
            for key, part in groups.items():
                place = dict(zip(columns, (key,) if len(columns) == 1 else key, strict=True))
                if len(columns) == len(names):
                    yield place, part
                else:
                    yield from ((place | {"class": name}, own) for name, own in part.per_class.items())

    def dimensions(self, settings: Settings, names: Iterable[str], tags: Iterable[str] = ()) -> Dimensions:
        """Refuse what the rows cannot be split by. Classes are no dimension."""
        columns = [*settings.by, *tags]
        known = columns + ["window"] * bool(settings.every) + ["class"] * (settings.task != "binary")
        for name in names:
            if name not in known:
                remedy = f"Choose from {listed(known)}, or name" if known else "Name"
                raise SettingsError(
                    f"{quoted(self.text)}: the rows are not split by {quoted(name)}. "
                    f"{remedy} a column in {option('by')}."
                )
        return tuple(name if name in columns else WINDOW for name in names if name in (*columns, "window"))


class Verdict(NamedTuple):
    requirement: str
    place: dict[str, Any]
    """The slice, window or class. It is empty for all rows together."""
    value: Bounded
    outcome: Literal["passed", "failed", "too little data"]
    reason: str = ""


class Verdicts(list[Verdict]):
    """It is true if no requirement failed."""

    @property
    def failed(self) -> list[Verdict]:
        return [verdict for verdict in self if verdict.outcome == "failed"]

    def __bool__(self) -> bool:
        return not self.failed


def judge(report: "Report", requirements: Iterable[str], min_rows: int, min_positives: int) -> Verdicts:
    verdicts = Verdicts()
    for condition in map(Condition.parse, requirements):
        metric, own = condition.metric(), []
        for place, part in condition.places(report):
            value, positives = metric.of(part), sum(counts.positives for counts in part._labeled)
            value = value if part.rows or metric.name in ROW_COUNTS else UNDEFINED
            verdict = Verdict(condition.text, place, value, "passed")
            if part.rows < min_rows or positives < min_positives:
                reason = f"{part.rows:,} rows, {positives:,.10g} positives"
                verdict = verdict._replace(outcome="too little data", reason=reason)
            elif not (condition.holds(value.lower) and condition.holds(value.upper)):
                verdict = verdict._replace(outcome="failed", reason=_reason(condition, value))
            own.append(verdict)
        if all(verdict.outcome == "too little data" for verdict in own):
            own.append(Verdict(condition.text, {}, UNDEFINED, "failed", "there is too little data to judge"))
        verdicts += own
    return verdicts


def _reason(condition: Condition, value: Bounded) -> str:
    if value.value != value.value:
        return "undefined"
    if condition.holds(value.lower) or condition.holds(value.upper):
        return "the limit lies inside the bounds; declare the threshold, or use --exact or more bins"
    return ""
