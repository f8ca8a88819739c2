"""A number with both kinds of doubt, as every output shows it."""

import math
from typing import NamedTuple

from ...metrics.bounded import Bounded
from ...metrics.names import Metric
from ...metrics.report import Report
from ...metrics.sampling import LEVEL, Interval
from ...render import words


class Figure(NamedTuple):
    """Binning bounds and a 95% confidence interval. A part is NaN where there is none."""

    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan

    @classmethod
    def of(cls, metric: Metric, report: Report) -> "Figure":
        return cls(*metric.of(report), *metric.interval(report, LEVEL))

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    @property
    def bounded(self) -> Bounded:
        return Bounded(*[self.value] * 3) if math.isnan(self.lower) else Bounded(*self[:3])

    @property
    def interval(self) -> Interval:
        return Interval(self.ci_low, self.ci_high)

    @property
    def text(self) -> str:
        """What has no bounds is an estimate or a distance, and does not deserve a fourth digit."""
        rough = self.defined and math.isnan(self.lower)
        return f"{self.value:.3f}" if rough else words.number(self.bounded)
