"""Several models side by side, and tests of whether they differ by more than chance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, Array
from ..errors import SettingsError, quoted
from . import export
from .bounded import Bounded
from .choice import Chosen
from .gates import Condition, Verdicts
from .report import Report
from .sampling import LEVEL, Interval, z_of
from .shown import Shown

if TYPE_CHECKING:
    import polars as pl


class Difference(NamedTuple):
    """Model `a`'s metric less model `b`'s, with its 95% confidence interval and a two-sided p-value."""

    a: str
    b: str
    metric: str
    test: str
    difference: Bounded
    low: float
    high: float
    p_value: float

    @property
    def interval(self) -> Interval:
        return Interval(self.low, self.high)


class Disagreements(NamedTuple):
    """What a pass over the rows finds, for each pair of models in the order of `combinations`."""

    squares: Array
    """By label: the summed squares of the difference in the share of the other label that a row outranks."""
    only_right: Array
    """By which of the two it is, and by threshold: the rows that only one model has right."""


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Shown):
    reports: dict[str, Report]
    disagreements: Disagreements | None = None
    paired: bool = False
    """Whether the models are known to have scored the same rows."""

    @property
    def differences(self) -> list[Difference]:
        """For each pair of models: ROC-AUC, and accuracy at the thresholds."""
        if self._weighted:
            return []
        found = []
        for number, (a, b) in enumerate(combinations(self.reports, 2)):
            own = self.disagreements and Disagreements(*(array[number] for array in self.disagreements))
            for metric, test, variance, p_value in _tests(self.reports[a], self.reports[b], own):
                one, other = self.reports[a].metric(metric), self.reports[b].metric(metric)
                gap = Bounded(one.value - other.value, one.lower - other.upper, one.upper - other.lower)
                if not math.isnan(gap.value + variance):
                    reach = z_of(LEVEL) * math.sqrt(variance)
                    p_value = _normal_p(gap.value, variance) if p_value is None else p_value
                    low, high = max(gap.value - reach, -1), min(gap.value + reach, 1)
                    found.append(Difference(a, b, metric, test, gap, low, high, p_value))
        return found

    @property
    def notes(self) -> list[str]:
        own = {name: report.notes for name, report in self.reports.items()}
        shared = [note for note in next(iter(own.values())) if all(note in notes for notes in own.values())]
        notes = shared + [f"{name}: {note}" for name in own for note in own[name] if note not in shared]
        if self.paired and self._first.skipped:
            notes.append("A row that lacks one model's score is skipped for all of them.")
        if not self.paired:
            notes.append(
                "These models are unpaired: the tests take their rows as separate samples, and miss "
                "small differences if they are the same rows. To pair them, compare their score columns."
            )
        if self._weighted:
            notes.append("The tests are withheld, since the rows have weights.")
        elif len(self.reports) > 2:
            notes.append("The p-values are not adjusted for the number of pairs.")
        return notes

    def check(self, *requirements: str, min_rows: int = 0, min_positives: int = 0) -> Verdicts:
        """Hold every model to the requirements, as `Report.check` does."""
        for condition in map(Condition.parse, requirements):
            if len({condition.metric().pinned(report).at for report in self.reports.values()} - {None}) > 1:
                raise SettingsError(
                    f"{quoted(condition.text)}: the models were counted at different thresholds. "
                    f"Name one, as in {condition.name}@0.5."
                )
        return Verdicts(
            verdict._replace(place={"model": name} | verdict.place)
            for name, report in self.reports.items()
            for verdict in report.check(*requirements, min_rows=min_rows, min_positives=min_positives)
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema_version": export.SCHEMA_VERSION,
            "paired": self.paired,
            "notes": self.notes,
            "models": [{"key": name, "report": report.to_dict()} for name, report in self.reports.items()],
            "differences": export.strict(self.differences),
        }

    def to_frame(self) -> "pl.DataFrame":
        """Return the tidy tables of all models, with a first column `model`."""
        import polars as pl

        frames = [
            report.to_frame()
            .rename({"model": "by_model"}, strict=False)
            .select(pl.lit(name).alias("model"), "*")
            for name, report in self.reports.items()
        ]
        return pl.concat(frames, how="diagonal_relaxed")

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(self.reports)}; {'paired' if self.paired else 'unpaired'}>"

    def _choices(self, aims: Sequence[str]) -> list[Chosen]:
        return [
            (aim, {"model": name} | place, choice)
            for name, report in self.reports.items()
            for aim, place, choice in report._choices(aims)
        ]

    @property
    def _first(self) -> Report:
        return next(iter(self.reports.values()))

    @property
    def _weighted(self) -> bool:
        return any(report._readings.state.weighted for report in self.reports.values())


def _tests(
    a: Report, b: Report, found: Disagreements | None
) -> Iterator[tuple[str, str, float, float | None]]:
    """Yield metric, test, the variance of the difference, and the p-value unless it follows from that."""
    cuts = [] if a._readings.thresholds_withheld or b._readings.thresholds_withheld else a.settings.cuts
    if found is None:
        names = [f"accuracy@{cut!r}" for cut in cuts if cut in b.settings.cuts and a.task != "multiclass"]
        if a.task == "binary":
            yield "roc_auc", "DeLong, unpaired", a._variances[0] + b._variances[0], None
        for name in names + ["accuracy"] * bool(a.decisions and b.decisions) if a.rows and b.rows else ():
            shares = [(own.metric(name).value, own.rows) for own in (a, b)]
            yield name, "z-test, unpaired", sum(share * (1 - share) / rows for share, rows in shares), None
        return
    (rows,), gap = a._scored, a.roc_auc.value - b.roc_auc.value
    if min(rows.positives, rows.negatives) > 1:
        sides = ((POSITIVE, rows.positives), (NEGATIVE, rows.negatives))
        variance = sum(max(found.squares[label] / count - gap**2, 0) / (count - 1) for label, count in sides)
        yield "roc_auc", "DeLong, paired", float(variance), None
    for cut, (first, second) in zip(cuts if a.rows else (), found.only_right.T.tolist(), strict=False):
        variance = (first + second - (first - second) ** 2 / a.rows) / a.rows**2
        yield f"accuracy@{cut!r}", "McNemar, exact", variance, _sign_test(first, second)


def _normal_p(gap: float, variance: float) -> float:
    return math.erfc(abs(gap) / math.sqrt(2 * variance)) if variance else float(abs(gap) < 1e-12)


def _sign_test(first: int, second: int) -> float:
    """Return the chance that a fair coin splits as unevenly as this."""
    fewer, rows = min(first, second), first + second
    highest = math.lgamma(rows + 1) - math.lgamma(fewer + 1) - math.lgamma(rows - fewer + 1)
    # Terms further than ten standard deviations below the largest add nothing.
    heads = np.arange(fewer, max(fewer - 5 * math.isqrt(rows) - 10, 0), -1)
    relative = 1 + np.cumprod(heads / (rows - heads + 1)).sum()
    return min(2 * math.exp(highest - rows * math.log(2)) * float(relative), 1.0)
