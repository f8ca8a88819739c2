"""ROC-AUC, average precision and trapezoid PR-AUC from histograms, with limits that always hold.

The value takes each bin as one tie. The limits take the best and the worst order that the rows
inside each bin could have, given that its witnessed rows do tie. docs/guarantees.md derives them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, TIED_NEGATIVE, TIED_POSITIVE, Array, Bins, spans

AREAS = ("roc_auc", "average_precision", "pr_auc")


class _Steps(NamedTuple):
    """For each bin: its rows, the tied and the loose among them, and the rows above it."""

    positives: Array
    negatives: Array
    tied_positives: Array
    tied_negatives: Array
    loose_positives: Array
    loose_negatives: Array
    true: Array
    false: Array

    def precision(self, positives: Array | float, negatives: Array | float) -> Array:
        """Return the precision after so many of the bin's rows. Before any row at all it is 1."""
        hits = self.true + positives
        rows = hits + self.false + negatives
        return np.where(rows > 0, hits / rows, 1.0)

    def integral(self, start: float, length: Array, negatives: Array | float) -> Array:
        """Integrate that precision over a run of positives."""
        misses = self.false + negatives
        lost = misses * np.log1p(length / (self.true + misses + start))
        return np.where(misses > 0, np.maximum(length - lost, 0), length)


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
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                found = _terms(part, weighted)
            yield first, part, found


def summed(bins: Bins, found: Terms) -> Array:
    """Return the areas of the histograms that have bins."""
    sums = np.add.reduceat(found.terms, bins.starts[:-1][bins.sizes > 0], axis=-1)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.minimum(sums / found.totals[:, None], 1.0).transpose(2, 0, 1)


def above(mass: Array, starts: Array, weighted: bool) -> Array:
    """Sum, for each bin, the higher bins of its histogram."""
    if not weighted:
        running = np.cumsum(mass)
        return np.repeat(running[starts[1:] - 1], np.diff(starts)) - running
    # Weights may differ by any factor, so nothing is subtracted and no histogram shares a sum.
    out = np.zeros(len(mass))
    for start, end in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
        if end - start > 1:
            out[start : end - 1] = np.cumsum(mass[end - 1 : start : -1], dtype=np.longdouble)[::-1]
    return out


def _terms(bins: Bins, weighted: bool) -> Terms:
    sizes = bins.sizes
    firsts, occupied = bins.starts[:-1][sizes > 0], sizes[sizes > 0]
    p, n, a, c = (
        bins.mass[:, column].copy() for column in (POSITIVE, NEGATIVE, TIED_POSITIVE, TIED_NEGATIVE)
    )
    true, false = above(p, bins.starts, weighted), above(n, bins.starts, weighted)
    positives, negatives = (true + p)[firsts], (false + n)[firsts]
    steps = _Steps(p, n, a, c, np.maximum(p - a, 0), np.maximum(n - c, 0), true, false)
    # A power of two rounds nothing, and keeps products of large weights from overflowing.
    scales = np.ldexp(1.0, -np.maximum(np.frexp(positives)[1], -1000))
    scale = np.repeat(scales, occupied)
    precision = steps.precision(p, n)
    terms = np.empty((len(AREAS), 3, len(p)))
    terms[0] = n * ((true + p / 2) * scale)
    terms[1] = p * precision
    terms[2] = p * (steps.precision(0, 0) + precision) / 2

    doubtful = (
        np.repeat(bins.shifts > 0, sizes) & (p > 0) & (steps.loose_positives + steps.loose_negatives > 0)
    )
    doubt = np.flatnonzero(doubtful if weighted else doubtful & (p + n > 1))
    if len(doubt):
        highest = bins.witnesses[doubt] == np.repeat(bins.extremes[:, 1], sizes)[doubt]
        steps = _Steps(*(column[doubt] for column in steps))
        limits = (_roc(steps, scale[doubt]), _average_precision(steps, weighted), _trapezoid(steps, highest))
        for term, (lower, upper) in zip(terms, limits, strict=True):
            value = term[0][doubt]
            term[1][doubt], term[2][doubt] = np.fmin(lower, value), np.fmax(upper, value)

    return Terms(terms, true, false, scales, np.stack([positives * scales * negatives, positives, positives]))


def _roc(steps: _Steps, scale: Array) -> tuple[Array, Array]:
    ties = steps.tied_negatives * (steps.tied_positives * scale) / 2
    lower = steps.negatives * (steps.true * scale) + ties
    return lower, steps.negatives * ((steps.true + steps.positives) * scale) - ties


def _best_precisions(steps: _Steps) -> tuple[Array, Array]:
    """Return the most that precision can be before the tied rows, and at them."""
    return steps.precision(steps.loose_positives, 0), steps.precision(steps.positives, steps.tied_negatives)


def _average_precision(steps: _Steps, weighted: bool) -> tuple[Array, Array]:
    tied, loose, negatives = steps.tied_positives, steps.loose_positives, steps.negatives
    # At worst all negatives come first, then the loose positives one by one, then the tied ones.
    if weighted:
        one_by_one = steps.integral(0, loose, negatives)
    else:
        chord = loose * (steps.precision(1, negatives) + steps.precision(loose, negatives)) / 2
        one_by_one = np.maximum(chord, steps.integral(0.5, loose, negatives))
    before, at = _best_precisions(steps)
    lower = tied * steps.precision(steps.positives, negatives) + one_by_one
    return lower, tied * at + loose * np.maximum(before, at)


def _trapezoid(steps: _Steps, highest: Array) -> tuple[Array, Array]:
    tied, loose, negatives = steps.tied_positives, steps.loose_positives, steps.negatives
    worst = steps.precision(0, negatives)
    plain = steps.positives * (worst + steps.precision(steps.positives, negatives)) / 2
    # Nothing can come before rows that tie at the highest score of all.
    worst_before = np.where(highest, 1.0, steps.precision(0, steps.loose_negatives))
    witnessed = tied * (worst_before + steps.precision(tied, negatives)) / 2 + loose * worst
    before, at = _best_precisions(steps)
    best = tied * (before + at) / 2 + loose * np.maximum(before, at)
    return np.maximum(plain, witnessed), np.minimum(steps.integral(0, steps.positives, 0), best)
