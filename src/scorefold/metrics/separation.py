"""KS, partial ROC-AUC and gains. Each is read off the three paths of `Points`, which gives its bounds."""

from bisect import bisect_left
from collections.abc import Callable, Iterable

import numpy as np

from ..errors import SettingsError, quoted
from .bounded import UNDEFINED, Bounded
from .points import Path, Points


def ks(points: Points) -> Bounded:
    """Return the largest gap between the score distributions of the two labels."""
    positives, negatives = points.tp[-1], points.fp[-1]
    if not (positives and negatives):
        return UNDEFINED
    tpr, fpr = points.tp / positives, points.fp / negatives
    value = float(np.abs(tpr - fpr).max())
    # The gap can only be larger inside a bin where it would be with one label first.
    wider = np.flatnonzero(np.maximum(tpr[1:] - fpr[:-1], fpr[1:] - tpr[:-1]) >= value)
    _, lowest, highest = (
        path.tp / positives - path.fp / negatives for path in points.paths(wider[0], wider[-1] + 1)
    )
    return Bounded(value, value, max(value, float(highest.max()), float(-lowest.min())))


def partial_auc(points: Points, max_fpr: float, standardized: bool) -> Bounded:
    check_share("max_fpr", max_fpr)
    if not (points.tp[-1] and points.fp[-1]):
        return UNDEFINED

    def area(path: Path) -> float:
        fpr, tpr = path.fp / points.fp[-1], path.tp / points.tp[-1]
        end = int(np.searchsorted(fpr, max_fpr))
        last = np.interp(max_fpr, fpr[end - 1 : end + 1], tpr[end - 1 : end + 1])
        found = float(np.trapezoid(np.append(tpr[:end], last), np.append(fpr[:end], max_fpr)))
        chance = max_fpr**2 / 2
        return (1 + (found - chance) / (max_fpr - chance)) / 2 if standardized else found

    return _on_paths(points.paths(0, int(np.searchsorted(points.fp / points.fp[-1], max_fpr))), area)


def gain(points: Points, share: float) -> Bounded:
    """Return the share of positives among the highest scores. A tie that is cut counts in proportion."""
    check_share("share", share)
    if not points.tp[-1]:
        return UNDEFINED
    rows = share * float(points.tp[-1] + points.fp[-1])
    reached = bisect_left(
        range(len(points.tp) - 1), rows, 1, key=lambda point: points.tp[point] + points.fp[point]
    )
    paths = points.paths(reached - 1, reached)
    return _on_paths(paths, lambda path: float(np.interp(rows, path.tp + path.fp, path.tp) / points.tp[-1]))


def _on_paths(paths: Iterable[Path], measure: Callable[[Path], float]) -> Bounded:
    ends = list(map(measure, paths))
    return Bounded(ends[0], min(ends), max(ends))


def check_share(name: str, share: float) -> None:
    if not 0 < share <= 1:
        raise SettingsError(f"{name} is {quoted(share)}. Give a share above 0 and up to 1, such as 0.1.")
