"""From the chosen bins to a table that sends each row to a bucket, under a code that sorts.

A bucket's bins get ranges of codes one after another, in which a higher score has a lower code. So one
plain sort of integers orders a bucket by bin and then by falling score.
"""

from typing import NamedTuple

import numpy as np

from ..counting.bins import COARSEST, Array, starts_of
from ..counting.grid import keys_of
from ..counting.ordering import LOOSE, NEGATIVES, PACKED, POSITIVES, WEIGHED, Lookup, enter, pack_buckets
from ..state.layout import CLASS, Dimensions
from ..state.state import State
from .doubts import Doubts

_FLOAT32_ZEROS = 29
"""The low bits that are zero in a float32 score once it is widened."""
_BUCKET_ROWS = 1 << 19
_USUAL_BUCKETS, _MOST_BUCKETS = 1 << 9, 1 << 12
_CHUNK_ROWS = 1 << 13


class Guide(NamedTuple):
    lookup: Lookup
    histograms: dict[tuple[Dimensions, str], range]
    """The numbers that each family's histograms have in the lookup."""
    dropped_bits: int
    words: int
    """`PACKED`, `WEIGHED` or `LOOSE`: the length of a record."""
    dtype: type
    buckets: int
    chunk_rows: int


class Buckets(NamedTuple):
    starts: Array
    """Bucket `b` has the chosen bins `starts[b]:starts[b + 1]`."""
    bases: Array
    """Each chosen bin's first code."""


def plan(state: State, doubts: Doubts, staging_bytes: int) -> tuple[Guide, Buckets]:
    families = doubts.families
    chosen = np.concatenate([family.chosen for family in families])
    edges = keys_of(np.concatenate([family.bins.edges() for family in families]))
    sizes = np.concatenate([family.bins.sizes for family in families])
    shifts = np.concatenate([family.bins.shifts for family in families])
    tops = _tops(edges, sizes, shifts)[chosen]
    dropped = 0 if "float64" in state.score_types else _FLOAT32_ZEROS
    spans = ((tops >> dropped) - (edges[chosen] >> dropped)).view(np.uint64)

    rows = doubts.facts[:, POSITIVES] + doubts.facts[:, NEGATIVES]
    if state.weighted:  # Only weights are known, so rows are taken to be of average weight.
        rows *= state.rows_seen * state.settings.width / state.whole.totals[CLASS].cells().sum().astype(float)
    most = max(_BUCKET_ROWS, float(rows.sum()) / _USUAL_BUCKETS)
    numbers, bases = np.zeros(len(rows), np.int32), np.zeros(len(rows), np.uint64)
    words = WEIGHED if state.weighted else PACKED
    for dtype in (np.uint32, np.uint64)[words != PACKED or not dropped :]:
        # A packed record gives its lowest bit to the label.
        highest = np.uint64(np.iinfo(dtype).max >> (words == PACKED))
        pack_buckets(spans, rows, highest, most, numbers, bases)
        if spans.max() <= highest and numbers[-1] < _MOST_BUCKETS:
            break
    else:
        words = LOOSE
        pack_buckets(np.zeros_like(spans), rows, highest, most, numbers, bases)
    origins = bases if words == LOOSE else bases + (tops >> dropped).view(np.uint64)

    count, starts = int(numbers[-1]) + 1, starts_of(sizes)
    slots = 2 * sizes * (np.diff(np.append(0, np.cumsum(chosen))[starts]) > 0)
    regions = np.column_stack([starts_of(slots)[:-1], slots, shifts])
    lookup = Lookup.empty(regions, int(slots.sum()))
    enter(edges, starts, chosen, origins, numbers, count, lookup)
    firsts = starts_of(np.array([len(family.bins) for family in families])).tolist()
    histograms = {
        family[:2]: range(*ends) for family, *ends in zip(families, firsts, firsts[1:], strict=False)
    }
    chunk_rows = min(max(staging_bytes // (count * words * 8), 64), _CHUNK_ROWS)
    guide = Guide(lookup, histograms, dropped, words, dtype, count, chunk_rows)
    return guide, Buckets(starts_of(np.bincount(numbers)), bases)


def _tops(edges: Array, sizes: Array, shifts: Array) -> Array:
    """Return for each bin a key that none of its scores exceeds."""
    nexts = np.append(edges[1:] - 1, 0)
    nexts[starts_of(sizes)[1:][sizes > 0] - 1] = keys_of(np.array([np.inf]))[0]
    widest = np.uint64(np.iinfo(np.uint64).max) >> (COARSEST - np.maximum(shifts, 1)).astype(np.uint64)
    return edges + np.minimum((nexts - edges).view(np.uint64), np.repeat(widest, sizes)).view(np.int64)
