"""The counts of all groups that one set of dimensions makes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import TypeAlias

import numpy as np

from ..counting.bins import Array, Bins
from ..counting.totals import Totals
from . import layout
from .layout import Dimensions
from .settings import Settings
from .values import Value

Key: TypeAlias = tuple[Value, ...]


@dataclass
class Section:
    """Group `g` owns the entries `g * width` to `(g + 1) * width` of each kind.

    Arrays are replaced and never changed, so copies share them. While rows are being counted,
    `groups` runs ahead of the arrays.
    """

    dimensions: Dimensions
    groups: dict[Key, int]
    counters: Array
    totals: dict[str, Totals]
    bins: dict[str, Bins]

    @classmethod
    def empty(cls, settings: Settings, dimensions: Dimensions, keys: Iterable[Key] = ()) -> "Section":
        groups = {key: number for number, key in enumerate(keys if dimensions else [()])}
        count = len(groups)
        layout.check_size(settings, dimensions, count)
        totals, bins = layout.totals_widths(settings), layout.bins_widths(settings, dimensions)
        return cls(
            dimensions,
            groups,
            np.zeros((count, layout.counter_width(settings)), np.int64),
            {kind: Totals.empty(count * width, len(settings.cuts)) for kind, width in totals.items()},
            {kind: Bins.empty(count * width) for kind, width in bins.items()},
        )

    def copy(self) -> "Section":
        return replace(self, groups=dict(self.groups), totals=dict(self.totals), bins=dict(self.bins))

    def find(self, keys: Sequence[Key]) -> tuple[Array, dict[Key, int]]:
        """Number the keys. Those that are not yet groups are also returned, to be added to `groups`."""
        numbers = np.fromiter(map(self.groups.get, keys, repeat(-1)), np.int64, len(keys))
        new: dict[Key, int] = {}
        for position in np.flatnonzero(numbers < 0).tolist():
            numbers[position] = new.setdefault(keys[position], len(self.groups) + len(new))
        return numbers, new

    def plus(self, other: "Section", keys: Sequence[Key], settings: Settings, weighted: bool) -> "Section":
        """Return a new section, with the groups of `other` added under the given keys."""
        from ..counting.fold import combine

        targets, new = self.find(keys)
        count = len(self.groups) + len(new)
        layout.check_size(settings, self.dimensions, count)
        counters = add_rows(self.counters, other.counters, targets, count)
        out = Section(self.dimensions, self.groups | new, counters, {}, {})
        for kind, width in layout.totals_widths(settings).items():
            own = entries(targets, width)
            out.totals[kind] = self.totals[kind].plus(other.totals[kind], own, count * width)
        for kind, width in layout.bins_widths(settings, self.dimensions).items():
            own, share = entries(targets, width), layout.share(settings, self.dimensions, kind, count)
            added = other.bins.get(kind) or Bins.empty(len(own))  # Only the whole has pairs of classes.
            out.bins[kind] = combine(self.bins[kind], added, own, count * width, share, weighted)
        return out

    def take(self, numbers: Array) -> "Section":
        """Copy out some groups, in the given order."""
        keys, count = list(self.groups), max(len(self.groups), 1)
        return Section(
            self.dimensions,
            {keys[number]: position for position, number in enumerate(numbers.tolist())},
            self.counters[numbers],
            {kind: own.take(entries(numbers, len(own.counts) // count)) for kind, own in self.totals.items()},
            {kind: own.take(entries(numbers, len(own) // count)) for kind, own in self.bins.items()},
        )

    def same_as(self, other: "Section", weighted: bool) -> bool:
        if self.groups.keys() != other.groups.keys():
            return False
        other = other.take(other.find(list(self.groups))[0])
        return (
            np.array_equal(self.counters, other.counters)
            and all(totals.same_as(other.totals[kind]) for kind, totals in self.totals.items())
            and all(bins.same_as(other.bins[kind], weighted) for kind, bins in self.bins.items())
        )


def entries(groups: Array, width: int) -> Array:
    """List the entries that groups own."""
    return (groups[:, None] * width + np.arange(width)).ravel()


def add_rows(counters: Array, added: Array, targets: Array, count: int) -> Array:
    """Add row `k` of `added` to row `targets[k]`, in a copy with `count` rows."""
    out = np.zeros((count, counters.shape[1]), np.int64)
    out[: len(counters)] = counters
    np.add.at(out, targets, added[: len(targets)])
    return out
