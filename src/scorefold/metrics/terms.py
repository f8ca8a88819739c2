"""The loops over bins behind the areas and their variances. docs/guarantees.md derives the limits."""

from typing import NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, TIED_NEGATIVE, TIED_POSITIVE, Array
from ..counting.compiled import compiled, inlined, logarithm, scratch, two_sum

_BLOCK = 256
_TERMS = 9
_ROUNDING = 2.0**-50
_STEPS, _ALL_TERMS = 4 * _BLOCK, _TERMS * _BLOCK


class _Step(NamedTuple):
    """A bin's rows, the tied and the loose among them, and the rows above it."""

    positives: float
    negatives: float
    tied_positives: float
    tied_negatives: float
    loose_positives: float
    loose_negatives: float
    true: float
    false: float


@inlined
def _precision(step: _Step, positives: float, negatives: float) -> float:
    """Return the precision after so many of the bin's rows. Before any row at all it is 1."""
    hits = step.true + positives
    rows = hits + step.false + negatives
    return hits / rows if rows > 0 else 1.0


@inlined
def _integral(step: _Step, start: float, length: float, negatives: float) -> float:
    """Integrate that precision over a run of positives."""
    misses = step.false + negatives
    growth = length / (step.true + misses + start)
    return max(length - misses * logarithm(1 + growth, growth), 0.0) if misses > 0 else length


@inlined
def _roc(step: _Step, scale: float) -> tuple[float, float]:
    ties = step.tied_negatives * (step.tied_positives * scale) / 2
    lower = step.negatives * (step.true * scale) + ties
    return lower, step.negatives * ((step.true + step.positives) * scale) - ties


@inlined
def _best_precisions(step: _Step) -> tuple[float, float]:
    """Return the most that precision can be before the tied rows, and at them."""
    return _precision(step, step.loose_positives, 0.0), _precision(step, step.positives, step.tied_negatives)


@inlined
def _average_precision(step: _Step, weighted: bool) -> tuple[float, float]:
    tied, loose, negatives = step.tied_positives, step.loose_positives, step.negatives
    # At worst all negatives come first, then the loose positives one by one, then the tied ones.
    one_by_one = _integral(step, 0.0 if weighted else 0.5, loose, negatives)
    chord = loose * (_precision(step, 1.0, negatives) + _precision(step, loose, negatives)) / 2
    one_by_one = one_by_one if weighted else max(chord, one_by_one)
    before, at = _best_precisions(step)
    lower = tied * _precision(step, step.positives, negatives) + one_by_one
    return lower, tied * at + loose * max(before, at)


@inlined
def _trapezoid(step: _Step, highest: bool) -> tuple[float, float]:
    tied, loose, negatives = step.tied_positives, step.loose_positives, step.negatives
    worst = _precision(step, 0.0, negatives)
    plain = step.positives * (worst + _precision(step, step.positives, negatives)) / 2
    # Nothing can come before rows that tie at the highest score of all.
    worst_before = max(_precision(step, 0.0, step.loose_negatives), 1.0 * highest)
    witnessed = tied * (worst_before + _precision(step, tied, negatives)) / 2 + loose * worst
    before, at = _best_precisions(step)
    best = tied * (before + at) / 2 + loose * max(before, at)
    return max(plain, witnessed), min(_integral(step, 0.0, step.positives, 0.0), best)


@inlined
def _write(out: Array, at: int, value: float, limits: tuple[float, float], doubtful: bool) -> None:
    lower, upper = limits
    out[at] = value
    out[at + _BLOCK] = lower if doubtful & (lower < value) else value
    out[at + 2 * _BLOCK] = upper if doubtful & (upper > value) else value


@compiled
def write_above(mass: Array, starts: Array, true: Array, false: Array) -> None:
    """Sum, for each bin, the positives and the negatives in the higher bins of its histogram."""
    for histogram in range(len(starts) - 1):
        positives = negatives = lost_positives = lost_negatives = 0.0
        for i in range(starts[histogram + 1] - 1, starts[histogram] - 1, -1):
            at = np.uint64(i)
            true[at], false[at] = positives + lost_positives, negatives + lost_negatives
            positives, lost = two_sum(positives, mass[at, POSITIVE])
            lost_positives += lost
            negatives, lost = two_sum(negatives, mass[at, NEGATIVE])
            lost_negatives += lost


@compiled
def write_terms(
    mass: Array, above: Array, starts: Array, facts: tuple[Array, Array, Array], weighted: bool, terms: Array
) -> None:
    """Write what each bin adds to each area: its value, lower and upper limit, in nine lines of `terms`.

    `facts` has each histogram's ROC scale, its grid, and the bin whose witness is its highest score, if any.
    """
    scales, shifts, tops = facts
    # Beside a heavy tie a light row is lost to rounding, yet it may set the precision before that tie.
    sure = 1 - _ROUNDING * weighted
    # The loop only vectorises on arrays that are known not to overlap.
    own, out = scratch(_STEPS, np.float64), scratch(_ALL_TERMS, np.float64)
    for histogram in range(len(starts) - 1):
        scale, coarse, highest = scales[histogram], shifts[histogram] > 0, tops[histogram]
        for first in range(starts[histogram], starts[histogram + 1], _BLOCK):
            size = min(_BLOCK, starts[histogram + 1] - first)
            rows, trues, falses = mass[first:], above[0, first:], above[1, first:]
            for i in range(size):
                own[i], own[i + _BLOCK] = rows[i, POSITIVE], rows[i, NEGATIVE]
                own[i + 2 * _BLOCK], own[i + 3 * _BLOCK] = rows[i, TIED_POSITIVE], rows[i, TIED_NEGATIVE]
            for i in range(size):
                p, n, a, c = own[i], own[i + _BLOCK], sure * own[i + 2 * _BLOCK], sure * own[i + 3 * _BLOCK]
                step = _Step(p, n, a, c, max(p - a, 0.0), max(n - c, 0.0), trues[i], falses[i])
                loose = step.loose_positives + step.loose_negatives > 0
                doubtful = coarse & (p > 0) & loose & (weighted | (p + n > 1))
                precision = _precision(step, p, n)
                _write(out, i, n * ((step.true + p / 2) * scale), _roc(step, scale), doubtful)
                _write(out, i + 3 * _BLOCK, p * precision, _average_precision(step, weighted), doubtful)
                trapezoid = p * (_precision(step, 0.0, 0.0) + precision) / 2
                _write(out, i + 6 * _BLOCK, trapezoid, _trapezoid(step, first + i == highest), doubtful)
            for line in range(_TERMS):
                source, target = out[line * _BLOCK :], terms[line, first:]
                for i in range(size):
                    target[i] = source[i]


@compiled
def write_variances(mass: Array, starts: Array, out: Array) -> None:
    """Write DeLong's variance of ROC-AUC and the delta method's of average precision."""
    for histogram in range(len(starts) - 1):
        rows = mass[starts[histogram] : starts[histogram + 1]]
        true = false = pairs = precisions = 0.0
        for i in range(len(rows) - 1, -1, -1):
            p, n = rows[i, POSITIVE], rows[i, NEGATIVE]
            true, false = true + p, false + n
            pairs += n * (true - p / 2)
            precisions += p * true / max(true + false, 1.0)
        positives, negatives = true, false
        mean_true, mean_false = pairs / negatives, negatives - pairs / positives
        mean_precision = precisions / positives
        of_positives = of_negatives = squares = raised = lowered = 0.0
        for i in range(len(rows)):
            p, n = rows[i, POSITIVE], rows[i, NEGATIVE]
            of_positives += p * (false - n / 2 - mean_false) ** 2
            of_negatives += n * (true - p / 2 - mean_true) ** 2
            # What one more row in this bin would add to the sum of the precisions at the positives.
            reached = max(true + false, 1.0)
            raised, lowered = raised + p / reached**2 * false, lowered + p / reached**2 * true
            squares += p * (true / reached - mean_precision + raised) ** 2 + n * lowered**2
            true, false = true - p, false - n
        out[histogram, 0] = of_positives / (positives * (positives - 1) * negatives**2) + of_negatives / (
            negatives * (negatives - 1) * positives**2
        )
        out[histogram, 1] = squares / positives**2
