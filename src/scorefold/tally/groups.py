"""Numbering each row's key. Rows are counted by their group in the cross, which tells all the others."""

from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..counting.bins import Array
from ..state import layout
from ..state.layout import Dimensions
from ..state.section import Key, Section
from ..state.state import State

_MOST_REMEMBERED = 8
"""Arrow hashes all remembered values for each batch, so they are only so many times as many as its own."""


class Groups:
    """One thread's view of a state's groups. Every caller holds the state's lock."""

    def __init__(self, state: State) -> None:
        self._settings = state.settings
        *self._coarser, self._cross = state.sections.values()
        self._parents = {names: np.zeros(0, np.int64) for names in state.sections}
        self._values: Any = pa.nulls(0)
        self._numbers = np.zeros(0, np.int32)

    def numbers(self, values: Any) -> Array:
        """Return the groups in the cross of a batch's keys. Enter the new ones, or refuse too many."""
        if isinstance(values, list):
            return self._admit(values)
        if values.type != self._values.type or len(self._values) > _MOST_REMEMBERED * len(values):
            self._values, self._numbers = values[:0], self._numbers[:0]
        places = pc.index_in(values, self._values).fill_null(-1).to_numpy()
        numbers = np.append(self._numbers, np.int32(0))[places]
        if len(unknown := np.flatnonzero(places < 0)):
            new = values.take(unknown)
            numbers[unknown] = self._admit(list(zip(new.to_pylist())))
            self._values = pa.concat_arrays([self._values, new])
            self._numbers = np.append(self._numbers, numbers[unknown])
        return numbers

    def parents(self) -> dict[Dimensions, Array]:
        """For each section, return the group that each group of the cross lies in."""
        groups, known = self._cross.groups, len(self._parents[self._cross.dimensions])
        if known < len(groups):
            keys = list(islice(reversed(groups), len(groups) - known))[::-1]
            found = [section.find(self._within(section, keys))[0] for section in self._coarser]
            found.append(np.arange(known, len(groups)))
            self._parents = {
                names: np.append(old, new)
                for (names, old), new in zip(self._parents.items(), found, strict=True)
            }
        return self._parents

    def _admit(self, keys: list[Key]) -> Array:
        numbers, new = self._cross.find(keys)
        if new:
            found = [(own, own.find(self._within(own, list(new)))[1]) for own in self._coarser[1:]]
            found.append((self._cross, new))
            for section, added in found:
                layout.check_size(self._settings, section.dimensions, len(section.groups) + len(added))
            for section, added in found:
                section.groups.update(added)
        return numbers.astype(np.int32)

    def _within(self, section: Section, keys: list[Key]) -> list[Key]:
        """Cut keys of the cross down to a section with one dimension or none."""
        first = self._cross.dimensions.index(section.dimensions[0]) if section.dimensions else 0
        return [key[first : first + len(section.dimensions)] for key in keys]
