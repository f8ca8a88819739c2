"""Decisions among several classes: each class's counts, and their averages."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar

import numpy as np

from ..counting.bins import Array
from ..errors import listed, quoted
from ..state.settings import Settings
from ..state.values import Value, label_key
from . import counts
from .bounded import Bounded, mean, ratio
from .counts import Counts, FScores

if TYPE_CHECKING:
    import polars as pl

Averaging: TypeAlias = Literal["macro", "weighted", "micro"]
AVERAGINGS: tuple[Averaging, ...] = ("macro", "weighted", "micro")
Item = TypeVar("Item")


class ByClass(Mapping[Value, Item], Generic[Item]):
    """A lazy mapping whose keys match as labels do."""

    def __init__(self, settings: Settings, make: Callable[[int], Item]) -> None:
        self._settings, self._make = settings, make

    def __getitem__(self, name: Value) -> Item:
        number = self._settings.class_numbers.get(label_key(name))
        if number is None:
            raise KeyError(f"{quoted(name)} is not among the classes: {listed(self)}")
        return self._make(number)

    def __iter__(self) -> Iterator[Value]:
        return iter(self._settings.classes or ())

    def __len__(self) -> int:
        return len(self._settings.classes or ())


class AveragedRates(FScores):
    """Rates that are averaged over the classes for which they are defined."""

    def _average(self, rate: Callable[[Counts], float]) -> float:
        raise NotImplementedError

    @property
    def precision(self) -> float:
        return self._average(lambda counts: counts.precision)

    @property
    def recall(self) -> float:
        return self._average(lambda counts: counts.recall)

    @property
    def specificity(self) -> float:
        return self._average(lambda counts: counts.specificity)

    def fbeta(self, beta: float) -> float:
        return self._average(lambda counts: counts.fbeta(beta))


@dataclass(frozen=True, repr=False)
class Averaged(AveragedRates):
    """Macro takes all classes alike, weighted goes by their rows, and micro pools their counts."""

    classes: Sequence[Counts]
    averaging: Averaging

    def _average(self, rate: Callable[[Counts], float]) -> float:
        if self.averaging == "micro":
            return rate(counts.pooled(self.classes)) if self.classes else math.nan
        weights = [counts.positives for counts in self.classes] if self.averaging == "weighted" else None
        return mean(list(map(rate, self.classes)), weights)


@dataclass(frozen=True, repr=False)
class Average(Averaged):
    """The rates of a report's decisions, and the areas of its scores, under one averaging."""

    roc_auc: Bounded
    average_precision: Bounded
    pr_auc: Bounded


@dataclass(frozen=True, repr=False)
class ClassCounts(AveragedRates):
    """Each class decided against the rest. The rates on this object itself are macro averages."""

    settings: Settings
    classes: Sequence[Counts]

    @property
    def per_class(self) -> Mapping[Value, Counts]:
        return ByClass(self.settings, self.classes.__getitem__)

    @property
    def macro(self) -> Averaged:
        return Averaged(self.classes, "macro")

    @property
    def weighted(self) -> Averaged:
        return Averaged(self.classes, "weighted")

    @property
    def micro(self) -> Averaged:
        return Averaged(self.classes, "micro")

    def _average(self, rate: Callable[[Counts], float]) -> float:
        return self.macro._average(rate)


@dataclass(frozen=True, repr=False)
class LabelCounts(ClassCounts):
    """Multilabel decisions."""

    subset_accuracy: float
    """The share of rows with every label right."""

    @property
    def accuracy(self) -> float:
        return self.subset_accuracy

    @property
    def hamming_loss(self) -> float:
        """The share of labels that are wrong."""
        total = counts.pooled(self.classes)
        return ratio(total.fp + total.fn, total.positives + total.negatives)


@dataclass(frozen=True, repr=False, eq=False)
class Confusion(ClassCounts):
    """Multiclass decisions, from the cells of the confusion matrix that are not empty."""

    labels: Array
    predictions: Array
    amounts: Array

    @classmethod
    def of(cls, settings: Settings, cells: Array, amounts: Array) -> "Confusion":
        labels, predictions = np.divmod(cells, settings.width)
        right = labels == predictions
        tp, fp, fn = np.zeros((3, settings.width), amounts.dtype)
        tp[labels[right]] = amounts[right]
        np.add.at(fp, predictions[~right], amounts[~right])
        np.add.at(fn, labels[~right], amounts[~right])
        tn = np.maximum((tp + fn).sum() - (tp + fn) - fp, 0)
        return cls(
            settings, list(map(Counts, *np.stack([tp, fp, fn, tn]).tolist())), labels, predictions, amounts
        )

    @cached_property
    def confusion_matrix(self) -> Array:
        """A row for each true class and a column for each predicted one, in the order of `classes`."""
        matrix = np.zeros((self.settings.width,) * 2, self.amounts.dtype)
        matrix[self.labels, self.predictions] = self.amounts
        return matrix

    def confusion_cells(self) -> "pl.DataFrame":
        """Return the cells that are not empty, which suits many classes better than the matrix."""
        import polars as pl

        names: Any = pl.Series(self.settings.classes, strict=False)
        return pl.DataFrame(
            {"label": names[self.labels], "prediction": names[self.predictions], "count": self.amounts}
        )

    @property
    def accuracy(self) -> float:
        return self.micro.recall

    @property
    def balanced_accuracy(self) -> float:
        return self.macro.recall

    @property
    def mcc(self) -> float:
        return counts.mcc(self._moments)

    @property
    def kappa(self) -> float:
        return counts.kappa(self._moments)

    @cached_property
    def _moments(self) -> list[float]:
        return counts.moments([(own.tp, own.fp, own.fn, own.tn) for own in self.classes])
