"""Adding records to histograms: the one place where bins are merged and coarsened."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .bins import COARSEST, MASS_COLUMNS, TIED_NEGATIVE, TIED_POSITIVE, Array, Bins, ranges, spans, starts_of
from .compiled import compiled, two_sum
from .grid import edge_of, key_of
from .rows import order_by_code, sizes_by_code


class Records(NamedTuple):
    """Parts of bins, for a run of histograms. Several may fall into the same bin."""

    starts: Array
    order: Array
    """`order[starts[h]:starts[h + 1]]` lists the records of histogram `h` by rising witness."""
    witnesses: Array
    mass: Array
    carry: Array


def sort_records(owners: Array, witnesses: Array, histograms: int) -> tuple[Array, Array]:
    """Return `starts` and `order` for records in any order."""
    order = np.argsort(witnesses)
    if histograms == 1:
        return np.array([0, len(order)]), order
    starts = starts_of(sizes_by_code(owners, histograms))
    return starts, order[order_by_code(owners[order], starts)]


def fold(bins: Bins, runs: Iterable[Records], out: Bins, share: int) -> Bins:
    """Fill `out` with `bins` and the records, each histogram coarsened to at most `share` bins.

    The runs cover the histograms of `out` in turn. It arrives with the records' grids and extremes.
    """
    _widen(out, np.arange(len(bins)), bins)
    known = np.full(len(out) + 1, bins.starts[-1])
    known[: len(bins)] = bins.starts[:-1]
    first = 0
    for records in runs:
        end = first + len(records.starts) - 1
        old = Records(known[first : end + 1], records.order[:0], bins.witnesses, bins.mass, bins.carry)
        scratch = np.empty((2, np.diff(old.starts + records.starts).max(initial=0)), np.int64)
        starts, shifts = out.starts[first : end + 1], out.shifts[first:end]
        new = Records(starts, old.order, out.witnesses, out.mass, out.carry)
        _fold(old, records, new, shifts, share, scratch[0], scratch[1])
        first = end
    return out.span(0, len(out))


def combine(bins: Bins, other: Bins, targets: Array, count: int, share: int, weighted: bool) -> Bins:
    """Add histogram `h` of `other` to histogram `targets[h]` of `bins`, which grows to `count`."""
    sizes = np.bincount(targets, other.sizes, count).astype(np.int64)
    out = Bins.empty(count, min(len(bins.witnesses) + len(other.witnesses), count * share), weighted)
    _widen(out, targets, other)
    sources = np.argsort(targets, kind="stable")
    first_source = starts_of(np.bincount(targets, minlength=count))

    def run(first: int, end: int) -> Records:
        taken = sources[first_source[first] : first_source[end]]
        lengths = other.starts[taken + 1] - other.starts[taken]
        order = ranges(other.starts[taken], lengths)
        if (np.diff(targets[taken]) == 0).any():
            owners = np.repeat((targets[taken] - first).astype(np.int32), lengths)
            order = order[sort_records(owners, other.witnesses[order], end - first)[1]]
        return Records(starts_of(sizes[first:end]), order, other.witnesses, other.mass, other.carry)

    return fold(bins, (run(*span) for span in spans(sizes)), out, share)


def probe(scores: Array, share: int) -> tuple[int, int]:
    """Return the grid that these scores alone would have, and the bins that they occupy on it."""
    bits = np.sort(scores).astype(np.float64).view(np.int64)
    keys = np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
    shift = _finest_shift(keys, len(keys), 0, share)
    return shift, _occupied(keys, len(keys), shift)


def _widen(out: Bins, targets: Array, bins: Bins) -> None:
    np.maximum.at(out.shifts, targets, bins.shifts)
    np.minimum.at(out.extremes[:, 0], targets, bins.extremes[:, 0])
    np.maximum.at(out.extremes[:, 1], targets, bins.extremes[:, 1])


@compiled
def _occupied(keys: Array, count: int, shift: int) -> int:
    bins = 1
    for i in range(count - 1):
        bins += edge_of(keys[i], shift) != edge_of(keys[i + 1], shift)
    return bins


@compiled
def _finest_shift(keys: Array, count: int, shift: int, share: int) -> int:
    """Find the finest grid, from `shift` on, where the sorted keys occupy at most `share` bins."""
    if count <= share:
        return shift
    low, high = shift, COARSEST
    while low < high:
        # A histogram that has filled up once moves on by a step at most, so try those first.
        trial = low if low < shift + 2 else (low + high) // 2
        if _occupied(keys, count, trial) <= share:
            high = trial
        else:
            low = trial + 1
    return low


@compiled
def _fold(
    old: Records, added: Records, new: Records, shifts: Array, share: int, keys: Array, sources: Array
) -> None:
    old_starts, _, old_witnesses, old_mass, old_carry = old
    added_starts, order, added_witnesses, added_mass, added_carry = added
    starts, _, witnesses, mass, carry = new
    part, lost = np.zeros(MASS_COLUMNS), np.zeros(MASS_COLUMNS)
    for histogram in range(len(shifts)):
        i, i_end = old_starts[histogram], old_starts[histogram + 1]
        j, j_end = added_starts[histogram], added_starts[histogram + 1]
        count = i_end - i + j_end - j
        for n in range(count):
            if j == j_end or (i < i_end and old_witnesses[i] <= added_witnesses[order[j]]):
                keys[n], sources[n] = key_of(old_witnesses[i]), i
                i += 1
            else:
                keys[n], sources[n] = key_of(added_witnesses[order[j]]), ~order[j]
                j += 1
        shift = shifts[histogram] = _finest_shift(keys, count, shifts[histogram], share)

        at, edge = starts[histogram] - 1, 0
        for n in range(count):
            source = sources[n]
            witness = old_witnesses[source] if source >= 0 else added_witnesses[~source]
            for c in range(MASS_COLUMNS):
                part[c] = old_mass[source, c] if source >= 0 else added_mass[~source, c]
            opens = n == 0 or edge_of(keys[n], shift) != edge
            if opens:
                at, edge = at + 1, edge_of(keys[n], shift)
                witnesses[at] = witness
                for c in range(MASS_COLUMNS):
                    mass[at, c] = 0.0
            rival = witness != witnesses[at]
            if rival:
                # A majority vote: rival witnesses cancel each other's rows. Tied counts are lower
                # limits, so they stay true, and a score that most rows have is sure to win.
                negatives = mass[at, TIED_NEGATIVE] - part[TIED_NEGATIVE]
                positives = mass[at, TIED_POSITIVE] - part[TIED_POSITIVE]
                sign = 1.0 if negatives + positives > 0 else -1.0
                witnesses[at] = witnesses[at] if sign > 0 else witness
                part[TIED_NEGATIVE] = max(sign * negatives, 0.0)
                part[TIED_POSITIVE] = max(sign * positives, 0.0)
                mass[at, TIED_NEGATIVE] = mass[at, TIED_POSITIVE] = 0.0
            if len(carry) == 0:
                for c in range(MASS_COLUMNS):
                    mass[at, c] += part[c]
                continue
            for c in range(MASS_COLUMNS):
                lost[c] = 0.0 if opens else carry[at, c]
                if source >= 0 and len(old_carry):
                    lost[c] += old_carry[source, c]
                if source < 0 and len(added_carry):
                    lost[c] += added_carry[~source, c]
                if rival and c >= TIED_NEGATIVE:
                    lost[c] = 0.0
                total, error = two_sum(mass[at, c], part[c])
                mass[at, c], carry[at, c] = two_sum(total, error + lost[c])
        starts[histogram + 1] = at + 1
