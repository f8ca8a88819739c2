"""Which bins must be sorted to meet an error limit, and the areas once they are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, TOLERANCE, Array, Bins, starts_of
from ..metrics import ranking
from ..metrics.reading import ranked_bins
from ..state.layout import EXACT_KINDS, Dimensions
from ..state.state import State


class Family(NamedTuple):
    """The histograms of one kind in one section."""

    dimensions: Dimensions
    kind: str
    bins: Bins
    chosen: Array
    """Whether each bin is to be sorted."""


class Doubts:
    """The chosen bins are numbered through all families."""

    def __init__(self, state: State, max_error: float) -> None:
        self.weighted, self.families = state.weighted, []
        facts: list[Array] = []
        for names, section in state.sections.items():
            for kind in (kind for kind in section.bins if kind not in EXACT_KINDS):
                bins = ranked_bins(state, section, kind)
                chosen = np.zeros(len(bins.witnesses), bool)
                self.families.append(Family(names, kind, bins, chosen))
                for _, part, found, own in self._runs(self.families[-1]):
                    own[:] = _widest(part, found, max_error)
                    scales = np.repeat(found.scales, part.sizes[part.sizes > 0])
                    columns = (found.true, found.false, scales, *part.mass.T[[POSITIVE, NEGATIVE]])
                    facts.append(np.column_stack(columns)[own])
        self.facts = np.concatenate(facts) if facts else np.zeros((0, 5))
        """For each chosen bin, in the columns that `counting.ordering` names."""
        self.count = len(self.facts)
        self.all_bins = sum(len(family.chosen) for family in self.families)

    def _runs(self, family: Family) -> Iterator[tuple[int, Bins, ranking.Terms, Array]]:
        for first, part, found in ranking.terms_of(family.bins, self.weighted):
            start = family.bins.starts[first]
            yield first, part, found, family.chosen[start : start + len(part.witnesses)]

    def areas(self, terms: Array) -> dict[Dimensions, dict[str, Array]]:
        """Put each chosen bin's exact terms in place of its bounds."""
        settled: dict[Dimensions, dict[str, Array]] = {}
        for family in self.families:
            out = np.full((len(family.bins), len(ranking.AREAS), 3), np.nan)
            settled.setdefault(family.dimensions, {})[family.kind] = out
            for first, part, found, own in self._runs(family):
                exact, terms = np.split(terms, [np.count_nonzero(own)])
                found.terms[:, :, own] = exact.T[:, None]
                out[first + np.flatnonzero(part.sizes)] = ranking.summed(part, found)
        return settled


def _widest(bins: Bins, found: ranking.Terms, max_error: float) -> Array:
    """Choose bins, the widest first, until each histogram's other bins leave at most `max_error`."""
    widths, sizes = found.terms[:, 2] - found.terms[:, 1], bins.sizes[bins.sizes > 0]
    doubtful = widths.max(axis=0) > 0
    if max_error <= TOLERANCE:
        return doubtful
    with np.errstate(divide="ignore", invalid="ignore"):
        widths = np.nan_to_num(widths / np.repeat(found.totals, sizes, axis=1))
    order = np.lexsort((widths.max(axis=0), np.repeat(np.arange(len(sizes)), sizes)))
    running = np.cumsum(np.pad(widths[:, order], ((0, 0), (1, 0))), axis=1)
    left = running[:, 1:] - np.repeat(running[:, starts_of(sizes)[:-1]], sizes, axis=1)
    chosen = np.empty(len(order), bool)
    chosen[order] = left.max(axis=0) > max_error - TOLERANCE
    return chosen & doubtful
