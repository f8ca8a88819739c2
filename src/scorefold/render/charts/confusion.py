"""Confusion matrices as heat maps, shaded within each true label so that a rare one still shows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...counting.bins import Array
from ...metrics.classes import ClassCounts, Confusion
from ...metrics.counts import Counts
from .. import words
from .lines import Model
from .shapes import Matrix

MOST_CLASSES = 14
_SHADING = "The shade is a cell's share of its true label."


def matrices(models: Sequence[Model]) -> Iterator[Matrix]:
    """Yield each model's matrix of its predictions, or else at its main threshold."""
    for model in models:
        decided = model.decided
        if decided is None:
            continue
        title = model.heading(f"Confusion matrix{model.place}")
        if isinstance(decided, Confusion):
            yield _multiclass(title, decided)
        else:
            yield binary(title, decided) if isinstance(decided, Counts) else _multilabel(title, decided)


def binary(title: str, counts: Counts) -> Matrix:
    amounts, names = np.array([[counts.tp, counts.fn], [counts.fp, counts.tn]]), ("Positive", "Negative")
    return Matrix(title, _SHADING, "True", "Predicted", names, names, _texts(amounts), _shades(amounts))


def _multiclass(title: str, confusion: Confusion) -> Matrix:
    names = list(map(words.name_of, confusion.per_class))
    caption, numbers = _SHADING, np.arange(len(names))
    if len(names) > MOST_CLASSES:
        wrong = np.flatnonzero(confusion.labels != confusion.predictions)
        worst = wrong[np.argsort(-confusion.amounts[wrong], kind="stable")[: MOST_CLASSES**2]]
        pairs = np.stack([confusion.labels[worst], confusion.predictions[worst]], axis=1)
        kept = list(dict.fromkeys([*pairs.ravel().tolist(), *range(MOST_CLASSES)]))[: MOST_CLASSES - 1]
        numbers[:] = len(kept)
        numbers[kept] = range(len(kept))
        caption = f"These classes make the commonest mistakes; the others are taken as one. {caption}"
        names = [*(names[number] for number in kept), f"({len(names) - len(kept):,} others)"]
    amounts = np.zeros((len(names),) * 2, confusion.amounts.dtype)
    np.add.at(amounts, (numbers[confusion.labels], numbers[confusion.predictions]), confusion.amounts)
    return Matrix(title, caption, "True", "Predicted", names, names, _texts(amounts), _shades(amounts))


def _multilabel(title: str, decided: ClassCounts) -> Matrix:
    classes = list(decided.per_class.items())
    if len(classes) > MOST_CLASSES:
        title += f" ({MOST_CLASSES} of {len(classes):,} classes, with the most mistakes)"
        classes = sorted(classes, key=lambda item: -(item[1].fp + item[1].fn))[:MOST_CLASSES]
    amounts = np.array([[counts.tp, counts.fn, counts.fp, counts.tn] for _, counts in classes])
    shades = np.reshape(_shades(amounts.reshape(-1, 2)), amounts.shape).tolist()
    names = [words.name_of(name) for name, _ in classes]
    return Matrix(
        title, _SHADING, "Class", "Outcome", names, ("TP", "FN", "FP", "TN"), _texts(amounts), shades
    )


def _texts(amounts: Array) -> list[list[str]]:
    return [list(map(words.amount, row)) for row in amounts.tolist()]


def _shades(amounts: Array) -> list[list[float]]:
    totals = amounts.sum(axis=1, keepdims=True)
    return (amounts / np.where(totals > 0, totals, math.inf)).round(3).tolist()
