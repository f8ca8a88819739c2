"""Sharing streams of pieces among threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from ..errors import UnreadableFileError
from ..sources.source import Piece, Source, Stream, Wanted


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Turns:
    """A stream that threads take turns at."""

    def __init__(self, source: Source, stream: Stream) -> None:
        self.source, self._stream, self._lock = source, stream, threading.Lock()

    def next(self) -> Callable[[], Piece] | None:
        with self._lock:
            return next(self._stream, None)


class Work:
    """Each thread reads a stream of its own while there are any, and then helps with another's.

    So one huge row group or text file still keeps several cores busy.
    """

    def __init__(
        self, sources: Iterable[Source], wanted: Wanted, failed: Callable[[Source, UnreadableFileError], None]
    ) -> None:
        self._failed, self._lock, self.stopped = failed, threading.Lock(), False
        self._active: deque[_Turns] = deque()
        self._waiting = deque(
            _Turns(source, source.stream(wanted, self._sharer(source))) for source in sources
        )

    def _sharer(self, source: Source) -> Callable[[Iterable[Stream]], None]:
        def share(streams: Iterable[Stream]) -> None:
            turns = [_Turns(source, stream) for stream in streams]
            with self._lock:  # To the front, so that a file is finished before more are opened.
                self._waiting.extendleft(reversed(turns))

        return share

    def pieces(self) -> Iterator[Piece]:
        """Yield one thread's pieces, until there are none left or the work is stopped."""
        own = None
        while not self.stopped:
            with self._lock:
                if own is None and self._waiting:
                    self._active.append(own := self._waiting.popleft())
                if not (own or self._active):
                    return
                self._active.rotate()
                turns = own or self._active[0]
            try:
                if make := turns.next():
                    yield make()
                    continue
            except UnreadableFileError as error:
                self._failed(turns.source, error)
            with self._lock, suppress(ValueError):
                own = None
                self._active.remove(turns)

    def run(self, first: Callable[[], None], others: Callable[[], None], threads: int) -> None:
        """Call `first` here and `others` on further threads. The first failure stops them all."""
        errors: list[BaseException] = []

        def guarded(task: Callable[[], None]) -> None:
            try:
                task()
            except BaseException as error:
                self.stopped = True
                errors.append(error)

        helpers = [threading.Thread(target=guarded, args=(others,), daemon=True) for _ in range(threads - 1)]
        try:
            for helper in helpers:
                helper.start()
            guarded(first)
            for helper in helpers:
                # After a failure, one that waits on a stalled source is not waited for in turn.
                helper.join(15 if errors else None)
        finally:
            self.stopped = True
        if errors:
            raise errors[0]
