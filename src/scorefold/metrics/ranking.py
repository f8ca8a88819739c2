"""ROC-AUC, average precision and trapezoid PR-AUC from histograms, with limits that always hold.

The value takes each bin as one tie. The limits take the best and the worst order that the rows
inside each bin could have, given that its witnessed rows do tie.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, Array, Bins, spans

AREAS = ("roc_auc", "average_precision", "pr_auc")


class Terms(NamedTuple):
    """What each bin adds to the areas, for a run of histograms."""

    terms: Array
    """By area as in `AREAS`, by value, lower and upper limit, and by bin."""
    true: Array
    """The positives above each bin."""
    false: Array
    scales: Array
    """For each histogram with bins: what its ROC terms are multiplied by."""
    totals: Array
    """By area and such histogram: what the sum of its terms is divided by."""


def areas(bins: Bins, weighted: bool) -> Array:
    """Return an array by histogram, by area as in `AREAS`, and by value, lower and upper limit."""
    out = np.full((len(bins), len(AREAS), 3), np.nan)
    for first, part, found in terms_of(bins, weighted):
        out[first + np.flatnonzero(part.sizes)] = summed(part, found)
    return out


def terms_of(bins: Bins, weighted: bool) -> Iterator[tuple[int, Bins, Terms]]:
    """Yield runs of histograms, each with the number of its first one and its terms."""
    for first, end in spans(bins.sizes, 1 << 14):
        part = bins.span(first, end)
        if len(part.witnesses):
            yield first, part, _terms(part, weighted)


def summed(bins: Bins, found: Terms) -> Array:
    """Return the areas of the histograms that have bins."""
    sums = np.add.reduceat(found.terms, bins.starts[:-1][bins.sizes > 0], axis=-1)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.minimum(sums / found.totals[:, None], 1.0).transpose(2, 0, 1)


def _terms(bins: Bins, weighted: bool) -> Terms:
    from .terms import write_above, write_terms

    filled, size = bins.sizes > 0, len(bins.witnesses)
    starts = np.append(bins.starts[:-1][filled], size)
    firsts, lasts = starts[:-1], starts[1:] - 1
    above, terms = np.empty((2, size)), np.empty((len(AREAS), 3, size))
    write_above(bins.mass, starts, *above)
    positives, negatives = above[:, firsts] + bins.mass[firsts].T[[POSITIVE, NEGATIVE]]
    # A power of two rounds nothing, and keeps products of large weights from overflowing.
    scales = np.ldexp(1.0, -np.maximum(np.frexp(positives)[1], -1000))
    highest = np.where(bins.witnesses[lasts] == bins.extremes[filled, 1], lasts, -1)
    facts = scales, bins.shifts[filled], highest
    write_terms(bins.mass, above, starts, facts, weighted, terms.reshape(-1, size))
    totals = np.stack([positives * scales * negatives, positives, positives])
    return Terms(terms, above[0], above[1], scales, totals)
