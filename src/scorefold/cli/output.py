"""The options and the output that the commands share."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ..metrics.report import Report

Command = TypeVar("Command", bound=Callable[..., Any])


class _Listed(click.Option):
    """An option that may be repeated, or given several values with commas between them."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        parts = (
            [part for text in value for part in text.split(",")] if isinstance(value, list | tuple) else value
        )
        return super().type_cast_value(ctx, parts)


def listed_option(*names: str, **details: Any) -> Callable[[Command], Command]:
    return click.option(*names, cls=_Listed, multiple=True, **details)


def thresholds_option(help: str) -> Callable[[Command], Command]:
    return listed_option("--threshold", "--thresholds", "thresholds", type=float, metavar="T", help=help)


def check_save(path: str) -> None:
    from ..state.file import check_target
    from ..state.storage import Location

    check_target(Location.of(path))


def pairs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, Any]]:
    """Read NAME=VALUE."""
    for text in texts:
        if "=" not in text[1:]:
            raise click.BadParameter(f"{text!r} is not of the form {option.metavar}.")
    if not texts:
        return []
    from ..state.values import from_text

    return [(name, from_text(value)) for name, _, value in (text.partition("=") for text in texts)]


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
duplicates_option = click.option(
    "--duplicates",
    type=click.Choice(["refuse", "skip", "count"]),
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
