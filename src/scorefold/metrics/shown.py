"""The ways in which a report or a comparison shows itself. What they need is imported when it is used."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .gates import Verdict


class Shown:
    def plot(self: Any, kind: str | None = None) -> "Figure":
        """Draw "roc", "pr", "confusion", "scores", "thresholds", "calibration", "slices", "time", or all."""
        from ..render.figures import figure

        return figure(self, kind)

    def to_html(self: Any, verdicts: Sequence["Verdict"] = ()) -> str:
        """Return one page that works offline."""
        from ..render.page import page

        return page(self, list(verdicts))

    def _repr_html_(self: Any) -> str:
        from ..render.page import fragment

        return fragment(self)

    def __str__(self: Any) -> str:
        from ..render.terminal import as_text

        return as_text(self)
