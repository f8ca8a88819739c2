"""The sentences of a report that say what was left out, withheld or undefined."""

import math
import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..errors import listed, option, quoted
from ..state import coverage, layout
from .counts import Counts

if TYPE_CHECKING:
    from .report import Report

_LEFT_OUT = {
    layout.SKIPPED: "skipped, for lack of a score",
    layout.IGNORED: "ignored, by the mask or ignore_label",
    layout.PARTLY_LABELED: "counted for some classes only, for lack of the other labels",
}


def of(report: "Report") -> Iterator[str]:
    if not report._key and report._class is None:
        yield from _merged(report)
    yield from _rows(report)
    if not report.rows:
        yield "No row has both a label and a score or prediction, so every metric is undefined."
        return
    if not report._has_scores:
        yield "There are no scores, so only the metrics of the predictions are defined."
    elif not report._readings.probabilities:
        yield _not_probabilities(report)
    yield from _binary(report) if report.task == "binary" else _classes(report)
    if report.settings.negative_rate != 1:
        yield f"Each negative row counts {1 / report.settings.negative_rate:g} times, by negative_rate."
    if report._readings.state.weighted and not report._key and report._class is None:
        yield (
            "Confidence intervals are withheld: the rows have weights, and their sums do not tell "
            "how many independent rows they are worth."
        )


def _merged(report: "Report") -> Iterator[str]:
    state = report._readings.state
    if any(len(report.by(name)) > 1 for name in state.tag_columns):
        yield (
            f"The overall figures pool states that differ in {listed(state.tag_columns)}, and can be "
            "worse than those of each. Read the slices first."
        )
    yield from (f"Missing: {gap}." for gap in coverage.gaps(state.coverage))
    if state.ids and state.ids.repeated:
        yield (
            f"{state.ids.rows:,} rows have only about {state.ids.distinct:,} distinct ids, "
            "so some may have been counted more than once."
        )


def _rows(report: "Report") -> Iterator[str]:
    rows = report._counter(layout.ROWS)
    counted = [(report.unlabeled, "unlabeled, and left out of the metrics")]
    counted += [(report._counter(counter), what) for counter, what in _LEFT_OUT.items()]
    for counter, has, lacks in (
        (layout.UNSCORED, "prediction", "score"),
        (layout.UNDECIDED, "score", "prediction"),
    ):
        if report._counter(counter) < rows:
            counted.append((report._counter(counter), f"counted by {has} only, for lack of a {lacks}"))
    yield from (
        f"{count:,} {'row was' if count == 1 else 'rows were'} {what}." for count, what in counted if count
    )
    if not report._key and report._class is None:
        yield from (f"Skipped the unreadable file {name}: {why}" for name, why in report.bad_files.items())
        yield from _near_twins(report)


def _near_twins(report: "Report") -> Iterator[str]:
    """Case may tell two ids apart, so such slices are pointed out and not joined."""
    for name in report.settings.by:
        first: dict[str, str] = {}
        for (value,) in report._readings.state.sections[(name,)].groups:
            if isinstance(value, str):
                twin = first.setdefault(unicodedata.normalize("NFKC", value).strip().casefold(), value)
                if twin != value:
                    yield (
                        f"In {quoted(name)}, {listed(sorted([twin, value]))} differ only in case, spaces or "
                        "encoding, and are separate slices. Spell them alike to have them counted together."
                    )
                    break


def _not_probabilities(report: "Report") -> str:
    lowest, highest = report._readings.score_range
    withheld = (
        "log loss, Brier score and the metrics at 0.5"
        if report._readings.thresholds_withheld
        else "log loss and Brier score"
    )
    return (
        f"The scores run from {lowest:g} to {highest:g}, so they are no probabilities, "
        f"and {withheld} are withheld. "
        f"If they are logits, set {option('logits')}; "
        f"if not, choose {option('thresholds', 'threshold')} on their scale."
    )


def _binary(report: "Report") -> Iterator[str]:
    (labeled,) = report._labeled
    if not labeled.positives:
        yield "There are no positives, so recall, all three areas and all built on recall are undefined."
    if not labeled.negatives:
        yield "There are no negatives, so specificity, ROC-AUC and all built on specificity are undefined."
    places: dict[float | None, Counts] = {
        cut: report.at(cut) for cut in report.settings.cuts * report._has_scores
    }
    if report.decisions is not None:
        places[None] = report.decisions
    for side, rate in (("positive", "precision"), ("negative", "npv")):
        if empty := [
            cut for cut, counts in places.items() if math.isnan(getattr(counts, rate)) and counts.tp >= 0
        ]:
            names = ["the predictions" if cut is None else f"{cut:g}" for cut in empty[:5]] + ["..."] * (
                len(empty) > 5
            )
            yield f"At {', '.join(names)} no row is predicted {side}, so {rate} and MCC are undefined there."


def _classes(report: "Report") -> Iterator[str]:
    names, decided = report.settings.classes or (), report.macro.classes
    for lacking, what, undefined in (
        ([not counts.positives for counts in report._labeled], "have no rows", "recall and the areas"),
        ([not counts.negatives for counts in report._labeled], "have all rows", "specificity and ROC-AUC"),
        ([counts.tp + counts.fp == 0 for counts in decided], "are never predicted", "precision"),
    ):
        if absent := [name for name, lacks in zip(names, lacking, strict=True) if lacks]:
            yield (
                f"{len(absent):,} of {len(names):,} classes {what} ({listed(absent, 5)}). The averages of "
                f"{undefined} run over the classes for which they are defined."
            )
    if report.task == "multiclass" and not report._key and len(names) > layout.MOST_PAIRED_CLASSES:
        yield f"One-vs-one ROC-AUC is kept for up to {layout.MOST_PAIRED_CLASSES} classes."
