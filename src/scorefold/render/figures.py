"""Charts as Matplotlib figures. Nothing here touches pyplot or its global state."""

import io
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import SettingsError, listed, needing, quoted
from .charts import KINDS, NEEDS, Cast, Subject, charts_of
from .charts.shapes import BINNING, CONFIDENCE, GREY, Axis, Matrix, Plot, Ranking, Series
from .words import name_of

with needing("plot", "A figure"):
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANEL = (5.6, 4.6)
_MOST_ROWS = 15
_RULE = "#e3e6eb"
_LINES: dict[str, dict[str, Any]] = {
    "line": {},
    "dots": {"marker": "o", "markersize": 4.5, "linewidth": 1},
    "dashes": {"linestyle": "--", "linewidth": 1},
    "dotted": {"linestyle": ":", "linewidth": 1.3},
}


class NotebookFigure(Figure):
    """A notebook shows an ordinary Figure only once pyplot has been used. This one shows itself."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def figure(subject: Subject, kind: str | None = None) -> Figure:
    """Draw one kind of chart of a report or comparison, or without a kind all that apply."""
    if kind is not None and kind not in KINDS:
        raise SettingsError(f"There is no plot named {quoted(kind)}. Choose from {listed(KINDS)}.")
    cast = Cast(subject)
    found = charts_of(cast, KINDS if kind is None else [kind])
    if kind is None and len(found["scores"]) > 3:
        del found["scores"]  # A panel for each of many classes would crowd out the overview.
    charts = [chart for some in found.values() for chart in some]
    if not charts:
        need = NEEDS[kind or "confusion"]
        raise SettingsError(f"There is nothing to draw for {quoted(kind or 'any plot')}: that needs {need}.")
    columns = 2 if len(charts) == 4 else min(len(charts), 3)
    rows = -(-len(charts) // columns)
    drawn = NotebookFigure((_PANEL[0] * columns, _PANEL[1] * rows), layout="constrained")
    if kind not in ("confusion", "slices", "time") and cast.notes:
        drawn.supxlabel(" ".join(cast.notes), fontsize=9)
    for number, chart in enumerate(charts, 1):
        panel = drawn.add_subplot(rows, columns, number)
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0, labelsize=9)
        panel.set_axisbelow(True)
        title = chart.table.title if isinstance(chart, Ranking) else chart.title
        if isinstance(chart, Plot):
            _plot(panel, chart)
        elif isinstance(chart, Matrix):
            _matrix(panel, chart)
        else:
            _ranking(panel, chart)
            if len(chart.table.rows) > _MOST_ROWS:
                title += f" (first {_MOST_ROWS})"
        panel.set_title(textwrap.fill(title, 48), loc="left", fontsize=11, weight="bold", parse_math=False)
    return drawn


def _axis(panel: "Axes", side: str, axis: Axis) -> None:
    drawn = getattr(panel, f"{side}axis")
    # Without mathematics, so that a user's "$5 to $10" stays as it is.
    drawn.set_ticks([at for at, _ in axis.ticks], [text for _, text in axis.ticks], parse_math=False)
    drawn.set_label_text(axis.title, parse_math=False)
    margin = (axis.high - axis.low) / 80
    panel.set(**{f"{side}lim": (axis.low - margin, axis.high + margin)})


def _legend(panel: "Axes", series: list[Series], handles: list[Any]) -> None:
    # Handles and names go in explicitly, and the names later: Matplotlib hides those with a leading "_".
    entries = [(one.name, handle) for one, handle in zip(series, handles, strict=True) if one.name]
    if doubted := [one for one in series if one.confidence]:
        band = {"linewidth": 8, "alpha": 0.2} if doubted[0].style != "dots" else {"linewidth": 1}
        entries.append((CONFIDENCE, Line2D([], [], color=GREY, **band)))
    if any(one.binning for one in series):
        entries.append((BINNING, Line2D([], [], color=GREY, marker="s", linestyle="", alpha=0.4)))
    # Below the axes it hides no data, wherever that lies.
    legend = panel.legend(
        [handle for _, handle in entries],
        ["name"] * len(entries),
        loc="upper center",
        bbox_to_anchor=(0.5, -0.15),
        ncols=3 if max(len(name) for name, _ in entries) < 18 else 2,
        fontsize=8,
        frameon=False,
        columnspacing=1,
    )
    for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=textwrap.fill(name, 36), parse_math=False)


def _doubts(lines: Any, at: Any, series: Series, rows: slice = slice(None)) -> None:
    """Draw whiskers and boxes with `vlines` or `hlines`."""
    for ends, style in (
        (series.confidence, {"linewidth": 1}),
        (series.binning, {"linewidth": 7, "alpha": 0.35}),
    ):
        if ends and (series.style == "dots" or ends is series.binning):
            lines(at, ends[0][rows], ends[1][rows], color=series.color, **style)


def _plot(panel: "Axes", plot: Plot) -> None:
    handles: list[Any] = []
    for series in plot.series:
        x, y = np.asarray(series.x, float), np.asarray(series.y, float)
        if series.style == "bars":
            edges = np.linspace(plot.x.low, plot.x.high, len(x) + 1)
            handles.append(panel.stairs(y, edges, fill=True, color=series.color, alpha=0.3))
            panel.stairs(y, edges, color=series.color)
            continue
        # A window between two gaps shows only by its marker.
        gaps: dict[str, Any] = {"marker": ".", "markersize": 2} if plot.kind == "time" else {}
        handles += panel.plot(x, y, color=series.color, **gaps | _LINES[series.style])
        _doubts(panel.vlines, x, series)
        if series.confidence and series.style != "dots":
            panel.fill_between(x, *series.confidence, color=series.color, alpha=0.16, linewidth=0)
    _axis(panel, "x", plot.x)
    _axis(panel, "y", plot.y)
    if sum(len(text) for _, text in plot.x.ticks) > 48:
        panel.tick_params("x", labelsize=7)
    panel.grid(color=_RULE)
    _legend(panel, list(plot.series), handles)


def _matrix(panel: "Axes", matrix: Matrix) -> None:
    panel.imshow(matrix.shades, cmap="Blues", vmin=-0.05, vmax=1.1, aspect="auto")
    longest = max(len(text) for row in matrix.cells for text in row)
    size = min(12, 400 / (len(matrix.columns) * (longest + 1)), 170 / len(matrix.rows))
    for (row, column), shade in np.ndenumerate(matrix.shades):
        ink = "white" if shade > 0.6 else "black"
        panel.text(column, row, matrix.cells[row][column], ha="center", va="center", color=ink, size=size)
    crowded = len(matrix.columns) * max(map(len, matrix.columns)) > 44
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    panel.set_xticks(range(len(matrix.columns)), matrix.columns, parse_math=False, **slant)
    panel.set_yticks(range(len(matrix.rows)), matrix.rows, parse_math=False)
    panel.set(xlabel=matrix.column_title, ylabel=matrix.row_title)


def _ranking(panel: "Axes", ranking: Ranking) -> None:
    shown, handles = slice(_MOST_ROWS), []
    names = [name_of(row[0]) for row in ranking.table.rows[shown]]
    for number, (series, overall) in enumerate(zip(ranking.series, ranking.overall, strict=True)):
        at = np.arange(len(names)) + 0.7 * ((number + 0.5) / len(ranking.series) - 0.5)
        handles += panel.plot(series.y[shown], at, "o", color=series.color, markersize=4.5)
        _doubts(panel.hlines, at, series, shown)
        panel.axvline(overall, color=series.color, alpha=0.6, **_LINES["dashes"])
    _axis(panel, "x", ranking.axis)
    panel.set_yticks(range(len(names)), names, parse_math=False)
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.grid(axis="x", color=_RULE)
    guide = Line2D([], [], color=GREY, **_LINES["dashes"])
    _legend(panel, [*ranking.series, Series("All rows", "dashes", (), ())], [*handles, guide])
