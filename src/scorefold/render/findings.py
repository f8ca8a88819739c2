"""Comparisons, chosen thresholds and verdicts, as tables for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from ..errors import printable
from ..metrics import worst
from ..metrics.choice import Chosen
from ..metrics.comparison import Comparison
from ..metrics.counts import CELLS
from ..metrics.gates import Verdict
from ..metrics.ranking import AREAS
from .grid import table
from .words import TITLES, amount, cut, interval, name_of, number, place

_MOST_ROWS = 24
_MOST_MODELS = 5
_MOST_THRESHOLDS = 5
_RATES = ("accuracy", "precision", "recall", "f1")


def models(comparison: Comparison) -> Iterator[RenderableType]:
    rows = f"on the same {comparison._first.rows:,} rows" if comparison.paired else "unpaired"
    yield Text.assemble((f"{len(comparison.reports)} models", "bold"), f", {rows}")
    names = list(comparison.reports)
    for first in range(0, len(names), _MOST_MODELS):
        yield from _side_by_side({name: comparison.reports[name] for name in names[first:][:_MOST_MODELS]})
    if differences := comparison.differences:
        lines = [
            [
                f"{name_of(own.a)} - {name_of(own.b)}",
                TITLES.get(own.metric, own.metric),
                own.test,
                f"{own.difference.value:+.4f}",
                interval(own.interval),
                f"{own.p_value:.2g}" if own.p_value > 1e-300 else "<1e-300",
            ]
            for own in differences[: 4 * _MOST_ROWS]
        ]
        yield table(["Models", "Metric", "Test", "Difference", "95% confidence", "p"], lines, 3)
        yield from _more(len(differences) - len(lines))


def _side_by_side(reports: dict[str, Any]) -> Iterator[RenderableType]:
    titles, every = list(map(name_of, reports)), list(reports.values())
    first, binary = every[0], every[0].task == "binary"

    def lines(names: Sequence[str], suffix: str = "") -> list[list[str]]:
        found = {name: [own.metric(name + suffix) for own in every] for name in names}
        return [
            [
                TITLES[name],
                *(amount(v.value) if name in CELLS and not v.half_width else number(v) for v in own),
            ]
            for name, own in found.items()
        ]

    rows = lines([*AREAS, "log_loss", "brier", *["ece"] * binary])
    rows.insert(1, ["  95% confidence", *(interval(own.roc_auc_interval()) for own in every)])
    yield table(["Overall", *titles], [["Rows", *(f"{own.rows:,}" for own in every)], *rows])
    names = _RATES + CELLS * binary
    if all(own.decisions for own in every):
        yield table(["Predictions", *titles], lines(names))
    cuts = [at for at in first.settings.cuts if all(at in own.settings.cuts for own in every)]
    if first.task != "multiclass" and not any(own._readings.thresholds_withheld for own in every):
        for at in cuts[:: -(-len(cuts) // _MOST_THRESHOLDS) or 1]:
            yield table([f"At {at!r}", *titles], lines(names, f"@{at!r}"))
    if binary and all(best := [own.choose.best_f() for own in every]):
        rows = [
            [
                TITLES[name],
                *((amount if name in CELLS else number)(getattr(own.counts, name)) for own in best),
            ]
            for name in names
        ]
        yield table(["At its best F1", *titles], [["Threshold", *map(cut, best)], *rows])
    for column in first._free_columns:
        if all(column in own._free_columns for own in every):
            groups = [own.by(column) for own in every]
            rows = [
                [name_of(key), *(number(own[key].roc_auc) if key in own else "-" for own in groups)]
                for key, _ in worst.first(groups[0], _MOST_ROWS)
            ]
            yield table([f"ROC-AUC by {name_of(column)}", *titles], rows)
            yield from _more(len(groups[0]) - len(rows))


def chosen(choices: Sequence[Chosen]) -> Iterator[RenderableType]:
    rows = []
    for aim, where, choice in choices[: 4 * _MOST_ROWS]:
        rows.append([printable(aim) + f" ({place(where)})" * bool(where), cut(choice) if choice else "none"])
        if choice:
            rows[-1] += [number(getattr(choice.counts, name)) for name in _RATES[1:]]
            rows[-1] += [amount(getattr(choice.counts, name)) for name in CELLS[:3]]
    if rows:
        yield table(["Best for", "Threshold", "Precision", "Recall", "F1", "TP", "FP", "FN"], rows)
        yield from _more(len(choices) - len(rows))


def judged(verdicts: Sequence[Verdict]) -> Iterator[RenderableType]:
    """List what did not pass, and of the rest only the figures for all rows."""
    if not verdicts:
        return
    listed = [own for own in verdicts if own.outcome != "passed" or own.place.keys() <= {"model"}]
    listed.sort(key=lambda own: (own.outcome != "failed", own.outcome))
    rows = [
        [own.outcome, printable(own.requirement), place(own.place), _ends(own), own.reason]
        for own in listed[: 2 * _MOST_ROWS]
    ]
    if rows:
        yield table(["Outcome", "Requirement", "Rows", "Value", ""], rows, 5)
        yield from _more(len(listed) - len(rows))
    counts = Counter(own.outcome for own in verdicts)
    summary = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(counts.items()))
    yield Text(f"Requirements: {summary}.", "bold red" if counts["failed"] else "bold green")


def _ends(verdict: Verdict) -> str:
    value, lower, upper = verdict.value
    return "-" if value != value else f"{value:.6g}" if lower == upper else f"{lower:.6g} to {upper:.6g}"


def _more(count: int) -> Iterator[RenderableType]:
    if count > 0:
        yield Text(f"And {count:,} more. The JSON has them all.")
