"""Sorting each bucket, within a limit of memory, and summing the exact terms of its bins."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..counting.bins import Array, spans
from ..counting.ordering import LOOSE, NEGATIVES, PACKED, POSITIVES, WALKED, close, walk
from ..counting.radix import sort_by_code
from ..errors import ChangedError
from .doubts import Doubts
from .guide import Buckets, Guide
from .spool import Chunk, Spool

_COPIES = 4
"""How often a record is in memory while it is sorted."""
_MOST_SORTED = 1 << 28
_NO_WEIGHTS = np.zeros(0)


def settled_terms(
    spool: Spool, guide: Guide, buckets: Buckets, doubts: Doubts, room: int, threads: int
) -> Array:
    """Return what each chosen bin adds to the three areas. Each thread may use `room` bytes."""
    terms, most = (
        np.zeros((doubts.count, 3)),
        min(max(room // (_COPIES * guide.words * 8), 256), _MOST_SORTED),
    )

    def settle(bucket: int) -> None:
        own = slice(*buckets.starts[bucket : bucket + 2])
        facts, bases = doubts.facts[own], buckets.bases[own]
        walked, lasts = np.zeros((len(facts), WALKED)), np.zeros(len(facts), np.uint64)
        if guide.words == LOOSE:
            firsts = bases + complex(0, -np.inf)
        else:
            firsts = (bases << np.uint64(guide.words == PACKED)).astype(guide.dtype)
        for records in _in_order(spool, spool.buckets.pop(bucket, []), most):
            starts = np.append(np.searchsorted(_keys(records), firsts), len(records))
            weights = _NO_WEIGHTS if guide.words == PACKED else records[:, -1].copy().view(np.float64)
            codes = np.ascontiguousarray(records[:, int(guide.words == LOOSE)])
            walk(codes, weights, starts, facts, lasts, walked, terms[own])
        close(facts, lasts, walked, terms[own])
        if not np.allclose(walked[:, :2], facts[:, [POSITIVES, NEGATIVES]], 1e-9 * doubts.weighted, 0):
            raise ChangedError("The input")

    pool = ThreadPoolExecutor(threads)
    try:
        list(pool.map(settle, range(guide.buckets)))
    finally:
        pool.shutdown(cancel_futures=True)
    return terms


def _keys(records: Array) -> Array:
    """A loose record's bin and score make a complex number, which NumPy orders by one and then the other."""
    return (records[:, :2].view(np.complex128) if records.shape[1] == LOOSE else records)[:, 0]


def _sorted(records: Array) -> Array:
    if records.shape[1] == LOOSE:
        return records.take(np.argsort(_keys(records)), axis=0)
    sort_by_code(records)
    return records


def _in_order(spool: Spool, chunks: list[Chunk], most: int) -> Iterator[Array]:
    """Yield the records in pieces of about `most` at most. A larger bucket is merged from sorted runs."""
    groups = [
        chunks[first:end] for first, end in spans(np.array([c.shape[0] for c in chunks], np.int64), most)
    ]
    if len(groups) == 1:
        yield from [_sorted(spool.joined(chunks))] if chunks else ()
        return
    window, runs = max(most // len(groups) // 2, 64), []
    for group in groups:
        records = _sorted(spool.joined(group))
        rest = deque(spool.put(records[at : at + window]) for at in range(0, len(records), window))
        runs.append((records[:0].copy(), rest))
    while runs:
        runs = [
            (spool.joined([head, rest.popleft()]) if rest and len(head) < window else head, rest)
            for head, rest in runs
        ]
        # No record that is still to be read can come before the lowest of the last ones at hand.
        cut = np.sort([_keys(head)[-1] for head, _ in runs])[0]
        ends = [np.searchsorted(_keys(head), cut, "right") for head, _ in runs]
        yield _sorted(np.concatenate([head[:end] for (head, _), end in zip(runs, ends, strict=True)]))
        runs = [
            (head[end:], rest)
            for (head, rest), end in zip(runs, ends, strict=True)
            if rest or end < len(head)
        ]
