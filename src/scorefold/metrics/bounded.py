"""A number with limits that are certain to hold."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Bounded(NamedTuple):
    """The exact result lies in `[lower, upper]`, as `value` does. This covers binning, not sampling."""

    value: float
    lower: float
    upper: float

    def __float__(self) -> float:
        return float(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else repr(self)

    @property
    def half_width(self) -> float:
        return (self.upper - self.lower) / 2


UNDEFINED = Bounded(math.nan, math.nan, math.nan)


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def mean(values: Sequence[float], weights: Sequence[float] | None = None) -> float:
    """Average the values that are defined."""
    pairs = [pair for pair in zip(values, weights or [1] * len(values), strict=True) if pair[0] == pair[0]]
    return ratio(math.fsum(value * weight for value, weight in pairs), math.fsum(pair[1] for pair in pairs))


def bounded_mean(values: Sequence[Sequence[float]], weights: Sequence[float] | None = None) -> Bounded:
    return Bounded(*(mean(ends, weights) for ends in zip(*values, strict=True)))
