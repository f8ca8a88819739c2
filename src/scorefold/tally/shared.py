"""What the threads that feed one state have in common."""

import threading
from typing import Any

from ..counting.table import Table


class Shared:
    def __init__(self) -> None:
        self._locks: dict[Any, threading.RLock] = {}
        self.tables: dict[Any, Table] = {}
        """The tables that are too large for each thread to have its own."""

    def lock(self, *part: Any) -> threading.RLock:
        """Return the lock of a part of the state, so that a long fold of one holds up no other."""
        return self._locks.setdefault(part, threading.RLock())
