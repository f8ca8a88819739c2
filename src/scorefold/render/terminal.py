"""A report as tables for a terminal. A bounded number gets no more digits than its bounds support."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.text import Text

from ..errors import printable
from ..metrics import worst
from ..metrics.choice import Chosen
from ..metrics.classes import AVERAGINGS, Confusion
from ..metrics.comparison import Comparison
from ..metrics.counts import CELLS, RATES
from ..metrics.export import splits
from ..metrics.gates import Verdict
from ..metrics.names import Metric
from ..metrics.ranking import AREAS
from ..metrics.report import Report
from ..metrics.sampling import LEVEL
from ..state.layout import WINDOW
from . import findings
from .grid import table
from .words import TITLES, amount, doubt, interval, name_of, number, plain

_MOST_COLUMNS = 5
_MOST_ROWS = 12
_MOST_MATRIX_CLASSES = 10
_SAMPLING = "95% confidence"
_MAJORITY = "  always the majority"


def as_text(
    subject: Report | Comparison, choices: Sequence[Chosen] = (), verdicts: Sequence[Verdict] = ()
) -> str:
    console = Console(file=(text := io.StringIO()), width=110, color_system=None, force_jupyter=False)
    console.print(rendered(subject, choices, verdicts))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def rendered(
    subject: Report | Comparison, choices: Sequence[Chosen] = (), verdicts: Sequence[Verdict] = ()
) -> RenderableType:
    if isinstance(subject, Report):
        parts = _report(subject)
        binary = subject.task == "binary" and subject._has_scores
        choices = choices or subject._choices(["f1"] * binary)
    else:
        parts = list(findings.models(subject))
    parts += findings.chosen(choices)
    if notes := subject.notes:
        parts.append(Group(*(Text(f"Note: {printable(note)}", "yellow") for note in notes)))
    parts += findings.judged(verdicts)
    return Group(*[piece for part in parts for piece in (Text(), part)][1:])


def _report(report: Report) -> list[RenderableType]:
    left_out = f"{report.unlabeled:,} unlabeled, {report.skipped:,} skipped, {report.ignored:,} ignored"
    tags = "".join(f", {name_of(name)}={name_of(value)}" for name, value in report.tags.items())
    head = Text.assemble((f"{report.rows:,} rows", "bold"), f", {report.task}{tags} ({left_out})")
    groups = list(_groups(report))
    # Tags are the first slice columns, and lead: two models pooled can score below both.
    leading = sum(name not in report._key for name in report._readings.state.tag_columns)
    own = _binary(report) if report.task == "binary" else _classes(report)
    return [head, *groups[:leading], *own, *groups[leading:]]


def _probabilities(report: Report) -> list[list[str]]:
    return [["Log loss", number(report.log_loss)], ["Brier score", number(report.brier)]]


def _places(report: Report) -> Iterator[dict[str, Any]]:
    """Yield the counts of the predictions and at the thresholds, a few columns at a time."""
    places = [] if report.decisions is None else [("Predictions", report.decisions)]
    if report._has_scores and not report._readings.thresholds_withheld:
        cuts = report.settings.cuts
        step = -(-len(cuts) // (4 * _MOST_COLUMNS))
        places += [(f"At {plain(cut)}", report.at(cut)) for cut in cuts[::step]]
    for first in range(0, len(places), _MOST_COLUMNS):
        yield dict(places[first : first + _MOST_COLUMNS])


def _binary(report: Report) -> Iterator[RenderableType]:
    sampled = not report._readings.state.weighted
    rows = []
    for name in (*AREAS, "ks", "gini", "log_loss", "brier", "ece", "mean_score") * report._has_scores + (
        "prevalence",
    ):
        value = report.metric(name)
        rows.append([TITLES[name], number(value), doubt(value), interval(report.interval(name))])
    yield table(["Overall", "", "Binning", _SAMPLING * sampled], rows)
    for places in _places(report):
        wide = sampled and len(places) <= 3
        titles = [title for name in places for title in [name, _SAMPLING][: 1 + wide]]
        rows = []
        for name in RATES + CELLS:
            show, metric = amount if name in CELLS else number, Metric.parse(name)
            cells = (
                [show(getattr(own, name)), interval(metric.of_counts(own, LEVEL))] for own in places.values()
            )
            rows.append([TITLES[name], *(cell for both in cells for cell in both[: 1 + wide])])
        rows.insert(1, [_MAJORITY, *[number(report.majority_accuracy), ""][: 1 + wide] * len(places)])
        yield table(["", *titles], rows)
    yield from _thinned(report)


def _thinned(report: Report) -> Iterator[RenderableType]:
    if len(report.settings.cuts) > 4 * _MOST_COLUMNS:
        yield Text(f"These are some of {len(report.settings.cuts):,} thresholds. The JSON has them all.")


def _classes(report: Report) -> Iterator[RenderableType]:
    decisions, rows = report.decisions, []
    if isinstance(decisions, Confusion):
        rows = [["Accuracy", number(decisions.accuracy), interval(report.interval("accuracy"))]]
        rows += [[_MAJORITY, number(report.majority_accuracy)]]
        rows += [[f"Top-{k} accuracy", number(report.top_k_accuracy(k))] for k in report.settings.top_k]
        rows += [
            [TITLES[name], number(getattr(decisions, name))] for name in ("balanced_accuracy", "mcc", "kappa")
        ]
        rows += [["ROC-AUC, one vs one", number(report.roc_auc_ovo)]] * report._has_scores
    yield table(
        ["Overall", "", _SAMPLING * any(len(row) > 2 and row[2] != "" for row in rows)],
        rows + _probabilities(report) * report._has_scores,
    )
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
        yield table(["", *places], rows)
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
        line(name_of(name), amount(labeled.positives), counts, own) for (name, own), counts, labeled in lines
    ]
    rows += [line(f"({name})", "", getattr(report, name), getattr(report, name)) for name in AVERAGINGS]
    yield table([title, "Positives", "Precision", "Recall", "F1", "ROC-AUC", "Avg. precision"], rows)
    if isinstance(decisions, Confusion) and report.settings.width <= _MOST_MATRIX_CLASSES:
        names = list(map(name_of, report.per_class))
        matrix = zip(names, decisions.confusion_matrix.tolist(), strict=True)
        yield table(["True \\ predicted", *names], ([name, *map(amount, row)] for name, row in matrix))


def _worst_first(value: float) -> tuple[bool, float]:
    return (True, 0) if math.isnan(value) else (False, value)


def _groups(report: Report) -> Iterator[RenderableType]:
    for names in splits(report):
        groups: Mapping[Any, Report] = report._split(names)
        title, items = (
            name_of(tuple("window" if name is WINDOW else name for name in names)),
            list(groups.items()),
        )
        if names == (WINDOW,):
            choice, items = "last", items[-2 * _MOST_ROWS :]
        else:
            choice, items = "worst", worst.first(groups, _MOST_ROWS)
        if len(items) < len(groups):
            title += f" ({choice} {len(items)} of {len(groups):,})"
        rows = []
        for key, part in items:
            counts = part._decided
            values = (part.roc_auc, part.average_precision, counts.accuracy, counts.precision, counts.recall)
            first, *others = map(number, values)
            rows.append([name_of(key), f"{part.rows:,}", first, interval(part.roc_auc_interval()), *others])
        at = "" if report.decisions else f"@{report.settings.main_cut:g}"
        yield table(
            [
                title,
                "Rows",
                "ROC-AUC",
                _SAMPLING * any(row[3] for row in rows),
                "Avg. prec.",
                f"Accuracy{at}",
                "Precision",
                "Recall",
            ],
            rows,
        )
