"""How the commands show their results."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from ..metrics.comparison import Comparison
    from ..metrics.report import Report

_FAILED = 1


class Output(NamedTuple):
    as_json: bool
    html: str | None
    table: str | None
    choose: tuple[str, ...]
    require: tuple[str, ...]
    min_rows: int
    min_positives: int

    def check(self) -> None:
        from ..metrics import choice, gates
        from ..render import files

        for aim in self.choose:
            choice.parse(aim)
        for text in self.require:
            gates.Condition.parse(text).metric()
        for path, suffixes in ((self.html, files.PAGES), (self.table, files.TABLES)):
            if path is not None:
                files.check(path, suffixes)

    def show(self, subject: "Report | Comparison") -> None:
        """Print and write all that was asked for. A failed requirement then ends the program."""
        from ..metrics.export import strict
        from ..render import files

        verdicts = subject.check(*self.require, min_rows=self.min_rows, min_positives=self.min_positives)
        choices = subject._choices(self.choose)
        if self.as_json:
            data = subject.to_dict()
            if self.choose:
                data["choices"] = [
                    {"aim": aim, "place": place, "choice": strict(found)} for aim, place, found in choices
                ]
            if self.require:
                data |= {"passed": bool(verdicts), "requirements": strict(verdicts)}
            click.echo(json.dumps(data, allow_nan=False))
        else:
            from rich.console import Console

            from ..render.terminal import as_text, rendered

            if sys.stdout.isatty():
                Console().print(rendered(subject, choices, list(verdicts)))
            else:
                click.echo(as_text(subject, choices, list(verdicts)))
        if self.html:
            files.write_page(subject.to_html(verdicts), self.html)
        if self.table:
            files.write_table(subject.to_frame(), self.table)
        if not verdicts:
            click.echo(
                f"Failed: {'; '.join(dict.fromkeys(own.requirement for own in verdicts.failed))}", err=True
            )
            sys.exit(_FAILED)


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
