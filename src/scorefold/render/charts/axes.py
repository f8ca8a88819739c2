"""Axes with round ticks, and the scale on which a model's scores are easiest to read."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np

from ...counting.bins import TIED_NEGATIVE, Array, Bins
from .shapes import Axis, Numbers

BARS = 50
_HUGE = 1e300  # Differences between positions must stay finite.
_TAIL = 0.001


def unit(title: str) -> Axis:
    return Axis(title, 0, 1, _ticks(0, 1))


def around(title: str, values: Iterable[Numbers], top: float = 1, from_zero: bool = False) -> Axis:
    """Fit an axis to values that lie between 0 and `top`."""
    known = np.concatenate([np.asarray(part, float) for part in values] + [np.zeros(int(from_zero))])
    known = known[np.isfinite(known)]
    if not len(known) or not known.any():
        return unit(title)
    low, high = float(known.min()), float(known.max())
    margin = max(high - low, high / 20) / 20
    low, high = _widened(max(low - margin, 0), min(high + margin, top))
    return Axis(title, low, high, _ticks(low, high))


def moments(starts: Sequence[datetime]) -> Axis:
    """Make an axis of seconds since 1970, with ticks at some of these rising times."""
    seconds = [start.timestamp() for start in starts]
    gap = min((b - a for a, b in pairwise(seconds)), default=2)
    form = "%Y-%m-%d"
    if any(start.hour or start.minute or start.second for start in starts):
        form = "%b %d %H:%M" if gap >= 60 else "%H:%M:%S"
    ticks: list[tuple[float, str]] = []
    for second, start in zip(seconds, starts, strict=True):
        if not ticks or second - ticks[-1][0] >= (seconds[-1] - seconds[0]) / 4.5:
            ticks.append((second, start.strftime(form)))
    zones = " or ".join(dict.fromkeys(str(start.tzinfo) for start in starts))
    return Axis(f"Start of window ({zones})", seconds[0] - gap / 2, seconds[-1] + gap / 2, ticks)


def _step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / 6))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= span / 6)


def _widened(low: float, high: float) -> tuple[float, float]:
    step = _step(high - low)
    return math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    step = _step(high - low)
    numbers = range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)
    return [(number * step, short(number * step, 12)) for number in numbers]


def short(value: float, digits: int) -> str:
    """Show a number with at most so many digits.

    >>> short(0.1 + 0.2, 12), short(25000, 2), short(1.5e-7, 3)
    ('0.3', '25,000', '1.5e-7')
    """
    rounded = float(f"{value:.{digits}g}") + 0.0
    text = f"{rounded:,.0f}" if rounded.is_integer() and abs(rounded) < 1e10 else f"{rounded:.{digits}g}"
    return text.replace("e-0", "e-")


def _logit(scores: Array) -> Array:
    inside = np.clip(scores, 0, 1)
    return np.log10(inside) - np.log10(1 - inside)


def _odds_to_probability(places: Array) -> Array:
    return 1 / (1 + 10.0**-places)


# Each warp and its inverse. In all but the first, one unit is a power of ten.
_WARPS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "linear": (lambda scores: np.clip(scores, -_HUGE, _HUGE), lambda places: places),
    "log-odds": (_logit, _odds_to_probability),
    "log": (
        lambda scores: np.sign(scores) * np.log10(1 + np.abs(scores)),
        lambda places: np.sign(places) * (10.0 ** np.abs(places) - 1),
    ),
}


@dataclass(frozen=True)
class Scale:
    """Where scores lie on an axis. Outliers and infinities lie at its ends."""

    warp: str
    low: float
    high: float

    @classmethod
    def of(cls, histograms: Sequence[Bins], probabilities: bool) -> "Scale":
        """Choose the scale that spreads the scores best. Each label counts alike, however rare it is."""
        scores = np.concatenate([bins.witnesses for bins in histograms])
        masses = [bins.mass[:, :TIED_NEGATIVE] for bins in histograms]
        shares = np.concatenate([(mass / np.where(mass.any(0), mass.sum(0), 1)).sum(1) for mass in masses])
        order = np.argsort(scores, kind="stable")
        scores, shares = scores[order], shares[order]
        linear, warped = (
            cls._fitted(warp, scores, shares) for warp in ("linear", "log-odds" if probabilities else "log")
        )
        if probabilities and linear.high - linear.low > 0.5:
            linear = cls("linear", 0, 1)
        # A linear axis is the easier one to read, so the other must be clearly better.
        return warped if warped._spread(scores, shares) > 2 * linear._spread(scores, shares) else linear

    @classmethod
    def _fitted(cls, warp: str, scores: Array, shares: Array) -> "Scale":
        with np.errstate(divide="ignore"):
            places = _WARPS[warp][0](scores)
        inside = np.abs(places) < _HUGE
        if not shares[inside].any():
            return cls(warp, 0, 1)
        places, below = places[inside], np.cumsum(shares[inside])
        low, high = places[np.searchsorted(below, below[-1] * np.array([_TAIL, 1 - _TAIL]))].tolist()
        if high - low < max(abs(high) * 1e-10, 1e-290):
            low, high = low - (abs(low) / 2 + 1e-3), high + (abs(high) / 2 + 1e-3)
        if warp == "linear":
            return cls(warp, *_widened(low, high))
        # Scores at an infinite place, as 0 is in log-odds, get a bar to themselves.
        margin = 1.1 * (high - low) / (BARS - 3) * (not inside.all())
        return cls(warp, low - margin, high + margin)

    def _spread(self, scores: Array, shares: Array) -> float:
        """Return how many bars the scores fill, in effect."""
        filled = np.bincount(self.bar_of(scores), shares)
        return float(filled.sum() ** 2 / (filled @ filled)) if filled.any() else 0

    def place(self, scores: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.clip(_WARPS[self.warp][0](scores), self.low, self.high)

    def score(self, places: Array) -> Array:
        with np.errstate(over="ignore"):
            return _WARPS[self.warp][1](places)

    @property
    def edges(self) -> Array:
        """The places between bars. Linear ones are round, so that rounded scores fill them evenly."""
        span = self.high - self.low
        bars = round(span / _step(span / 10)) if self.warp == "linear" else BARS
        return np.linspace(self.low, self.high, bars + 1)

    def bar_of(self, scores: Array) -> Array:
        bars = len(self.edges) - 1
        # The nudge lets a float32 0.7 reach the bar that starts at 0.7.
        numbers = (self.place(scores) - self.low) / (self.high - self.low) * bars + 1e-5
        return np.minimum(numbers.astype(np.int64), bars - 1)

    def axis(self, title: str) -> Axis:
        if self.warp == "linear":
            return Axis(title, self.low, self.high, _ticks(self.low, self.high))
        powers = range(math.ceil(self.low), math.floor(self.high) + 1)
        chosen = [power for power in powers if power % -(-len(powers) // 9) == 0]
        if len(chosen) < 2:
            places = np.linspace(self.low, self.high, 5)[1:-1]
            ticks = list(zip(places.tolist(), self.texts(places), strict=True))
        else:
            marks = [self._power(power) for power in chosen]
            ticks = [mark for mark in marks if self.low <= mark[0] <= self.high]
        return Axis(f"{title} ({self.warp} scale)", self.low, self.high, ticks)

    def texts(self, places: Array) -> list[str]:
        """Name the scores at these places with just enough digits to tell them apart."""
        scores = self.score(places).tolist()
        for digits in range(3, 17):
            texts = [short(score, digits) for score in scores]
            if len(set(texts)) == len(set(scores)):
                break
        return texts

    def _power(self, power: int) -> tuple[float, str]:
        if self.warp == "log":
            score = math.copysign(10.0 ** abs(power), power) * bool(power)
            return float(_WARPS["log"][0](np.array(score))), short(score, 1)
        if not power:
            return 0, "0.5"
        small = 10.0 ** -abs(power)
        place = math.copysign(abs(power) + math.log10(1 - small), power)
        text = short(small, 1)
        return place, text if power < 0 else short(1 - small, 5) if power < 5 else f"1-{text}"
