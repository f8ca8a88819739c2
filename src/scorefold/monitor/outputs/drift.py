"""How far two distributions lie apart: the population stability index and the Kolmogorov-Smirnov distance.

They are compared only at points that cut no bin of either, so binning never shows as drift.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...counting.bins import TIED_NEGATIVE, Array, Bins
from ...metrics.sampling import LEVEL, z_of
from .figure import Figure

MEASURES = ("psi", "drift_ks")
_DECILES = np.arange(1, 10) / 10
_KOLMOGOROV = math.sqrt(math.log(2 / (1 - LEVEL)) / 2)
_SKETCH_ROWS = 15_000
"""A sample of this size has the rank error of a KLL sketch: under 1.33% in 99 of 100 cases."""


class Spread(NamedTuple):
    """Rising ranges of values that do not overlap."""

    lows: Array
    highs: Array
    shares: Array
    """`shares[i]` of all rows lie in the first `i` ranges."""
    rows: int
    noise: float
    """One over the size of a sample that is as uncertain. It is NaN with weights."""

    @classmethod
    def of_scores(cls, bins: Bins, rows: int, weighted: bool) -> "Spread | None":
        mass = bins.mass[:, :TIED_NEGATIVE].sum(axis=1)
        if not mass.any():
            return None
        lows, highs = bins.ranges()
        return cls(lows, highs, _shares(mass), rows, math.nan if weighted else 1 / mass.sum())

    @classmethod
    def of_sketch(cls, sketch: Any) -> "Spread | None":
        if sketch.is_empty():
            return None
        values, mass = np.array(sorted(sketch), float).T
        noise = 1 / sketch.n + sketch.is_estimation_mode() / _SKETCH_ROWS
        return cls(values, values, _shares(mass), sketch.n, noise)

    def up_to(self, points: Array) -> tuple[Array, Array]:
        """Return the least and the most that the share of rows up to each point can be."""
        least, most = (np.searchsorted(ends, points, "right") for ends in (self.highs, self.lows))
        return self.shares[least], self.shares[most]


def _shares(mass: Array) -> Array:
    running = np.cumsum(np.insert(mass, 0, 0))
    return running / running[-1]


def distances(reference: Spread | None, live: Spread | None) -> dict[str, Figure]:
    """Return each of `MEASURES`, or nothing if a side has no rows. The intervals take in the binning."""
    if reference is None or live is None:
        return {}
    points = np.unique(np.concatenate([reference.lows, reference.highs, live.lows, live.highs]))
    (old, old_most), (new, new_most) = reference.up_to(points), live.up_to(points)
    most = float(np.maximum(old_most - new, new_most - old).max())
    known = (old == old_most) & (new == new_most)
    old, new, noise = old[known], new[known], reference.noise + live.noise
    least, reach = float(np.abs(old - new).max()), _KOLMOGOROV * math.sqrt(noise)
    cuts = _deciles(old)
    return {
        "psi": _psi(_buckets(old[cuts], reference.rows), _buckets(new[cuts], live.rows), noise),
        "drift_ks": Figure(least, ci_low=max(least - reach, 0.0), ci_high=min(most + reach, 1.0)),
    }


def _deciles(shares: Array) -> Array:
    """Take the nearest step to each decile, so that a rare value beside a common one keeps its bucket."""
    steps = np.flatnonzero(np.diff(shares, prepend=0))
    steps = np.insert(steps, 0, steps[0] - 1) if steps[0] else steps
    return np.unique(steps[np.abs(shares[steps, None] - _DECILES).argmin(axis=0)])


def _buckets(shares: Array, rows: int) -> Array:
    # Half a row more in each keeps an empty bucket from making the index infinite.
    counts = np.diff(shares, prepend=0, append=1) * rows + 0.5
    return counts / counts.sum()


def _psi(old: Array, new: Array, noise: float) -> Figure:
    """The root of the index is close to a distance, which sampling moves by the root of a chi-square."""
    value, freedom = float((new - old) @ np.log(new / old)), len(old) - 1
    spread = 2 / (9 * freedom)  # Wilson and Hilferty's form of the quantile.
    reach = math.sqrt(noise * freedom * (1 - spread + z_of(2 * LEVEL - 1) * math.sqrt(spread)) ** 3)
    root = math.sqrt(value)
    return Figure(value, ci_low=max(root - reach, 0.0) ** 2, ci_high=(root + reach) ** 2)
