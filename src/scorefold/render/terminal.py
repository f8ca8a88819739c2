"""A report as tables for a terminal. A bounded number gets no more digits than its bounds support."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..errors import printable
from ..metrics.bounded import Bounded
from ..metrics.classes import AVERAGINGS, Confusion
from ..metrics.export import splits
from ..metrics.report import Report
from ..state.layout import WINDOW

_DECIMALS = 4
_MOST_COLUMNS = 5
_MOST_ROWS = 12
_MOST_MATRIX_CLASSES = 10
_AREAS = {"roc_auc": "ROC-AUC", "average_precision": "Average precision", "pr_auc": "PR-AUC (trapezoid)"}
_RATES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "f0_5": "F0.5",
    "f2": "F2",
    "specificity": "Specificity",
    "false_positive_rate": "False positive rate",
    "npv": "NPV",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "kappa": "Cohen's kappa",
}
_CELLS = {"tp": "True positives", "fp": "False positives", "fn": "False negatives", "tn": "True negatives"}


def as_text(report: Report) -> str:
    console = Console(file=(text := io.StringIO()), width=100, color_system=None, force_jupyter=False)
    console.print(rendered(report))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def rendered(report: Report) -> RenderableType:
    left_out = f"{report.unlabeled:,} unlabeled, {report.skipped:,} skipped, {report.ignored:,} ignored"
    tags = "".join(f", {_name(name)}={_name(value)}" for name, value in report.tags.items())
    parts: list[RenderableType] = [
        Text.assemble((f"{report.rows:,} rows", "bold"), f", {report.task}{tags} ({left_out})")
    ]
    groups = list(_groups(report))
    # Tags are the first slice columns, and lead: two models pooled can score below both.
    leading = sum(name not in report._key for name in report._readings.state.tag_columns)
    own = _binary(report) if report.task == "binary" else _classes(report)
    tables = [*groups[:leading], *own, *groups[leading:]]
    for table in tables:
        parts += [Text(), table]
    if notes := report.notes:
        parts += [Text(), *(Text(f"Note: {printable(note)}", "yellow") for note in notes)]
    return Group(*parts)


def number(value: Any) -> str:
    """Show a rate. Of a `Bounded`, the last digit shown is off by 1 at most.

    >>> number(Bounded(0.81234, 0.8123, 0.8124)), number(Bounded(0.81234, 0.809, 0.815))
    ('0.8123', '0.81')
    """
    decimals = _DECIMALS
    if isinstance(value, Bounded):
        while decimals and _distance(value, round(value.value, decimals)) > 10**-decimals * (1 + 1e-9):
            decimals -= 1
        if not decimals:
            return f"{math.floor(value.lower * 10) / 10} to {math.ceil(value.upper * 10) / 10}"
        value = value.value
    return (
        "-"
        if math.isnan(value)
        else f"{value:.2e}"
        if 0 < value < 5e-5 and decimals == _DECIMALS
        else f"{value:.{decimals}f}"
    )


def _distance(bounded: Bounded, shown: float) -> float:
    return max(bounded.upper - shown, shown - bounded.lower)


def _doubt(bounded: Bounded) -> str:
    distance = _distance(bounded, bounded.value)
    if not distance > 0:
        return "exact" if distance == 0 else ""
    unit = 10.0 ** math.floor(math.log10(distance))
    return f"±{math.ceil(distance / unit) * unit:.0e}"


def _amount(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else "-" if math.isnan(value) else f"{value:,.10g}"


def _name(key: Any) -> str:
    if isinstance(key, tuple):
        return " / ".join(map(_name, key))
    if isinstance(key, datetime):
        return key.isoformat(" ", "seconds" if key.second else "minutes").removesuffix("+00:00")
    text = "(null)" if key is None else printable(str(key)) or '""'
    return text if len(text) <= 40 else text[:37] + "..."


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, title in enumerate(titles):
        table.add_column(Text(title), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))  # As Text, so that nothing in a user's values is read as markup.
    return table


def _probabilities(report: Report) -> list[list[str]]:
    return [["Log loss", number(report.log_loss)], ["Brier score", number(report.brier)]]


def _places(report: Report) -> Iterator[dict[str, Any]]:
    """Yield the counts of the predictions and at the thresholds, a few columns at a time."""
    places = [] if report.decisions is None else [("Predictions", report.decisions)]
    if report._has_scores and not report._readings.thresholds_withheld:
        cuts = report.settings.cuts
        step = -(-len(cuts) // (4 * _MOST_COLUMNS))
        places += [(f"At {cut!r}".removesuffix(".0"), report.at(cut)) for cut in cuts[::step]]
    for first in range(0, len(places), _MOST_COLUMNS):
        yield dict(places[first : first + _MOST_COLUMNS])


def _accuracy_beside_majority(
    report: Report, accuracies: Iterable[float], name: str = "Accuracy"
) -> list[list[str]]:
    shown = list(map(number, accuracies))
    return [[name, *shown], ["  always the majority", *[number(report.majority_accuracy)] * len(shown)]]


def _binary(report: Report) -> Iterator[RenderableType]:
    rows = [[title, number(area := getattr(report, name)), _doubt(area)] for name, title in _AREAS.items()]
    rows = (rows + _probabilities(report)) * report._has_scores
    yield _table(["Overall", "", ""], [*rows, ["Prevalence", number(report.prevalence)]])
    for places in _places(report):
        rows = _accuracy_beside_majority(report, (counts.accuracy for counts in places.values()))
        for names, show in ((list(_RATES.items())[1:], number), (list(_CELLS.items()), _amount)):
            rows += [
                [title, *(show(getattr(counts, name)) for counts in places.values())] for name, title in names
            ]
        yield _table(["", *places], rows)
    yield from _thinned(report)


def _thinned(report: Report) -> Iterator[RenderableType]:
    if len(report.settings.cuts) > 4 * _MOST_COLUMNS:
        yield Text(f"These are some of {len(report.settings.cuts):,} thresholds. The JSON has them all.")


def _classes(report: Report) -> Iterator[RenderableType]:
    decisions, rows = report.decisions, []
    if isinstance(decisions, Confusion):
        rows = _accuracy_beside_majority(report, [decisions.accuracy])
        rows += [[f"Top-{k} accuracy", number(report.top_k_accuracy(k))] for k in report.settings.top_k]
        rows += [
            [_RATES[name], number(getattr(decisions, name))] for name in ("balanced_accuracy", "mcc", "kappa")
        ]
        rows += [["ROC-AUC, one vs one", number(report.roc_auc_ovo)]] * report._has_scores
    yield _table(["Overall", ""], rows + _probabilities(report) * report._has_scores)
    for places in _places(report) if report.task == "multilabel" or report.settings.thresholds else ():
        titles = (
            {"subset_accuracy": "Subset accuracy", "hamming_loss": "Hamming loss"}
            if report.task == "multilabel"
            else {}
        )
        rows = [
            [title, *(number(getattr(counts, name)) for counts in places.values())]
            for name, title in titles.items()
        ]
        rows += [
            [f"F1, {name}", *(number(getattr(counts, name).f1) for counts in places.values())]
            for name in AVERAGINGS
        ]
        yield _table(["", *places], rows)
    yield from _thinned(report)

    def line(name: str, size: str, rates: Any, areas: Any) -> list[str]:
        values = (rates.precision, rates.recall, rates.f1, areas.roc_auc, areas.average_precision)
        return [name, size, *map(number, values)]

    lines = list(zip(report.per_class.items(), report.macro.classes, report._labeled, strict=True))
    title = "Class"
    if len(lines) > 2 * _MOST_ROWS:
        title = f"Worst {_MOST_ROWS} of {len(lines):,} classes"
        lines = sorted(lines, key=lambda line: _worst_first(line[1].f1))[:_MOST_ROWS]
    rows = [
        line(_name(name), _amount(labeled.positives), counts, own) for (name, own), counts, labeled in lines
    ]
    rows += [line(f"({name})", "", getattr(report, name), getattr(report, name)) for name in AVERAGINGS]
    yield _table([title, "Positives", "Precision", "Recall", "F1", "ROC-AUC", "Avg. precision"], rows)
    if isinstance(decisions, Confusion) and report.settings.width <= _MOST_MATRIX_CLASSES:
        names = list(map(_name, report.per_class))
        matrix = zip(names, decisions.confusion_matrix.tolist(), strict=True)
        yield _table(["True \\ predicted", *names], ([name, *map(_amount, row)] for name, row in matrix))


def _worst_first(value: float) -> tuple[bool, float]:
    return (True, 0) if math.isnan(value) else (False, value)


def _groups(report: Report) -> Iterator[RenderableType]:
    for names in splits(report):
        groups: Mapping[Any, Report] = report._split(names)
        title, items = (
            _name(tuple("window" if name is WINDOW else name for name in names)),
            list(groups.items()),
        )
        if names == (WINDOW,):
            choice, items = "last", items[-2 * _MOST_ROWS :]
        else:
            scored = report._has_scores
            items.sort(
                key=lambda item: _worst_first(item[1].roc_auc.value if scored else _decided(item[1]).accuracy)
            )
            choice, items = "worst", items[:_MOST_ROWS]
        if len(items) < len(groups):
            title += f" ({choice} {len(items)} of {len(groups):,})"
        rows = []
        for key, part in items:
            counts = _decided(part)
            values = (part.roc_auc, part.average_precision, counts.accuracy, counts.precision, counts.recall)
            rows.append([_name(key), f"{part.rows:,}", *map(number, values)])
        at = "" if report.decisions else f"@{report.settings.main_cut:g}"
        yield _table([title, "Rows", "ROC-AUC", "Avg. prec.", f"Accuracy{at}", "Precision", "Recall"], rows)


def _decided(report: Report) -> Any:
    return report.decisions or report.at(report.settings.main_cut)
