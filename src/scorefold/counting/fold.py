"""Adding records to histograms: the one place where bins are merged and coarsened."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from .bins import (
    COARSEST,
    MANTISSA,
    MASS_COLUMNS,
    TIED_NEGATIVE,
    TIED_POSITIVE,
    Array,
    Bins,
    ranges,
    spans,
    starts_of,
)
from .compiled import compiled, inlined, two_sum
from .grid import edge_of, key_of, keys_of, locate, score_of
from .radix import sort_by_code
from .rows import placed, places_by_code, sizes_by_code

_FEW = 1 << 11
"""From so many scores on, the radix sort is worth its set-up."""
_SIGN = -(1 << 63)
_Row: TypeAlias = tuple[float, float, float, float, float]
_NOTHING = (0.0, 0.0, 0.0, 0.0, 0.0)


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
    if len(witnesses) < _FEW:
        order = np.argsort(witnesses)
    else:
        _number(witnesses, records := np.empty((len(witnesses), 2), np.int64))
        sort_by_code(records.view(np.uint64))
        order = records[:, 1].copy()
    if histograms == 1:
        return np.array([0, len(order)]), order
    starts = starts_of(sizes_by_code(owners, histograms))
    return starts, placed(order, places_by_code(owners[order], starts))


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
        # One more place takes the key that ends each list in `_interleave`.
        work = np.zeros((4, np.diff(old.starts + records.starts).max(initial=0) + 1), np.int64)
        starts, shifts = out.starts[first : end + 1], out.shifts[first:end]
        new = Records(starts, old.order, out.witnesses, out.mass, out.carry)
        _fold(old, records, new, shifts, share, work)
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
    if len(scores) < _FEW:
        keys = keys_of(np.sort(scores))
    else:
        keys = keys_of(scores) ^ _SIGN
        sort_by_code(keys.view(np.uint64)[:, None])
        keys ^= _SIGN
    shift = _finest_shift(keys, len(keys), 0, share)
    return shift, _occupied(keys, len(keys), shift)


def _widen(out: Bins, targets: Array, bins: Bins) -> None:
    np.maximum.at(out.shifts, targets, bins.shifts)
    np.minimum.at(out.extremes[:, 0], targets, bins.extremes[:, 0])
    np.maximum.at(out.extremes[:, 1], targets, bins.extremes[:, 1])


@compiled
def _number(scores: Array, records: Array) -> None:
    for i in range(len(scores)):
        records[i, 0], records[i, 1] = key_of(scores[i]) ^ _SIGN, i


@compiled
def _occupied(keys: Array, count: int, shift: int) -> int:
    bins = 1
    if shift <= MANTISSA:  # The same test, in a form that vectorises.
        for i in range(count - 1):
            bins += (keys[i] ^ keys[i + 1]) & locate(keys[i], shift)[0] != 0
        return bins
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


@inlined
def _interleave(old: Records, added: Records, histogram: int, work: Array) -> int:
    """Merge a histogram's sorted records, and return how many there are.

    `work` gets their keys, and then where each is: `i` for an old one and `~j` for an added one.
    """
    keys, sources, mine, theirs = work[0], work[1], work[2], work[3]
    first = old.starts[histogram]
    witnesses = old.witnesses[first : old.starts[histogram + 1]]
    order = added.order[added.starts[histogram] : added.starts[histogram + 1]]
    for i in range(len(witnesses)):
        mine[i] = key_of(witnesses[i])
    for j in range(len(order)):
        theirs[j] = key_of(added.witnesses[np.uint64(order[j])])
    mine[len(witnesses)] = theirs[len(order)] = np.iinfo(np.int64).max
    taken = np.uint64(0)
    for n in range(len(witnesses) + len(order)):  # Without a branch, which would often be mispredicted.
        others = np.uint64(n) - taken
        earlier = mine[taken] <= theirs[others]
        keys[n] = min(mine[taken], theirs[others])
        sources[n] = np.int64(taken) + first if earlier else ~np.int64(others)
        taken += np.uint64(earlier)
    for n in range(len(witnesses) + len(order) if len(order) else 0):
        source = sources[n]
        sources[n] = source if source >= 0 else ~order[np.uint64(max(~source, 0))]
    return len(witnesses) + len(order)


@compiled
def _fold(old: Records, added: Records, new: Records, shifts: Array, share: int, work: Array) -> None:
    old_mass, old_carry, added_mass, added_carry = old.mass, old.carry, added.mass, added.carry
    starts, _, witnesses, mass, carry = new
    keys, sources, edges = work[0], work[1], work[2]
    for histogram in range(len(shifts)):
        count = _interleave(old, added, histogram, work)
        shift = shifts[histogram] = _finest_shift(keys, count, shifts[histogram], share)
        if shift <= MANTISSA:  # As in `_occupied`.
            for n in range(count):
                edges[n] = keys[n] & locate(keys[n], shift)[0]
        else:
            for n in range(count):
                edges[n] = edge_of(keys[n], shift)

        at = starts[histogram] - 1
        for n in range(count):
            source, score = sources[n], score_of(keys[n])
            row = np.uint64(source if source >= 0 else ~source)
            part = _row(old_mass, row) if source >= 0 else _row(added_mass, row)
            lost = _NOTHING
            if len(carry):
                own = old_carry if source >= 0 else added_carry
                lost = _row(own, row) if len(own) else _NOTHING
            if n and edges[n] == edges[n - 1]:
                _join(new, np.uint64(at), score, part, lost)
                continue
            at += 1
            witnesses[np.uint64(at)] = score
            _set_row(mass, np.uint64(at), part)
            if len(carry):
                _set_row(carry, np.uint64(at), lost)
        starts[histogram + 1] = at + 1


@inlined
def _join(bins: Records, at: np.uint64, witness: float, part: _Row, lost: _Row) -> None:
    """Add a part to a bin, whose witness is then put to a majority vote.

    Rival witnesses cancel each other's rows. Tied counts are lower limits, so they stay true, and a score
    that most rows have is sure to win.
    """
    _, _, witnesses, mass, carry = bins
    held, rival = _row(mass, at), witness != witnesses[at]
    lead = held[TIED_NEGATIVE] + held[TIED_POSITIVE] - (part[TIED_NEGATIVE] + part[TIED_POSITIVE])
    witnesses[at] = witnesses[at] if lead > 0 else witness
    for c in range(MASS_COLUMNS):
        voted = rival & (c >= TIED_NEGATIVE)
        margin = (held[c] - part[c]) * (2.0 * (lead > 0) - 1.0)
        mass[at, c] = max(margin, 0.0) if voted else held[c] + part[c]
    for c in range(MASS_COLUMNS if len(carry) else 0):
        error = two_sum(held[c], part[c])[1] + carry[at, c] + lost[c]
        mass[at, c], carry[at, c] = two_sum(mass[at, c], 0.0 if rival and c >= TIED_NEGATIVE else error)


@inlined
def _set_row(mass: Array, at: np.uint64, row: _Row) -> None:
    mass[at, 0], mass[at, 1], mass[at, 2], mass[at, 3], mass[at, 4] = row


@inlined
def _row(mass: Array, at: np.uint64) -> _Row:
    return mass[at, 0], mass[at, 1], mass[at, 2], mass[at, 3], mass[at, 4]
