"""The exact operating points of one histogram, and the paths that its curve can take between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, TIED_NEGATIVE, TIED_POSITIVE, UNLABELED, Array, Bins
from .counts import Counts

_ALL = slice(None)


class Path(NamedTuple):
    """A ROC curve in rows, straight between its corners."""

    fp: Array
    tp: Array


@dataclass(frozen=True, eq=False)
class Points:
    """Point `i` predicts the `i` highest bins positive, so each count starts with 0."""

    bins: Bins
    weighted: bool
    everyone: bool = False
    """Whether bins without a labeled row make points too."""

    @cached_property
    def _kept(self) -> Array | slice:
        labeled = self.bins.mass[:, POSITIVE] + self.bins.mass[:, NEGATIVE] > 0
        return slice(None, None, -1) if self.everyone or labeled.all() else np.flatnonzero(labeled)[::-1]

    def mass(self, column: int, bins: Array | slice = _ALL) -> Array:
        """Return a column of `Bins.mass` from the highest bin down, or some bins of that."""
        column_of = self.bins.mass[:, column]
        kept = self._kept
        return np.ascontiguousarray(
            column_of[kept][bins] if isinstance(kept, slice) else column_of[kept[bins]]
        )

    def ties(self, bins: Array | slice) -> tuple[Array, Array]:
        """Return the bins' positives and negatives that are known to have their witness score."""
        columns = (TIED_POSITIVE, TIED_NEGATIVE) if self.bins.shifts[0] else (POSITIVE, NEGATIVE)
        return self.mass(columns[0], bins), self.mass(columns[1], bins)

    @cached_property
    def witnesses(self) -> Array:
        return self.bins.witnesses[self._kept]

    @cached_property
    def edges(self) -> Array:
        """Each bin's lower edge: the threshold of the point after it."""
        return self.bins.edges()[self._kept]

    @cached_property
    def ranges(self) -> tuple[Array, Array]:
        """The lowest and the highest score that each bin can hold."""
        lows, highs = self.bins.ranges()
        return lows[self._kept], highs[self._kept]

    @cached_property
    def tp(self) -> Array:
        return self._reached(POSITIVE)

    @cached_property
    def fp(self) -> Array:
        return self._reached(NEGATIVE)

    @cached_property
    def unlabeled(self) -> Array:
        return self._reached(UNLABELED)

    def _reached(self, label: int) -> Array:
        mass = self.mass(label)
        out = np.zeros(len(mass) + 1, np.longdouble if self.weighted else np.int64)
        np.cumsum(mass.astype(out.dtype), out=out[1:])
        return out.astype(np.float64) if self.weighted else out

    def counts(self, point: int) -> Counts:
        tp, fp = self.tp[point].item(), self.fp[point].item()
        fn, tn = (type(tp)(self.mass(label, slice(point, None)).sum()) for label in (POSITIVE, NEGATIVE))
        return Counts(tp, fp, fn, tn)

    def paths(self, first: int, last: int) -> tuple[Path, Path, Path]:
        """Return the curve between two points with each bin as one tie, then the lowest and the highest."""
        middle = Path(*(side[first : last + 1].astype(np.float64) for side in (self.fp, self.tp)))
        if not self.bins.shifts[0]:
            return middle, middle, middle
        tied_positives, tied_negatives = self.ties(slice(first, last))

        def corners(leading: Array, tied_leading: Array, other: Array, tied: Array) -> tuple[Array, Array]:
            """One label's loose rows come first, then the tie, then the other's loose rows."""
            first, second = np.repeat(leading, 3)[2:], np.repeat(other, 3)[:-2]
            first[1::3] = np.maximum(leading[1:] - tied_leading, leading[:-1])
            second[2::3] = np.minimum(other[:-1] + tied, other[1:])
            return first, second

        lowest = corners(middle.fp, tied_negatives, middle.tp, tied_positives)
        highest = corners(middle.tp, tied_positives, middle.fp, tied_negatives)
        return middle, Path(*lowest), Path(*highest[::-1])
