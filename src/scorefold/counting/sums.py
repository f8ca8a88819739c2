"""The loops that fill `Totals`: threshold counts, log loss and squared error."""

import numpy as np

from .bins import MANTISSA, NEGATIVE, POSITIVE, UNLABELED, Array
from .compiled import LOG_OF_TWO, compiled, inlined, inlined_sum, logarithm, scratch, two_sum
from .totals import LOG_LOSS, SCORE, SQUARED_ERROR, SUMS, Totals

_BLOCK = 1024
_TERMS = len(SUMS)
_EPSILON = float(np.finfo(np.float64).eps)
_HALVINGS = 4
"""16 likelihoods of at least epsilon multiply without underflow."""
_FEW_CUTS = 8
"""Up to here a vectorised pass for each threshold beats a search for each row."""


@compiled
def add_pairs(pairs: Array, targets: Array, added: Array) -> None:
    """Add compensated sums: row `k` of `added` to row `targets[k]` of `pairs`."""
    for k in range(len(targets)):
        for c in range(pairs.shape[1]):
            at = targets[k]
            total, error = two_sum(pairs[at, c, 0], added[k, c, 0])
            pairs[at, c, 0], pairs[at, c, 1] = two_sum(total, error + pairs[at, c, 1] + added[k, c, 1])


@inlined
def _add(pair: Array, term: float) -> None:
    pair[0], error = two_sum(pair[0], term)
    pair[1] += error


@inlined
def _reaching(scores: Array, labels: Array, cut: float) -> tuple[int, int]:
    # Both counts ride in one 32-bit lane, which a block is too short to overflow.
    both = np.int32(0)
    for i in range(len(scores)):
        step = np.int32((labels[i] == NEGATIVE) | (labels[i] == POSITIVE) << 16)
        both = np.int32(both + (step if scores[i] >= cut else 0))
    return int(both & 0xFFFF), int(both >> 16)


@inlined_sum
def _between(
    scores: Array, labels: Array, weights: Array, low: float, high: float, top: bool
) -> tuple[float, float]:
    negatives = positives = 0.0
    for i in range(len(scores)):
        weight = weights[i] if (scores[i] >= low) & (top | (scores[i] < high)) else 0.0
        negatives += weight if labels[i] == NEGATIVE else 0.0
        positives += weight if labels[i] == POSITIVE else 0.0
    return negatives, positives


@inlined
def _guess(score: float, cuts: Array, scale: float) -> int:
    """Tell how many cuts a score would reach if they were even. It never falls as scores rise."""
    return int(np.int32(min(max((np.float64(score) - cuts[1]) * scale, -1.0), len(cuts) - 1.0) + 1.0))


@inlined
def _evenness(cuts: Array) -> tuple[float, int]:
    """Return the scale for `_guess`, and how far off that can be."""
    scale, miss = (len(cuts) - 2) / (np.float64(cuts[-1]) - cuts[1]), 0
    if not 0 < scale < np.inf:
        return 0.0, len(cuts)
    for c in range(1, len(cuts)):
        miss = max(miss, abs(_guess(cuts[c], cuts, scale) - c) + 1)
    return scale, miss


@inlined
def _search(scores: Array, cuts: Array, scale: float, miss: int, reached: Array) -> None:
    """Count the cuts that each score reaches. All rows bisect in step, so none waits for a load."""
    width = min(2 * miss + 1, len(cuts))
    for i in range(len(scores)):
        reached[i] = min(max(_guess(scores[i], cuts, scale) - miss, 0), len(cuts) - width)
    while width > 1:
        half = width // 2
        for i in range(len(scores)):
            reached[i] += np.uint64(half * (scores[i] >= cuts[reached[i] + np.uint64(half)]))
        width -= half


@inlined_sum
def _errors(
    scores: Array, tails: Array, labels: Array, weights: Array, likelihoods: Array
) -> tuple[float, float]:
    """Sum squared errors and probabilities, and write the probability given to each true label."""
    squares = total = 0.0
    for i in range(len(scores)):
        if len(tails):
            likely = 1.0 / (1.0 + tails[i])
            yes = likely if scores[i] >= 0 else likely * tails[i]
            no = likely * tails[i] if scores[i] >= 0 else likely
        else:
            yes = min(max(float(scores[i]), 0.0), 1.0)
            no = 1.0 - yes
        positive, labeled = labels[i] == POSITIVE, labels[i] != UNLABELED
        weight = (weights[i] if len(weights) else 1.0) if labeled else 0.0
        error = no if positive else yes
        squares += weight * error * error
        total += weight * yes
        likelihood = min(max(yes if positive else no, _EPSILON), 1.0 - _EPSILON)
        likelihoods[i] = likelihood if labeled else 1.0
    return squares, total


@inlined_sum
def _weighted_log_loss(likelihoods: Array, weights: Array) -> float:
    loss = 0.0
    for i in range(len(weights)):
        loss -= weights[i] * logarithm(likelihoods[i], likelihoods[i] - 1)
    return loss


@inlined
def _log_loss(likelihoods: Array, size: int) -> float:
    # Pairs are multiplied until each number holds 16 likelihoods, in loops that vectorise.
    for _ in range(_HALVINGS):
        half = (size + 1) // 2
        front, back = likelihoods[:half], likelihoods[half:size]
        for i in range(len(back)):
            front[i] *= back[i]
        size = half
    # Their mantissas and exponents are then gathered apart, and share one logarithm.
    product, exponent = 1.0, 0
    for i in range(size):
        bits = np.float64(likelihoods[i]).view(np.int64)
        exponent += int(bits >> MANTISSA) - 1023
        product *= float(np.int64(bits & ((1 << MANTISSA) - 1) | 1023 << MANTISSA).view(np.float64))
    return -float(np.log(product) + exponent * LOG_OF_TWO)


@compiled
def add_totals(
    scores: Array,
    labels: Array,
    weights: Array,
    starts: Array,
    keys: Array,
    tails: Array,
    cuts: Array,
    totals: Totals,
) -> None:
    """Count rows, where run `r` of `starts` belongs to `keys[r]`.

    `cuts` is minus infinity and then the thresholds, in the type of the scores. `tails` is
    `exp(-abs(score))` for logits. It and `weights` are empty where they do not apply.
    """
    counts, weighed, sums = totals
    likelihoods, reached = scratch(_BLOCK, np.float64), scratch(_BLOCK, np.uint64)
    terms = scratch(_TERMS, np.float64)
    scale, miss = _evenness(cuts)
    for run in range(len(keys)):
        key = keys[run]
        for first in range(starts[run], starts[run + 1], _BLOCK):
            end = min(first + _BLOCK, starts[run + 1])
            s, y, w = scores[first:end], labels[first:end], weights[first:end]
            if len(w) == 0 and len(cuts) <= _FEW_CUTS:
                for c in range(len(cuts)):
                    negatives, positives = _reaching(s, y, cuts[c])
                    counts[key, c, NEGATIVE] += negatives
                    counts[key, c, POSITIVE] += positives
                    if c > 0:
                        counts[key, c - 1, NEGATIVE] -= negatives
                        counts[key, c - 1, POSITIVE] -= positives
            elif len(cuts) <= _FEW_CUTS:
                for c in range(len(cuts)):
                    found = _between(s, y, w, cuts[c], cuts[min(c + 1, len(cuts) - 1)], c + 1 == len(cuts))
                    for side in (NEGATIVE, POSITIVE):
                        _add(weighed[key, c, side], found[side])
            else:
                _search(s, cuts, scale, miss, reached)
                for i in range(len(s)):
                    cell, label = reached[i], y[i]
                    if label != UNLABELED and len(w) == 0:
                        counts[key, cell, label] += 1
                    elif label != UNLABELED:
                        _add(weighed[key, cell, label], w[i])

            terms[SQUARED_ERROR], terms[SCORE] = _errors(s, tails[first:end], y, w, likelihoods)
            terms[LOG_LOSS] = _weighted_log_loss(likelihoods, w) if len(w) else _log_loss(likelihoods, len(s))
            for c in range(len(terms)):
                _add(sums[key, c], terms[c])
