"""Feeding ids to a sketch at the speed of arrays, though it takes them one Python call at a time."""

import hashlib

import numpy as np

from ..counting.bins import Array
from ..counting.hashes import sketch_hashes
from ..state import ids, tags

_STEP = 1 << 13


class IdTally:
    def __init__(self, labeled: tags.Tags) -> None:
        self._sketch, self._rows = ids.library().update_theta_sketch(ids.LG_K), 0
        # Two models may well score the same rows, so an id is only repeated under the same tags.
        self._salt = np.frombuffer(hashlib.sha256(tags.as_text(labeled).encode()).digest(), "<i8")[0]

    def add(self, numbers: Array) -> None:
        """The sketch ignores hashes from its theta up, so only the few below that are passed on."""
        numbers, hashes = numbers ^ self._salt, np.empty(len(numbers), np.int64)
        sketch_hashes(numbers, hashes)
        low = np.flatnonzero(hashes < self._sketch.theta64)
        hashes, firsts = np.unique(hashes[low], return_index=True)
        for start in range(0, len(hashes), _STEP):
            if hashes[start] >= self._sketch.theta64:
                break
            for number in numbers[low[firsts[start : start + _STEP]]].tolist():
                self._sketch.update(number)
        self._rows += len(numbers)

    def taken(self) -> ids.Ids | None:
        """Return all ids so far, with the rows since the last call. Uniting a sketch twice is harmless."""
        rows, self._rows = self._rows, 0
        return ids.Ids(self._sketch.compact().serialize(), rows) if rows else None
