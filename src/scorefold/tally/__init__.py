"""Counting checked batches into a state."""

from .section import Locks
from .tally import Tally

__all__ = ["Locks", "Tally"]
