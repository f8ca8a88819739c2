"""Counting checked batches into a state."""

from .tally import Tally

__all__ = ["Tally"]
