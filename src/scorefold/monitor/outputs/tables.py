"""The monitor in words and tables, which the terminal and the dashboard both show."""

import math
from collections.abc import Sequence
from typing import Literal

from ...errors import printable
from ...render import words
from ...render.charts.axes import short
from ...render.charts.shapes import Table
from ..status import Status
from .alerts import Standing
from .digest import QUANTILES, Digest
from .estimate import FEWEST
from .figure import Figure
from .scene import Scene

VIEWS = {
    "current": "This window",
    "closed": "Last ended",
    "final": "Last final",
    "1h": "Last hour",
    "1d": "Last day",
}
ASSUMPTION = "Estimates use no labels. They hold only while a score means what it did in the reference."
TONES: dict[str, Literal["good", "bad", "unsure"]] = {"firing": "bad", "holds": "good"}
_TROUBLES = {
    "expired": "expired without a label",
    "unmatched": "labels wait for a prediction",
    "orphans": "orphan labels",
    "other": 'in the slice "(other)"',
    "future": "dated in the future",
    "offsets_lost": "offsets lost",
    "gaps": "gaps in a source",
}


def title(name: str) -> str:
    metric, _, threshold = name.partition("@")
    return words.TITLES.get(metric, metric) + f" at {threshold}" * bool(threshold)


def percent(share: float) -> str:
    """Round down, so that only all is 100%."""
    return "-" if math.isnan(share) else f"{math.floor(share * 100 + 1e-9)}%"


def lasting(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 1.5 * size:
            return f"{short(seconds / size, 2)} {unit}"
    return f"{seconds:.0f} s"


def progress(status: Status) -> str:
    """Say what has been counted, what was not, and what is left to read."""
    counters = status.counters
    parts = [f"{counters.predictions:,} predictions"]
    parts += [f"{counters.pending:,} wait for a label"] * bool(status.plan.label_wait)
    parts += [f"{sum(counters.rejected.values()):,} rejected"]
    parts += [f"{counters.unscored:,} without a score"] * bool(counters.unscored)
    parts += [f"{count:,} {text}" for name, text in _TROUBLES.items() if (count := getattr(counters, name))]
    parts += [f"{lag.role} {lag.behind:,} {lag.unit} behind" for lag in status.lags if lag.behind]
    return ", ".join(parts)


def notes(scene: Scene, digests: Sequence[Digest]) -> list[str]:
    reference, baselines = scene.digests.reference, scene.digests.baselines
    found = [scene.trouble, *dict.fromkeys(digest.withheld for digest in digests)]
    if reference and not reference.calibration(()):
        found.append(f"Estimates need binary labels, and a reference with {FEWEST} final rows of each.")
    for column in scene.digests.plan.watch:
        if column not in baselines.known:
            found.append(f"The first windows are still being gathered as the reference for {column}.")
    return [printable(note) for note in found if note]


def alerts(standings: Sequence[Standing], most: int) -> Table:
    """List what fires first, with `most` slices of each alert."""
    rows, tones = [], []
    for own in sorted(standings, key=lambda own: not own.firing):
        details = [message["detail"] for message in own.firing[:most]] or [""]
        details[-1] += f", and {len(own.firing) - most:,} more" * (len(own.firing) > most)
        rows += [[own.state.capitalize(), printable(own.alert), detail] for detail in details]
        tones += [TONES.get(own.state, "unsure")] * len(details)
    return Table("Alerts", "", ["State", "Requirement", "What broke it"], rows, [1, 2], tones)


def windows(scene: Scene, named: Sequence[tuple[str, Digest]], width: float = math.inf) -> Table:
    """Give each view a row, with the columns that fit into so many characters."""
    digests, lead = [digest for _, digest in named], scene.digests.names[0]
    leading = [digest.whole.metrics.get(lead, Figure()) for digest in digests]
    columns = {
        "": [name for name, _ in named],
        "Rows": [f"{digest.predictions:,}" for digest in digests],
        "Labeled": [percent(digest.coverage) for digest in digests],
    }
    if any(digest.whole.drift for digest in digests):
        columns["PSI"] = [digest.whole.drift.get("psi", Figure()).text for digest in digests]
    if any(digest.estimates for digest in digests):
        columns["Estimate"] = [digest.estimates.get(lead, Figure()).text for digest in digests]
    columns[title(lead)] = [figure.text for figure in leading]
    if width >= 64 + 12 * (len(columns) - 4):
        columns["95% CI"] = [words.interval(figure.interval) for figure in leading]
    for name in rates(scene) * (width >= 130):
        columns[title(name)] = [digest.whole.metrics.get(name, Figure()).text for digest in digests]
    columns["State"] = [digest.standing for digest in digests]
    return Table("", "", list(columns), list(zip(*columns.values(), strict=True)), [len(columns) - 1])


def watched(scene: Scene, digest: Digest) -> Table:
    rows = []
    for name, column in digest.columns.items():
        _, until = scene.digests.baselines.known.get(name, (None, None))
        quantiles = [short(column.quantiles[share], 3) if column.rows else "-" for share in QUANTILES]
        drift = [column.drift.get(measure, Figure()).text for measure in ("psi", "drift_ks")]
        against = "-" if until is None else "first windows" if until else "reference"
        rows.append([words.name_of(name), *quantiles, *drift, against])
    return Table("", "", ["Column", *map(percent, QUANTILES), "PSI", "KS", "Against"], rows)


def rates(scene: Scene) -> list[str]:
    """Name the precision and the recall of the model's decisions."""
    names = scene.digests.names
    return [next(name for name in names if name.startswith(rate)) for rate in ("precision", "recall")]
