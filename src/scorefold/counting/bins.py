"""Sparse score histograms, many of them in one set of arrays.

Each histogram sits on the finest grid on which its scores occupy at most its share of bins. That
depends only on the set of scores, so no batching, order or merge tree can change it.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# The first three are also the codes of binary labels.
NEGATIVE, POSITIVE, UNLABELED, TIED_NEGATIVE, TIED_POSITIVE = range(5)
MASS_COLUMNS = 5
MANTISSA = 52
COARSEST = 64
TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Bins:
    """Histograms that never change once made. The bins of each are in rising order of score."""

    starts: Array
    """Histogram `h` has the bins `starts[h]:starts[h + 1]`."""
    shifts: Array
    """Each histogram's grid."""
    extremes: Array
    """Each histogram's lowest and highest score."""
    witnesses: Array
    """One score inside each bin."""
    mass: Array
    """Each bin's rows (or their weight) by label, and how many at least had the witness score."""
    carry: Array
    """What rounding has taken from `mass`. It has no rows where there are no weights."""

    @classmethod
    def empty(cls, histograms: int = 0, room: int = 0, weighted: bool = False) -> Self:
        """Make histograms without rows, with unused space for `room` bins."""
        return cls(
            np.zeros(histograms + 1, np.int64),
            np.zeros(histograms, np.int64),
            np.full((histograms, 2), (np.inf, -np.inf)),
            np.empty(room),
            np.empty((room, MASS_COLUMNS)),
            np.empty((room if weighted else 0, MASS_COLUMNS)),
        )

    def __len__(self) -> int:
        return len(self.shifts)

    @property
    def sizes(self) -> Array:
        """The number of bins in each histogram."""
        return self.starts[1:] - self.starts[:-1]

    def counted(self) -> float:
        """Return the rows in all histograms, or their weight."""
        return float(sum(self.mass[:, label].sum() for label in (NEGATIVE, POSITIVE, UNLABELED)))

    def span(self, first: int, end: int) -> "Bins":
        """View the histograms `first:end`."""
        bins = slice(self.starts[first], self.starts[end])
        return Bins(
            self.starts[first : end + 1] - bins.start,
            self.shifts[first:end],
            self.extremes[first:end],
            self.witnesses[bins],
            self.mass[bins],
            self.carry[bins],
        )

    def take(self, histograms: Array) -> "Bins":
        """Copy out some histograms, in the given order."""
        sizes = self.starts[histograms + 1] - self.starts[histograms]
        bins = ranges(self.starts[histograms], sizes)
        return Bins(
            starts_of(sizes),
            self.shifts[histograms],
            self.extremes[histograms],
            self.witnesses[bins],
            self.mass[bins],
            self.carry[bins] if len(self.carry) else self.carry,
        )

    def edges(self, upper: bool = False) -> Array:
        """Return each bin's lower edge, or else the highest score that it can hold."""
        if not self.shifts.any():
            return self.witnesses
        from .grid import write_edges

        edges = np.empty_like(self.witnesses)
        write_edges(self.witnesses, self.starts, self.shifts, upper, edges)
        return edges

    def ranges(self) -> tuple[Array, Array]:
        """Return the lowest and the highest score that each bin of a single histogram can hold."""
        return np.maximum(self.edges(), self.extremes[0, 0]), np.minimum(
            self.edges(upper=True), self.extremes[0, 1]
        )

    def same_as(self, other: "Bins", weighted: bool) -> bool:
        """Compare grids, edges and counts. Witnesses depend on the order of rows, and are left out."""
        return (
            np.array_equal(self.starts, other.starts)
            and np.array_equal(self.shifts, other.shifts)
            and np.array_equal(self.edges(), other.edges())
            and agree(self.mass[:, :TIED_NEGATIVE], other.mass[:, :TIED_NEGATIVE], weighted)
        )


def agree(a: Array, b: Array, weighted: bool) -> bool:
    """Compare counts exactly, and weights to within rounding."""
    return bool(np.allclose(a, b, rtol=TOLERANCE, atol=0) if weighted else np.array_equal(a, b))


def starts_of(sizes: Array) -> Array:
    """Turn the sizes of consecutive runs into where they start, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def ranges(firsts: Array, sizes: Array) -> Array:
    """Join the ranges `firsts[i]:firsts[i] + sizes[i]`."""
    joined = np.repeat(firsts - starts_of(sizes)[:-1], sizes)
    joined += np.arange(len(joined))
    return joined


def spans(sizes: Array, most: int = 1 << 17) -> list[tuple[int, int]]:
    """Cut histograms into runs of about `most` bins, so that work on them stays in the cache."""
    run = starts_of(sizes)[:-1] // most
    cuts = [0, *(np.flatnonzero(run[1:] != run[:-1]) + 1).tolist(), len(sizes)]
    return list(pairwise(cuts))
