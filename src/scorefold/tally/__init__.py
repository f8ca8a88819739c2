"""Counting checked batches into a state."""

from .shared import Shared
from .tally import Counter, Tally

__all__ = ["Counter", "Shared", "Tally"]
