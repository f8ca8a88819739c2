"""What every live source does."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from ...sources.source import Piece, Source
from ..books import Books
from ..plan import Plan
from ..status import Lag
from ..store import Store

BATCH_BYTES = 1 << 22
Refused: TypeAlias = tuple[str, str, list[Any]]
"""The kind of reason, the reason, and the events."""


class Setup(NamedTuple):
    role: str
    plan: Plan
    books: Books
    store: Store
    prefix: str
    saved: dict[str, Any]
    """The entries under `prefix` at the last commit."""


class Feed(Source):
    unit = "bytes"

    def __init__(self, name: str, identity: tuple[str, ...], setup: Setup) -> None:
        self.name, self.role, self.setup = name, setup.role, setup
        self.origin = identity
        """What a restart must read again. It leaves out what may change, such as folders and brokers."""
        self.caught_up = False
        """Whether the last read found the end of all there is."""
        self.waiting = False
        """Whether it could not be read, so that its end is not known."""
        self.ended = False
        """Whether nothing more can ever come."""
        self.behind: int | None = None
        self.wanted = setup.plan.wanted(setup.role == "labels")
        self._unsaved: dict[str, Any] = {}
        self._refused: list[Refused] = []
        self._told: set[str] = set()

    @property
    def finished(self) -> bool:
        """Whether a run that stops at the end of the present input may stop."""
        return self.caught_up

    @property
    def moved(self) -> bool:
        return bool(self._unsaved)

    def read(self, once: bool) -> Iterable[Piece]:
        """Return the next batch without waiting long, and move the position past it."""
        raise NotImplementedError

    def batch(self, once: bool) -> tuple[list[Piece], list[Refused]]:
        """Read, and return what was rejected too. Another thread may be counting meanwhile."""
        self._refused = []
        pieces = list(self.read(once))
        if pieces or self.caught_up:
            self.started()
        return pieces, self._refused

    def started(self) -> None:
        """Until now, a missing column was a mistake in the options. From now on it is one of the input."""
        self.wanted = replace(self.wanted, needed=()) if self.wanted.needed else self.wanted

    def lag(self) -> Lag:
        return Lag(self.role, self.name, self.behind, self.unit, self.caught_up)

    def save(self) -> None:
        for key, value in self._unsaved.items():
            self.setup.store.put(self.setup.prefix + key, value)
        self._unsaved = {}

    def committed(self) -> None:
        """The saved position is now safe."""

    def close(self) -> None:
        """Let go of files and connections."""

    def reject(self, kind: str, why: str, events: list[Any]) -> None:
        self._refused += [(kind, why, events)] * bool(events)

    def warn(self, message: str) -> None:
        """Say something once, and not at every look."""
        if message not in self._told:
            self._told = {message, *(self._told if len(self._told) < 1000 else ())}
            logging.getLogger("scorefold").warning("%s", message)
