"""The page's headline numbers and tables: metrics, differences between models, and requirements."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..metrics.comparison import Difference
from ..metrics.counts import RATES
from ..metrics.gates import Verdict
from ..metrics.names import Metric
from . import words
from .advice import ADVICE
from .charts.doubt import doubts, span
from .charts.lines import Line, Model
from .charts.shapes import BINNING, CONFIDENCE, Table

_MOST_VERDICTS = 12
_TONES: dict[str, Literal["good", "bad", "unsure"]] = {
    "failed": "bad",
    "too little data": "unsure",
    "passed": "good",
}
_DOUBTS = (
    "Binning bounds are certain: the exact value on these rows lies within them. "
    "A confidence interval tells how far the value could move on other rows of the same kind."
)


@dataclass(frozen=True)
class Tile:
    title: str
    value: str
    details: Sequence[str] = ()
    advice: str = ""


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Notes:
    notes: Sequence[str]


def _title(model: Model, name: str) -> str:
    """Name a metric with its average and its threshold."""
    task, title = model.report.task, words.TITLES[name]
    if task == "multilabel" and name == "accuracy":
        title = words.TITLES["subset_accuracy"]
    elif task != "binary" and name not in ("log_loss", "brier", "prevalence"):
        title += ", macro" * (
            task == "multilabel" or name not in ("accuracy", "balanced_accuracy", "mcc", "kappa")
        )
    return title + model.place * (name in RATES)


def _titles(models: Sequence[Model], names: Sequence[str]) -> list[str]:
    return [" / ".join(dict.fromkeys(_title(model, name) for model in models)) for name in names]


def _defined(model: Model, names: Sequence[str]) -> list[str]:
    report = model.report
    # Averages over very many classes take long, and the prevalence among exclusive classes says nothing.
    left_out = ("ks", "gini", "ece", *["prevalence"] * (report.task == "multiclass")) * (
        report.task != "binary"
    )
    return [name for name in names if name not in left_out and not math.isnan(report.metric(name).value)]


def tiles(model: Model) -> Tiles:
    report = model.report
    names = ["roc_auc", "average_precision", "precision", "recall", "f1"]
    names += ["accuracy"] * (report.task != "binary" or not report._has_scores)
    made = []
    for name in _defined(model, names):
        value = report.metric(name)
        details = doubts(value, report.interval(name))
        made.append(Tile(_title(model, name), words.number(value), details, ADVICE[name]))
    return Tiles(made)


def metrics(models: Sequence[Model]) -> Table:
    """List every metric that is defined, with both kinds of doubt and when to use it."""
    several, first = len(models) > 1, models[0]
    defined = {name for model in models for name in _defined(model, list(ADVICE))}
    names = [name for name in ADVICE if name in defined]
    titles = _titles(models, names)
    columns = [("Metric", titles)]
    for model in models:
        values = [model.report.metric(name) for name in names]
        bounds = [words.doubt(value) for value in values]
        columns.append((model.name or "Value", list(map(words.number, values))))
        if not several or any(text.startswith("±") for text in bounds):
            columns.append((BINNING, bounds))
        if any(ends := [words.interval(model.report.interval(name)) for name in names]):
            columns.append((CONFIDENCE, ends))
    columns.append(("When to use it", [ADVICE[name] for name in names]))
    majority = first.report.majority_accuracy
    caption = (
        _DOUBTS
        + f" Always predicting the commonest label has an accuracy of {words.number(majority)}."
        * (
            first.report.task != "multilabel"
            and all(model.report.majority_accuracy == majority for model in models)
        )
    )
    rows = list(zip(*(texts for _, texts in columns), strict=True))
    return Table("", caption, [title for title, _ in columns], rows, [len(columns) - 1])


def reliability(line: Line) -> Table:
    columns = ["Scores", "Rows", "Mean score", "Share of positives", CONFIDENCE]
    rows = [
        [
            f"{own.low:g} to {own.high:g}",
            span(own.rows),
            words.number(own.mean_score),
            words.number(own.observed),
            words.interval(own.interval),
        ]
        for own in line.reliability
    ]
    shown = slice(-1 if line.report._readings.state.weighted else None)
    return Table("Reliability table", "", columns[shown], [row[shown] for row in rows])


def side_by_side(models: Sequence[Model], lines: Sequence[Line]) -> Iterator[Table]:
    """Yield the models' main metrics, and then each model at its own best threshold."""
    names, rates = (
        ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1"),
        ("precision", "recall", "f1"),
    )
    titles = _titles(models, names)
    rows = [
        [model.name, f"{model.report.rows:,}", *(words.number(model.report.metric(name)) for name in names)]
        for model in models
    ]
    yield Table("Side by side", "", ["Model", "Rows", *titles], rows)
    rows = [
        [line.name, words.cut(best)]
        + [words.number(getattr(best.counts, rate)) for rate in rates]
        + [words.amount(getattr(best.counts, cell)) for cell in ("tp", "fp", "fn")]
        for line in lines
        if (best := line.best)
    ]
    caption = "A threshold chosen on these rows does a little worse on new ones."
    titles = [words.TITLES[name] for name in (*rates, "tp", "fp", "fn")]
    yield Table("Each at its own best threshold for F1", caption, ["Model", "Threshold", *titles], rows)


def differences(found: Sequence[Difference]) -> Table:
    rows = []
    for one in found:
        metric = Metric.parse(one.metric)
        title = words.TITLES[metric.name] + ("" if metric.at is None else f" at {words.plain(metric.at)}")
        gap = [words.number(one.difference), words.doubt(one.difference), words.interval(one.interval)]
        p_value = "< 0.0001" if one.p_value < 1e-4 else f"{one.p_value:.2g}"
        rows.append([f"{words.name_of(one.a)} minus {words.name_of(one.b)}", title, *gap, p_value, one.test])
    caption = "A small p-value says that chance alone would rarely make so large a difference."
    columns = ["Models", "Metric", "Difference", BINNING, CONFIDENCE, "p-value", "Test"]
    return Table("Is the difference more than chance?", caption, columns, rows, [1, 6])


def requirements(verdicts: Sequence[Verdict]) -> Table:
    """List failures first. Of many verdicts, all are counted and the first are shown."""
    outcomes = Counter(str(verdict.outcome) for verdict in verdicts)
    counted = ", ".join(f"{outcomes[name]:,} {name}" for name in _TONES if outcomes[name])
    most = max(_MOST_VERDICTS, min(outcomes["failed"], 4 * _MOST_VERDICTS))
    shown = sorted(verdicts, key=lambda verdict: list(_TONES).index(verdict.outcome))[:most]
    rows = [
        [
            one.outcome.capitalize(),
            one.requirement,
            words.place(one.place),
            words.number(one.value),
            words.doubt(one.value),
            one.reason,
        ]
        for one in shown
    ]
    caption = f"These are the first {len(shown)} of {len(verdicts):,}." * (len(shown) < len(verdicts))
    columns = ["Outcome", "Requirement", "Where", "Value", BINNING, ""]
    return Table(
        f"Requirements: {counted}", caption, columns, rows, [1, 2, 5], [_TONES[one.outcome] for one in shown]
    )
