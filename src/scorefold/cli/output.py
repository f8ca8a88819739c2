"""The options and the output that the commands share."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..metrics.report import Report

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
duplicates_option = click.option(
    "--duplicates",
    type=click.Choice(["refuse", "count"]),
    default="refuse",
    show_default=True,
    help="What to do with states that cover the same rows.",
)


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
