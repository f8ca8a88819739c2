"""Merging many states, with the checks that need a view of them all."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias

from .accumulator import Accumulator, Duplicates, check_duplicates, part_name
from .errors import MergeError, option, quoted
from .state import coverage, file
from .state.listing import list_files
from .state.state import State
from .state.storage import Location, PathLike

Part: TypeAlias = Accumulator | PathLike | bytes
_Loader: TypeAlias = tuple[Callable[[], State], str]
_READERS = 2


def merge(
    *parts: Part | Iterable[Part],
    duplicates: Duplicates = "refuse",
    expect: str | Iterable[Any] = (),
    allow_missing: bool = False,
    filesystem: Any = None,
) -> Accumulator:
    """Merge accumulators and state files, also globs and folders of them, one at a time into a new one.

    Missing shards, and parts named in `expect` that no state has, are refused unless `allow_missing`.
    """
    check_duplicates(duplicates)
    loaders: Iterable[_Loader] = _loaders(parts, filesystem)
    names = list(map(part_name, [expect] if isinstance(expect, str) else expect))
    done: set[coverage.Segment] = set()
    if duplicates == "skip":
        (loaders, done), duplicates = _without_redundant(list(loaders)), "refuse"
    total = None
    for number, (state, name) in enumerate(_loaded(loaders), 1):
        name = name or f"accumulator {number}"
        if total is None:
            total = Accumulator._of(state, name=name)
        else:
            total._absorb(state, name, duplicates)
    if total is None:
        raise MergeError("There is nothing to merge. Give at least one accumulator or state file.")
    total._name = ""
    total._coverage.add(done, "")
    if absent := "; ".join(coverage.gaps(total._coverage, names)):
        if not allow_missing:
            raise MergeError(f"Missing: {absent}. Add what is missing, or set {option('allow_missing')}.")
        if names:  # A report tells of missing shards itself, but knows no expected parts.
            logging.getLogger("scorefold").warning("Missing: %s.", absent)
    return total


def _loaders(parts: Iterable[Any], filesystem: Any) -> Iterator[_Loader]:
    for part in parts:
        if isinstance(part, Accumulator):
            # Taken at once, since a generator may go on to change the same accumulator.
            yield part._snapshot().copy, part._name
        elif isinstance(part, str | os.PathLike):
            if os.path.isfile(os.path.join(part, file.MONITOR_MARKER)):
                raise MergeError(f"{part} is a monitor's folder. Make a state of it: scorefold report --save")
            for found in list_files(Location.of(part, filesystem)):
                yield partial(file.load, found.location), found.location.name
        elif isinstance(part, bytes):
            yield partial(file.read, part, "This content"), ""
        elif isinstance(part, Iterable):
            yield from _loaders(part, filesystem)
        else:
            raise MergeError(f"{quoted(part)} is neither an accumulator nor the path of a state file.")


def _loaded(loaders: Iterable[_Loader]) -> Iterator[tuple[State, str]]:
    """Read a few states ahead, which takes longer than adding them."""
    ahead: deque[tuple[Future[State], str]] = deque()
    with ThreadPoolExecutor(_READERS) as readers:
        for load, name in loaders:
            ahead.append((readers.submit(load), name))
            if len(ahead) > _READERS:
                yield ahead[0][0].result(), ahead.popleft()[1]
        while ahead:
            yield ahead[0][0].result(), ahead.popleft()[1]


def _without_redundant(loaders: list[_Loader]) -> tuple[list[_Loader], set[coverage.Segment]]:
    """Return the states to keep, and marks for the parts and shards of the others."""
    covered = [state.coverage for state, _ in _loaded(loaders)]
    dropped = coverage.redundant(covered)
    named = [(load, name or f"accumulator {number}") for number, (load, name) in enumerate(loaders, 1)]
    for number in sorted(dropped):
        logging.getLogger("scorefold").warning(
            "Skipped %s, whose rows the other states cover.", named[number][1]
        )
    kept = [number for number in range(len(loaders)) if number not in dropped]
    gone, left = ([segment for number in own for segment in covered[number]] for own in (dropped, kept))
    return [named[number] for number in kept], coverage.names_kept(gone, left)
