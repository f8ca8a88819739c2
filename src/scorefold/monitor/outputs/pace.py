"""Keeps the outputs from taking much time from counting, however costly a view is and however often asked."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, Generic, TypeVar

from ...errors import ScorefoldError

Made = TypeVar("Made")
_REST = 15
_PATIENCE = 0.7


class Pace:
    """Makes some work pause for `rest` times as long as it took."""

    def __init__(self, rest: float = _REST) -> None:
        self._rest = rest
        self._next = self._cost = 0.0

    @property
    def due(self) -> bool:
        return monotonic() >= self._next

    @contextmanager
    def working(self) -> Iterator[None]:
        begun = monotonic()
        try:
            yield
        finally:
            # One slow turn, in which code was compiled or loaded, says little about the next.
            cost = monotonic() - begun
            self._next, self._cost = monotonic() + self._rest * min(cost, 2 * self._cost), cost


class Latest(Generic[Made]):
    """A result that is made again only when it is asked for, its `key` has changed and the pace allows."""

    def __init__(self, make: Callable[[], Made], key: Callable[[], Any], rest: float = _REST) -> None:
        self._make, self._key, self._pace, self._lock = make, key, Pace(rest), threading.Lock()
        self._made: Made | None = None
        self._made_for: Any = self
        self._worker: threading.Thread | None = None

    def get(self) -> Made | None:
        """Return the result before the newest if that takes long, and None if it could not be made."""
        with self._lock:
            idle = not (self._worker and self._worker.is_alive())
            if idle and self._pace.due and self._made_for != (key := self._key()):
                self._worker = threading.Thread(target=self._work, args=[key], daemon=True)
                self._worker.start()
        self.wait(None if self._made is None else _PATIENCE)
        return self._made

    def wait(self, seconds: float | None = None) -> None:
        if worker := self._worker:
            worker.join(seconds)

    def _work(self, key: Any) -> None:
        with self._pace.working():
            try:
                self._made = self._make()
            except Exception as error:
                self._made = None
                log_failure(error)
            self._made_for = key


def log_failure(error: Exception) -> None:
    logging.getLogger("scorefold").error("%s", error, exc_info=not isinstance(error, ScorefoldError))
