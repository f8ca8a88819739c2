"""The monitor on standard error: a view that is redrawn in place on a terminal, and otherwise log lines."""

import logging
import threading
from time import monotonic

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from ...errors import printable
from ...render import grid, words
from ...render.charts.shapes import Table
from . import tables
from .alerts import Standing
from .digest import views_of
from .pace import Pace, log_failure
from .scene import Scene

LINE_SECONDS = 10.0
_REDRAW = 0.5
_STYLES = {"good": "green", "bad": "bold red", "unsure": "yellow"}
_STANDINGS = {"provisional": "yellow", "withheld": "yellow", "waiting": "dim"}
_MOST_WINDOWS = 12


class Display(logging.Handler):
    """It also writes the library's log, so that no line tears the view."""

    def __init__(self, scene: Scene, mode: str) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        self._scene, self._console, self._logger = scene, Console(stderr=True), logging.getLogger("scorefold")
        self._live: Live | None = None
        if mode == "live" or (mode == "auto" and self._console.is_interactive):
            self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
            self._live.start()
        self._level, self._line = self._logger.level, ""
        self._logger.setLevel(min(self._logger.getEffectiveLevel(), logging.INFO))
        self._logger.addHandler(self)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="scorefold-display", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._console.print(Text(self.format(record)), soft_wrap=True)
        except (OSError, SystemExit):  # Counting goes on when nobody reads any more.
            self._closing.set()

    def close(self) -> None:
        if self in self._logger.handlers:
            self._closing.set()
            self._thread.join()
            if self._live:
                self._show()
                self._live.stop()
            self._logger.removeHandler(self)
            self._logger.setLevel(self._level)
        super().close()

    def _run(self) -> None:
        pace, shown, due = Pace(), None, monotonic() + LINE_SECONDS * (not self._live)
        while not self._closing.wait(_REDRAW):
            version = self._scene.version(), self._scene.monitor.last_status.lags, self._console.size
            if version != shown and pace.due and monotonic() >= due:
                shown, due = version, monotonic() + LINE_SECONDS * (not self._live)
                with pace.working():
                    self._show()

    def _show(self) -> None:
        try:
            if self._live:
                self._live.update(screen(self._scene, *self._console.size), refresh=True)
            elif (text := line(self._scene)) != self._line:
                self._line = text
                self._logger.info("%s", text)
        except Exception as error:
            log_failure(error)


def line(scene: Scene) -> str:
    parts, views = [tables.progress(scene.monitor.last_status)], views_of(scene.committed)
    lead = scene.digests.names[0]
    for name in [name for name in ("current", "final") if name in views]:
        digest = scene.digests.of(views[name])
        figures = {
            "PSI": digest.whole.drift.get("psi"),
            f"estimated {tables.title(lead)}": digest.estimates.get(lead),
            tables.title(lead): digest.whole.metrics.get(lead),
        }
        texts = [f"{title} {figure.text}" for title, figure in figures.items() if figure]
        texts = [f"{tables.percent(digest.coverage)} labeled", *texts]
        parts.append(f"{tables.VIEWS[name]}: {', '.join(texts)} ({digest.standing})")
    if firing := sum(bool(own.firing) for own in scene.alerts.standings):
        parts.append(f"Alerts firing: {firing}")
    return ". ".join(parts) + "."


def screen(scene: Scene, width: int, height: int) -> RenderableType:
    """Show as many of the latest windows as there is room for."""
    status, views = scene.committed, views_of(scene.committed)
    head = Text.assemble(
        (f"scorefold: {printable(scene.monitor.folder.name)}", "bold"),
        f", windows of {status.plan.windows}  ",
        (scene.url or "", "cyan"),
        "\n" + tables.progress(scene.monitor.last_status),
    )
    if median := status.label_delays().get(0.5):
        head.append(f", median delay {tables.lasting(median)}")
    if not views:
        return Group(Text(), head, Text("Waiting for the first prediction.", "dim"))
    digests = {name: scene.digests.of(view) for name, view in views.items()}
    below: list[RenderableType] = [Text(note, "yellow") for note in tables.notes(scene, [*digests.values()])]
    if any(digest.estimates for digest in digests.values()):
        below.append(Text("Estimate: ROC-AUC without labels, if scores mean what they used to.", "dim"))
    if standings := sorted(scene.alerts.standings, key=lambda own: not own.firing):
        below += [Text(), *map(_alert, standings)]
    watched = tables.watched(scene, digests.get("closed") or next(iter(digests.values())))
    below += [Text(), _grid(watched)] if watched.rows else []

    room = height - len(Console(width=width).render_lines(Group(head, *below))) - len(status.rolling) - 5
    history = scene.digests.history(status, min(max(room, 2), _MOST_WINDOWS))
    form = "%H:%M:%S" if status.plan.length < 60 else "%b %d %H:%M"
    named = [(digest.start.strftime(form), digest) for digest in history]
    if (final := digests.get("final")) and history and final.start < history[0].start:
        named[0] = final.start.strftime(form), final
    named += [(tables.VIEWS[name], digests[name]) for name in status.rolling if name in digests]
    windows = tables.windows(scene, named, width)
    return Group(Text(), head, Text(), _grid(windows), *below)


def _alert(standing: Standing) -> Text:
    places = ", ".join(words.place(message["slice"]) for message in standing.firing if message["slice"])
    state = f"{standing.state.capitalize():<7} ", _STYLES[tables.TONES.get(standing.state, "unsure")]
    return Text.assemble(
        state, printable(standing.alert), (f"  {places}", "red"), no_wrap=True, overflow="ellipsis"
    )


def _grid(table: Table) -> RenderableType:
    made = grid.table(table.columns, table.rows)
    for row, texts in zip(made.rows, table.rows, strict=True):
        row.style = _STANDINGS.get(texts[-1])
    return made
