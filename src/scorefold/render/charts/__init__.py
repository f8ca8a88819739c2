"""What each chart shows, worked out once for the page and for Matplotlib, which only draw."""

from collections.abc import Callable, Iterable, Sequence

from . import confusion, curves, groups
from .lines import Cast, Line, Model, Subject
from .shapes import Chart

__all__ = ["KINDS", "NEEDS", "Cast", "Subject", "charts_of"]

NEEDS = {
    "roc": "scores of both positives and negatives",
    "pr": "scores of some positives",
    "confusion": "labeled rows with predictions, probabilities or declared thresholds",
    "scores": "scores",
    "thresholds": "scores of some positives",
    "calibration": "labeled scores that are probabilities or declared logits",
    "slices": "rows counted with by= (--by)",
    "time": "rows counted with every= (--every)",
}
KINDS = tuple(NEEDS)
_OF_LINES: dict[str, Callable[[Sequence[Line]], Iterable[Chart]]] = {
    "roc": curves.roc,
    "pr": curves.pr,
    "scores": curves.scores,
    "thresholds": curves.thresholds,
    "calibration": curves.calibration,
}
_OF_MODELS: dict[str, Callable[[Sequence[Model]], Iterable[Chart]]] = {
    "confusion": confusion.matrices,
    "slices": groups.slices,
    "time": groups.time,
}


def charts_of(subject: Subject | Cast, kinds: Iterable[str] = KINDS) -> dict[str, list[Chart]]:
    """Return the charts of each kind: none where it does not apply, and several where one cannot hold all."""
    cast = subject if isinstance(subject, Cast) else Cast(subject)
    return {
        kind: list(_OF_LINES[kind](cast.lines) if kind in _OF_LINES else _OF_MODELS[kind](cast.models))
        for kind in kinds
    }
