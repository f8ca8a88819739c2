"""KS, partial ROC-AUC and gains. Each is read off the three paths of `Points`, which gives its bounds."""

from collections.abc import Callable

import numpy as np

from ..errors import SettingsError, quoted
from .bounded import UNDEFINED, Bounded
from .points import Path, Points


def ks(points: Points) -> Bounded:
    """Return the largest gap between the score distributions of the two labels."""
    positives, negatives = points.tp[-1], points.fp[-1]
    if not (positives and negatives):
        return UNDEFINED
    middle, lowest, highest = (path.tp / positives - path.fp / negatives for path in points.paths)
    value = float(np.abs(middle).max())
    return Bounded(value, value, max(value, float(highest.max()), float(-lowest.min())))


def partial_auc(points: Points, max_fpr: float, standardized: bool) -> Bounded:
    check_share("max_fpr", max_fpr)
    if not (points.tp[-1] and points.fp[-1]):
        return UNDEFINED

    def area(path: Path) -> float:
        fpr, tpr = path.fp / path.fp[-1], path.tp / path.tp[-1]
        end = int(np.searchsorted(fpr, max_fpr))
        last = np.interp(max_fpr, fpr[end - 1 : end + 1], tpr[end - 1 : end + 1])
        found = float(np.trapezoid(np.append(tpr[:end], last), np.append(fpr[:end], max_fpr)))
        chance = max_fpr**2 / 2
        return (1 + (found - chance) / (max_fpr - chance)) / 2 if standardized else found

    return _on_paths(points, area)


def gain(points: Points, share: float) -> Bounded:
    """Return the share of positives among the highest scores. A tie that is cut counts in proportion."""
    check_share("share", share)
    if not points.tp[-1]:
        return UNDEFINED
    rows = share * float(points.tp[-1] + points.fp[-1])
    near = max(int(np.searchsorted(points.tp + points.fp, rows)) - 1, 0)

    def found(path: Path) -> float:
        each = (len(path.tp) - 1) // (len(points.tp) - 1)
        fp, tp = (side[near * each : (near + 1) * each + 1] for side in path)
        return float(np.interp(rows, tp + fp, tp) / path.tp[-1])

    return _on_paths(points, found)


def _on_paths(points: Points, measure: Callable[[Path], float]) -> Bounded:
    ends = list(map(measure, points.paths))
    return Bounded(ends[0], min(ends), max(ends))


def check_share(name: str, share: float) -> None:
    if not 0 < share <= 1:
        raise SettingsError(f"{name} is {quoted(share)}. Give a share above 0 and up to 1, such as 0.1.")
