"""The settings that are frozen into a state, and must match for states to merge."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Literal

from ..errors import MergeError, SettingsError, listed, option, quoted
from .values import Value, label_key, plain
from .windows import Windows

MOST_CLASSES = 50_000
MOST_THRESHOLDS = 100_000
MOST_SLICE_COLUMNS = 8
MOST_BINS = 1 << 28
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Settings:
    """Checked settings, each in one spelling. A single value may stand for a list of one."""

    thresholds: tuple[float, ...] | None = None
    """Where counts are kept exactly. Without any, 0.5 is used as long as scores are probabilities."""
    positive: Value = None
    negative: tuple[Value, ...] | None = None
    classes: tuple[Value, ...] | None = None
    """In the order of the score columns. A number K stands for 0..K-1."""
    multilabel: bool = False
    logits: bool = False
    top_k: tuple[int, ...] = ()
    ignore_label: Value = None
    negative_rate: float = 1.0
    by: tuple[str, ...] = ()
    every: str | None = None
    timezone: str = "UTC"
    max_bins: int = 1 << 16
    total_bins: int = 1 << 22

    def __post_init__(self) -> None:
        classes: Any = self.classes
        if isinstance(classes, Integral):
            classes = range(_whole("classes", classes, 1, MOST_CLASSES))
        if classes is not None:
            classes = tuple(map(plain, several("classes", classes, MOST_CLASSES)))
        thresholds = several("thresholds", self.thresholds, MOST_THRESHOLDS)
        top_k = several("top_k", self.top_k, MOST_CLASSES)
        spelled = {
            "thresholds": tuple(sorted({_real("thresholds", value) for value in thresholds})) or None,
            "positive": _one("positive", self.positive),
            "negative": tuple(map(plain, several("negative", self.negative, MOST_CLASSES))) or None,
            "classes": classes,
            "multilabel": flag("multilabel", self.multilabel),
            "logits": flag("logits", self.logits),
            "top_k": tuple(sorted({_whole("top_k", k, 1, MOST_CLASSES) for k in top_k})),
            "ignore_label": _one("ignore_label", self.ignore_label),
            "negative_rate": _real("negative_rate", self.negative_rate),
            "by": tuple(map(str, several("by", self.by, MOST_SLICE_COLUMNS))),
            "every": self.windows and str(self.windows),
            "timezone": str(self.timezone),
            "max_bins": _whole("max_bins", self.max_bins, 1, MOST_BINS),
            "total_bins": _whole("total_bins", self.total_bins, 1, MOST_BINS),
        }
        for name, value in spelled.items():
            object.__setattr__(self, name, value)
        if problem := self._label_problem() or self._other_problem():
            raise SettingsError(problem)

    def _label_problem(self) -> str | None:
        if self.classes is None and (self.multilabel or self.top_k):
            return f"{option('multilabel' if self.multilabel else 'top_k')} needs {option('classes')}."
        if self.width < 1 + (self.task == "multiclass"):
            return f"{option('classes')} needs at least two classes."
        if self.task != "multiclass":
            named = [1 if self.positive is None else self.positive, *(self.negative or ())]
        elif self.positive is not None or self.negative:
            return f"{option('positive')} and {option('negative')} do not go with {option('classes')}."
        else:
            named = [*(self.classes or ())]
        named += [] if self.ignore_label is None else [self.ignore_label]
        for labels in (named, self.classes or ()):
            first: dict[Value, Value] = {}
            for label in labels:
                key = label_key(label)
                if key is None:
                    return f"{quoted(label)} cannot be a label: it stands for a missing one."
                if key in first:
                    return (
                        f"{quoted(first[key])} and {quoted(label)} are the same label. Name each only once "
                        "among positive (1 unless given), negative, classes and ignore_label."
                    )
                first[key] = label
        return None

    def _other_problem(self) -> str | None:
        if self.top_k and (self.multilabel or self.top_k[-1] > self.width):
            return f"{option('top_k')} is for multiclass labels, and at most the number of classes."
        if self.logits and not 0 <= self.cuts[0] <= self.cuts[-1] <= 1:
            return f"With {option('logits')}, thresholds are probabilities, not {listed(self.cuts)}."
        if not 1e-12 <= self.negative_rate <= 1:
            return (
                f"{option('negative_rate')} is {self.negative_rate}. "
                "Give the share of negatives that was kept: above 0, and up to 1."
            )
        if self.negative_rate != 1 and self.task != "binary":
            return f"{option('negative_rate')} is for binary labels."
        if len(set(self.by)) < len(self.by):
            return f"{option('by')} names a column twice: {listed(self.by)}."
        if self.timezone != "UTC" and not self.every:
            return f"{option('timezone')} needs {option('every')}."
        return None

    @cached_property
    def task(self) -> Literal["binary", "multiclass", "multilabel"]:
        return "multilabel" if self.multilabel else "binary" if self.classes is None else "multiclass"

    @cached_property
    def plain(self) -> bool:
        """Whether a label and a score are all that a row needs."""
        return self.task == "binary" and not self.by and not self.every and self.negative_rate == 1

    @cached_property
    def width(self) -> int:
        """The number of scores in a row."""
        return 1 if self.classes is None else len(self.classes)

    @cached_property
    def cuts(self) -> tuple[float, ...]:
        """The thresholds in force."""
        return self.thresholds or (DEFAULT_THRESHOLD,)

    @cached_property
    def main_cut(self) -> float:
        """The threshold that stands for the model's decisions where it has given none."""
        return min(self.cuts, key=lambda cut: abs(cut - DEFAULT_THRESHOLD))

    @cached_property
    def windows(self) -> Windows | None:
        return None if self.every is None else Windows.parse(self.every, str(self.timezone))

    @cached_property
    def positive_key(self) -> Value:
        return 1 if self.positive is None else label_key(self.positive)

    @cached_property
    def class_numbers(self) -> dict[Value, int]:
        """Each class's position, by its `label_key`."""
        return {label_key(name): number for number, name in enumerate(self.classes or ())}

    def differences(self, other: "Settings") -> list[str]:
        """Name the settings that make the two count differently."""
        theirs = other._effect()
        return [name for name, effect in self._effect().items() if effect != theirs[name]]

    def joined(self, other: "Settings") -> "Settings":
        """Return the settings of a merge, where one side may have spelled out a default."""
        if other == self:
            return self
        if differences := self.differences(other):
            pairs = (f"{name} ({self._shown(name)} against {other._shown(name)})" for name in differences)
            remedy = "Count both with the same settings"
            if {*differences} <= {"thresholds", "by", "every"}:
                remedy += ", or narrow both to what they share with select() (scorefold select)"
            raise MergeError(f"they differ in {' and '.join(pairs)}. {remedy}.")
        positive = other.positive if self.positive is None else self.positive
        return replace(self, thresholds=self.thresholds or other.thresholds, positive=positive)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _effect(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "thresholds": self.cuts,
            "positive": self.positive_key,
            "negative": set(map(label_key, self.negative or ())),
            "classes": list(self.class_numbers),
            "ignore_label": label_key(self.ignore_label),
        }

    def _shown(self, name: str) -> str:
        value = self.cuts if name == "thresholds" else getattr(self, name)
        return f"[{listed(value)}]" if isinstance(value, tuple) else quoted(value)


def _alone(value: Any) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0


def _one(name: str, value: Any) -> Value:
    if not _alone(value):
        raise SettingsError(f"{option(name)} takes one label, not a list ({listed(value)}).")
    return plain(value)


def several(name: str, values: Any, most: int) -> list[Any]:
    items = [] if values is None else [values] if _alone(values) else list(islice(values, most + 1))
    if len(items) > most:
        raise SettingsError(f"{name} has more values than the limit of {most:,}.")
    return [item.as_py() if hasattr(item, "as_py") else item for item in items]


def flag(name: str, value: Any) -> bool:
    if isinstance(value, str):
        raise SettingsError(
            f"{option(name)} is the text {quoted(value)}. Give true or false, without quotes."
        )
    return bool(value)


def _real(name: str, value: Any) -> float:
    try:
        number = float(value) + 0.0
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise SettingsError(f"{name} must be given as finite numbers, not {quoted(value)}.")
    return number


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise SettingsError(
            f"{option(name)} is {quoted(value)}. Give a whole number from {least} to the limit of {most:,}."
        )
    return int(value)
