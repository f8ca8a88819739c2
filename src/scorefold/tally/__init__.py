"""Counting checked batches into a state."""

from .shared import Shared
from .tally import Tally

__all__ = ["Shared", "Tally"]
