"""How many distinct ids the rows had, in a DataSketches theta sketch. It is the one random estimate here."""

from typing import Any, NamedTuple

from ..errors import SettingsError

LG_K = 16
"""Exact up to 65,536 ids, and beyond that with a standard error of 0.4%."""
_CLEARLY = 1.008
"""Two standard errors more than the sketch's own bound of three."""


def library(purpose: str = "Counting ids") -> Any:
    try:
        import datasketches
    except ImportError:
        raise SettingsError(f"{purpose} needs DataSketches: pip install datasketches") from None
    return datasketches


class Ids(NamedTuple):
    sketch: bytes
    rows: int
    """The rows that had an id."""

    @property
    def distinct(self) -> int:
        return min(round(self._opened().get_estimate()), self.rows)

    @property
    def repeated(self) -> bool:
        """Whether there are clearly more rows than ids."""
        sketch = self._opened()
        return self.rows > sketch.get_upper_bound(3) * (_CLEARLY if sketch.is_estimation_mode() else 1)

    def _opened(self) -> Any:
        return library().compact_theta_sketch.deserialize(self.sketch)


def united(one: Ids | None, other: Ids | None) -> Ids | None:
    if one is None or other is None:
        return one or other
    union = library().theta_union(LG_K)
    union.update(one._opened())
    union.update(other._opened())
    return Ids(union.get_result().serialize(), one.rows + other.rows)
