"""A hash table from ids to positions in arrays. It holds positions alone, so a slot takes four bytes.

An id may come again after the wait, so a search is for an id near a time. A time of 0 is near any other.
"""

import numpy as np

from .bins import Array
from .compiled import compiled, inlined, prefetch

FREE = 0xFFFFFFFF
FIRST, REPEATED, CORRECTED = range(3)
_U = np.uint64
_AHEAD = 8


@inlined
def _home(number: int, slots: int) -> int:
    word = _U(number) * _U(0x9E3779B97F4A7C15)
    word = (word ^ word >> _U(32)) * _U(0xD6E8FEB86659FD93)
    return np.int64((word >> _U(32)) * _U(slots) >> _U(32))  # type: ignore[return-value]


@inlined
def _after(slot: int, slots: int) -> int:
    return 0 if slot + 1 == slots else slot + 1


@inlined
def _search(table: Array, ids: Array, times: Array, number: int, time: int, wait: int) -> tuple[int, int]:
    """Return the best position or -1, and the free slot that ends the search."""
    slot, best, least = _home(number, len(table)), -1, 1 << 40
    while table[slot] != FREE:
        at = np.int64(table[slot])
        if ids[at] == number:
            gap = np.int64(time or FREE) - np.int64(times[at])
            # The latest row before this time comes first, and then the earliest after it.
            cost = gap if gap >= 0 else wait - gap
            if cost < least and (abs(gap) <= wait or time == 0 or times[at] == 0):
                best, least = at, cost  # type: ignore[assignment]
        slot = _after(slot, len(table))
    return best, slot


@compiled
def find(table: Array, ids: Array, times: Array, sought: Array, near: Array, wait: int, found: Array) -> None:
    last = len(sought) - 1
    for i in range(len(sought)):
        prefetch(table, _home(sought[min(i + 2 * _AHEAD, last)], len(table)))
        prefetch(ids, np.int64(table[_home(sought[min(i + _AHEAD, last)], len(table))]))
        found[i] = _search(table, ids, times, sought[i], near[i], wait)[0]


@compiled
def find_firsts(table: Array, ids: Array, times: Array, wait: int, firsts: Array) -> None:
    """Give each row the number of the earlier one that it repeats, or its own. The table arrives free."""
    for i in range(len(ids)):
        firsts[i], slot = _search(table, ids, times, ids[i], times[i], wait)
        if firsts[i] < 0:
            firsts[i] = table[slot] = i


@compiled
def insert(table: Array, ids: Array, positions: Array) -> None:
    last = len(positions) - 1
    for i in range(len(positions)):
        prefetch(table, _home(ids[positions[min(i + 2 * _AHEAD, last)]], len(table)))
        slot = _home(ids[positions[i]], len(table))
        while table[slot] != FREE:
            slot = _after(slot, len(table))
        table[slot] = positions[i]


@compiled
def remove(table: Array, ids: Array, positions: Array) -> None:
    slots, last = len(table), len(positions) - 1
    for i in range(len(positions)):
        prefetch(table, _home(ids[positions[min(i + 2 * _AHEAD, last)]], slots))
        hole = _home(ids[positions[i]], slots)
        while table[hole] != positions[i]:
            hole = _after(hole, slots)
        # Later entries move up where they may, so that no search ends early at the hole.
        slot = _after(hole, slots)
        while table[slot] != FREE:
            home = _home(ids[table[slot]], slots)
            if (home <= hole or home > slot) if hole < slot else slot < home <= hole:
                table[hole], hole = table[slot], slot
            slot = _after(slot, slots)
        table[hole] = FREE


@compiled
def relabel(
    labels: Array, stamps: Array, positions: Array, new: Array, times: Array, missing: int, outcomes: Array
) -> None:
    """Enter labels in turn, unless one with a later time is there. Count what each turned out to be."""
    last = len(positions) - 1
    for i in range(len(positions)):
        prefetch(stamps, positions[min(i + _AHEAD, last)])
        prefetch(labels, positions[min(i + _AHEAD, last)] * labels.shape[1])
        at, blank, same = positions[i], True, True
        for lane in range(labels.shape[1]):
            blank &= labels[at, lane] == missing
            same &= labels[at, lane] == new[i, lane]
        wins = blank or times[i] == 0 or times[i] >= stamps[at]
        outcomes[FIRST if blank else CORRECTED if wins and not same else REPEATED] += 1
        stamps[at] = max(stamps[at], times[i])
        for lane in range(labels.shape[1] if wins else 0):
            labels[at, lane] = new[i, lane]
