"""Ids that wait, each with a time and a label, in about 30 bytes of memory.

They lie in buckets, one for each window, and leave with their bucket. In memory a bucket is a list of
pages of shared arrays. On disk its ids are appended to blobs. Labels reach hundreds of buckets in every
batch, so they go to one journal, which is written into the buckets only when it has grown long.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..counting import index
from ..counting.bins import Array
from ..errors import InputError, option
from .ledger import Span
from .plan import Plan
from .store import Blob, Reader, Store, size_of, under

MOST_IDS = 2_000_000_000
_PAGE = 64
_FULLEST, _ROOMIEST = 0.6, 0.36
_SHORTEST_JOURNAL = 1 << 20
_KEY = np.dtype([("id", "<i8"), ("time", "<u4")])


@dataclass
class _Bucket:
    number: int
    size: int = 0
    keys: tuple[Blob, ...] = ()
    marks: tuple[Blob, ...] = ()
    """The labels and their times, as they were when the journal began."""
    pages: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    def positions(self, first: int = 0) -> Array:
        cells = self.pages[first // _PAGE :, None] * _PAGE + np.arange(_PAGE)
        return cells.ravel()[first % _PAGE :][: self.size - first]


def _mark_type(plan: Plan, *more: str) -> np.dtype[Any]:
    return np.dtype([*((name, "<u4") for name in (*more, "stamp")), ("labels", plan.label_type)])


def saved_marks(
    name: str, plan: Plan, reader: Reader, entries: dict[str, Any]
) -> Iterator[tuple[Span, Array]]:
    """Yield each bucket's labels and their times, with the journal applied."""
    content = reader.read(entries.get(f"{name} journal", {}).get("blobs", ()))
    journal = np.frombuffer(content, _mark_type(plan, "bucket", "offset"))
    order = np.argsort(journal["bucket"], kind="stable")
    numbers = journal["bucket"][order]
    for span, (number, size, _, blobs) in _saved_buckets(name, entries).items():
        marks, saved = np.zeros(size, _mark_type(plan)), np.frombuffer(reader.read(blobs), _mark_type(plan))
        marks["labels"] = plan.missing
        marks[: len(saved)] = saved
        own = journal.take(order[slice(*numbers.searchsorted(np.array([number, number + 1], np.uint32)))])
        own = own[own["offset"] < size]
        marks["labels"][own["offset"]], marks["stamp"][own["offset"]] = own["labels"], own["stamp"]
        yield span, marks


def _saved_buckets(name: str, entries: dict[str, Any]) -> dict[Span, Any]:
    return {(own[0], own[1]): own[2:] for own in under(entries, f"{name}/").values()}


def firsts(ids: Array, times: Array, wait: int) -> Array:
    """Give each row of a batch the number of the earlier one that it repeats, or its own."""
    found = np.empty(len(ids), np.int64)
    index.find_firsts(np.full(3 * len(ids) + 1, index.FREE, np.uint32), ids, times, wait, found)
    return found


class Pool:
    """Ids are int64 and times uint32. A position names a row until its bucket is dropped."""

    def __init__(self, name: str, plan: Plan, store: Store, entries: dict[str, Any]) -> None:
        self._name, self._plan, self._store = name, plan, store
        self.buckets: dict[Span, _Bucket] = {}
        self._spans: dict[int, Span] = {}
        self._ids = np.zeros(0, np.int64)
        self.times, self.stamps = np.zeros(0, np.uint32), np.zeros(0, np.uint32)
        self.labels = np.zeros(0, plan.label_type)
        self._owners = np.zeros((0, 2), np.uint32)
        """For each page, the number of its bucket and the offset of its first row there."""
        self._free = np.zeros(0, np.int64)
        self._held, self._table = 0, np.full(_PAGE, index.FREE, np.uint32)
        self._touched: list[Array] = []
        self._unsaved: dict[Span, int] = {}
        """The first row of each changed bucket whose id is not on disk."""
        journal = entries.get(f"{name} journal", {})
        self._journal, self._number = tuple(journal.get("blobs", ())), journal.get("number", 0)
        self._journaled = set(journal.get("buckets", ()))
        saved = _saved_buckets(name, entries)
        self._reserve(sum(-(-own[1] // _PAGE) for own in saved.values()))
        for span, marks in saved_marks(name, plan, store, entries):
            number, _, keys, blobs = saved[span]
            self.buckets[span], self._spans[number] = _Bucket(number, 0, tuple(keys), tuple(blobs)), span
            rows = np.frombuffer(store.read(keys), _KEY)
            positions = self._append(self.buckets[span], rows["id"], rows["time"])
            self.labels[positions], self.stamps[positions] = marks["labels"], marks["stamp"]
        self._rebuild()

    def find(self, ids: Array, times: Array) -> Array:
        """Return the position of each id within the wait of its time, or -1."""
        found = np.empty(len(ids), np.int64)
        index.find(self._table, self._ids, self.times, ids, times, self._plan.label_wait, found)
        return found

    def add(self, span: Span, ids: Array, times: Array) -> Array:
        """Add rows without labels, and return their positions."""
        if self._held + len(ids) > MOST_IDS:
            raise InputError(
                f"More ids wait than the limit of {MOST_IDS:,}. Shorten {option('label_wait')}, "
                "or spread the events over several monitors."
            )
        if span not in self.buckets:
            self._number += 1
            self.buckets[span], self._spans[self._number] = _Bucket(self._number), span
        self._unsaved.setdefault(span, self.buckets[span].size)
        positions = self._append(self.buckets[span], ids, times)
        if self._held > _FULLEST * len(self._table):
            self._rebuild()
        else:
            index.insert(self._table, self._ids, positions)
        return positions

    def relabel(self, positions: Array, labels: Array, times: Array) -> Array:
        """Return how many labels were the first, repeated and corrected, in the order of `index`."""
        outcomes = np.zeros(3, np.int64)
        index.relabel(self.labels, self.stamps, positions, labels, times, self._plan.missing, outcomes)
        self._touched.append(positions)
        return outcomes

    def unlabel(self, positions: Array) -> None:
        self.labels[positions], self.stamps[positions] = self._plan.missing, 0
        self._touched.append(positions)

    def labels_of(self, span: Span) -> Array:
        """Copy out a bucket's labels, in the order in which its rows were added."""
        bucket, lanes = self.buckets[span], self.labels.shape[1]
        return self.labels.reshape(-1, _PAGE * lanes)[bucket.pages].reshape(-1, lanes)[: bucket.size]

    def drop(self, span: Span) -> Array:
        """Forget a bucket, and return its labels."""
        labels, bucket = self.labels_of(span), self.buckets.pop(span)
        positions = bucket.positions()
        index.remove(self._table, self._ids, positions)
        self.labels[positions], self.stamps[positions], self._owners[bucket.pages] = self._plan.missing, 0, 0
        self._free, self._held = np.concatenate([self._free, bucket.pages[::-1]]), self._held - bucket.size
        self._store.retire(bucket.keys + bucket.marks)
        self._unsaved[self._spans.pop(bucket.number)] = 0
        return labels

    def save(self) -> set[Span]:
        """Return the buckets that have changed."""
        store, changed = self._store, set(self._unsaved)
        for span, first in self._unsaved.items():
            if bucket := self.buckets.get(span):
                keys, positions = np.empty(bucket.size - first, _KEY), bucket.positions(first)
                keys["id"], keys["time"] = self._ids[positions], self.times[positions]
                bucket.keys = store.appended(bucket.keys, keys.tobytes())
        touched = np.concatenate([self._free[:0], *self._touched])
        journal = self._marks(touched, "bucket", "offset")
        journal["bucket"], journal["offset"] = self._owners.take(touched // _PAGE, axis=0).T
        journal["offset"] += (touched % _PAGE).astype(np.uint32)
        numbers = self._spans.keys() & np.unique(journal["bucket"]).tolist()
        self._journaled = (self._journaled & self._spans.keys()) | numbers
        rewrite = sum(self.buckets[self._spans[number]].size for number in self._journaled)
        # Writing the buckets anew is put off until the journal has cost half as much.
        if size_of(self._journal) + journal.nbytes > _SHORTEST_JOURNAL + 2 * rewrite:
            for span in map(self._spans.__getitem__, self._journaled):
                bucket = self.buckets[span]
                store.retire(bucket.marks)
                bucket.marks = store.cut(self._marks(bucket.positions()).tobytes())
                changed.add(span)
            store.retire(self._journal)
            self._journal, self._journaled = (), set()
        elif len(journal):
            self._journal = store.appended(self._journal, journal.tobytes())
        for span in changed:
            own = self.buckets.get(span)
            store.put(f"{self._name}/{span[0]}", own and [*span, own.number, own.size, own.keys, own.marks])
        if changed or len(touched):
            saved = {"blobs": self._journal, "number": self._number, "buckets": sorted(self._journaled)}
            store.put(f"{self._name} journal", saved)
        self._touched, self._unsaved = [], {}
        return (changed | {self._spans[number] for number in numbers}) & self.buckets.keys()

    def _marks(self, positions: Array, *more: str) -> Array:
        marks = np.empty(len(positions), _mark_type(self._plan, *more))
        marks["labels"], marks["stamp"] = self.labels.take(positions, axis=0), self.stamps[positions]
        return marks

    def _append(self, bucket: _Bucket, ids: Array, times: Array) -> Array:
        first, bucket.size = bucket.size, bucket.size + len(ids)
        if needed := -(-bucket.size // _PAGE) - len(bucket.pages):
            self._reserve(needed)
            pages, self._free = self._free[: -needed - 1 : -1], self._free[:-needed]
            self._owners[pages, 0] = bucket.number
            self._owners[pages, 1] = (len(bucket.pages) + np.arange(needed)) * _PAGE
            bucket.pages = np.concatenate([bucket.pages, pages])
        positions = bucket.positions(first)
        self._ids[positions], self.times[positions] = ids, times
        self._held += len(ids)
        return positions

    def _reserve(self, pages: int) -> None:
        if pages > len(self._free):
            old = len(self._owners)
            new = old + max(pages - len(self._free), old // 32, 256)
            # In place, which for large arrays moves no bytes and so never needs the memory twice.
            for array in (self._ids, self.times, self.stamps, self.labels):
                array.resize((new * _PAGE, *array.shape[1:]), refcheck=False)
            self._owners.resize((new, 2), refcheck=False)
            self.labels[old * _PAGE :] = self._plan.missing
            self._free = np.concatenate([np.arange(new - 1, old - 1, -1), self._free])

    def _rebuild(self) -> None:
        del self._table
        self._table = np.full(min(int(self._held / _ROOMIEST) + _PAGE, index.FREE), index.FREE, np.uint32)
        for bucket in self.buckets.values():
            index.insert(self._table, self._ids, bucket.positions())
