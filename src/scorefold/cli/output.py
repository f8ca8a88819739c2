"""How the commands show their results."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..metrics.report import Report


def show(report: "Report", as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(report.to_dict(), allow_nan=False))
        return
    from rich.console import Console

    from ..render.terminal import as_text, rendered

    if sys.stdout.isatty():
        Console().print(rendered(report))
    else:
        click.echo(as_text(report))


@contextmanager
def progress_bar() -> Iterator[Any]:
    """Yield a scan's `progress`, or None where standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        "{task.description}",
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda rows, done: bar.update(
            task, description=f"{rows:,} rows", completed=done, total=done and 1
        )
