"""Charts as plain descriptions. Everything is worked out and worded here, so drawing decides nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ...counting.bins import Array

Numbers: TypeAlias = Sequence[float] | Array

# These stay apart for colour-blind readers as far as ten can, and show on light and dark grounds.
COLORS = (
    *("#2f6fdd", "#e8710a", "#12a182", "#c44fa0", "#a68a00"),
    *("#38b0de", "#d6403a", "#8462d9", "#9c6b4e", "#6f8794"),
)
GREY = "#8b93a1"
METRIC_COLORS = {"precision": COLORS[7], "recall": COLORS[2], "f1": COLORS[1], "prevalence": COLORS[6]}
METRIC_COLORS |= {"mean_score": COLORS[5], "rows": COLORS[9], "unlabeled": COLORS[4]}
CONFIDENCE = "95% confidence interval"
BINNING = "Binning bounds"


def color(number: int) -> str:
    return COLORS[number % len(COLORS)]


@dataclass(frozen=True)
class Axis:
    """Positions run evenly from `low` to `high`. On a log scale, only the ticks' texts say so."""

    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Series:
    """Points, of which one with a NaN is a gap.

    "bars" have their middles at x. "dashes" and "dotted" are lines for reference.
    """

    name: str
    style: Literal["line", "bars", "dots", "dashes", "dotted"]
    x: Numbers
    y: Numbers
    color: str = GREY
    tips: Sequence[str] = ()
    """What hovering over each point shows, if anything."""
    confidence: tuple[Numbers, Numbers] | None = None
    """The sampling uncertainty of each y: thin whiskers on dots, and a band around a line."""
    binning: tuple[Numbers, Numbers] | None = None
    """The binning bounds of each y, drawn as boxes."""


@dataclass(frozen=True)
class Plot:
    kind: str
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    owner: str | None = None
    """The one model or class that it shows, if there are others."""


@dataclass(frozen=True)
class Matrix:
    """A heat map. `cells` and `shades` (0 to 1) go by row, and then by column."""

    title: str
    caption: str
    row_title: str
    column_title: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[str]]
    shades: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Table:
    """Texts, of which each row's first names it. The columns in `prose` hold words, not numbers."""

    title: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: Sequence[int] = ()
    tones: Sequence[Literal["good", "bad", "unsure"]] = ()
    """If given, the colour of each row's first cell."""


@dataclass(frozen=True)
class Ranking:
    """A table with the worst row first. Each series has a y on `axis` for every row."""

    table: Table
    axis: Axis
    series: Sequence[Series]
    overall: Sequence[float]
    """For each series, its value on all rows together."""


Chart: TypeAlias = Plot | Matrix | Ranking
