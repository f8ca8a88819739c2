"""What is kept beside the histograms: exact counts between thresholds, and compensated sums."""

from typing import NamedTuple

import numpy as np

from .bins import Array, agree

LOG_LOSS, SQUARED_ERROR, SCORE = range(3)
SUMS = ("log_loss", "squared_error", "score")


class Totals(NamedTuple):
    """One row for each key. A float sum is a pair: the sum, and what rounding has taken from it."""

    counts: Array
    """Rows without weights as int64, by number of thresholds reached and by label."""
    weights: Array
    """The same for rows with weights. It has no thresholds at all until there are some."""
    sums: Array
    """The sums named in `SUMS`."""

    @classmethod
    def empty(cls, keys: int, thresholds: int, weighted: bool = False) -> "Totals":
        return cls(
            np.zeros((keys, thresholds + 1, 2), np.int64),
            np.zeros((keys, (thresholds + 1) * weighted, 2, 2)),
            np.zeros((keys, len(SUMS), 2)),
        )

    @property
    def weighted(self) -> bool:
        return bool(self.weights.shape[1])

    def cells(self) -> Array:
        """Return counts and weights together: integers unless there are weights."""
        return self.counts + self.weights.sum(axis=-1) if self.weighted else self.counts

    def grown(self, keys: int, weighted: bool = False) -> "Totals":
        """Copy into larger arrays."""
        out = Totals.empty(keys, self.counts.shape[1] - 1, weighted or self.weighted)
        for new, old in zip(out, self, strict=True):
            new[: len(old), : old.shape[1]] = old
        return out

    def plus(self, other: "Totals", targets: Array, keys: int) -> "Totals":
        """Add row `k` of `other` to row `targets[k]`, in a copy with `keys` rows."""
        out = self.grown(keys, other.weighted)
        np.add.at(out.counts, targets, other.counts[: len(targets)])
        _add_pairs(out.sums, targets, other.sums)
        if other.weighted:
            _add_pairs(out.weights, targets, other.weights)
        return out

    def take(self, keys: Array) -> "Totals":
        return Totals(*(array[keys] for array in self))

    def at_thresholds(self, kept: Array) -> "Totals":
        """Keep the thresholds with these numbers."""
        starts = np.append(0, kept + 1)
        weights = np.add.reduceat(self.weights, starts, axis=1) if self.weighted else self.weights
        return Totals(np.add.reduceat(self.counts, starts, axis=1), weights, self.sums)

    def same_as(self, other: "Totals") -> bool:
        return agree(self.cells(), other.cells(), self.weighted or other.weighted)


def _add_pairs(pairs: Array, targets: Array, added: Array) -> None:
    from .sums import add_pairs

    if len(targets):
        add_pairs(pairs.reshape(len(pairs), -1, 2), targets, added.reshape(len(added), -1, 2))
