from collections.abc import Callable
from typing import Any, TypeVar

import click

from .output import json_option, progress_bar, show

Command = TypeVar("Command", bound=Callable[..., Any])


class _Listed(click.Option):
    """An option that may be repeated, or given several values with commas between them."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        parts = (
            [part for text in value for part in text.split(",")] if isinstance(value, list | tuple) else value
        )
        return super().type_cast_value(ctx, parts)


def _listed(*names: str, **details: Any) -> Callable[[Command], Command]:
    return click.option(*names, cls=_Listed, multiple=True, **details)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--label",
    metavar="COL",
    multiple=True,
    default=["label"],
    help="True labels [label]. Repeat for multilabel.",
)
@click.option("--score", metavar="COL", multiple=True, help="Scores [score]. Repeat for one column a class.")
@click.option(
    "--prediction", "--predictions", metavar="COL", multiple=True, help="The model's own hard decisions."
)
@click.option("--weight", metavar="COL", help="Row weights.")
@click.option("--mask", metavar="COL", help="Rows where this is false are ignored.")
@_listed(
    "--threshold",
    "--thresholds",
    "thresholds",
    type=float,
    metavar="T",
    help="Keep exact counts here [0.5]. Repeatable.",
)
@click.option("--positive", metavar="VALUE", help="The positive label, unless it is 1 or true.")
@click.option(
    "--negative", metavar="VALUE", multiple=True, help="A negative label, if there are several. Repeatable."
)
@_listed("--classes", metavar="A,B,...", help="The classes, in the order of the scores.")
@click.option("--multilabel", is_flag=True, help="A row may have several classes.")
@click.option("--logits", is_flag=True, help="The scores are logits.")
@_listed("--top-k", type=int, metavar="K", help="Also show top-k accuracy. Repeatable.")
@click.option("--ignore-label", metavar="VALUE", help="Rows with this label are ignored.")
@click.option(
    "--negative-rate", type=float, metavar="SHARE", help="The share of negatives that sampling kept."
)
@click.option("--by", metavar="COL", multiple=True, help="Slice by a column or partition key. Repeatable.")
@click.option("--time", metavar="COL", help="Each row's time, for --every.")
@click.option("--every", metavar="LENGTH", help="Make windows, such as 15m, 1h, 1d, 1w or 1mo.")
@click.option("--timezone", metavar="ZONE", help="The windows' zone [UTC].")
@click.option("--where", metavar="SQL", help="Count only rows for which this holds.")
@click.option("--strict", is_flag=True, help="Refuse rows that lack a label or score.")
@click.option("--skip-bad-files", is_flag=True, help="Go on without unreadable files, and list them.")
@click.option("--max-bins", type=int, metavar="N", help="The most bins in one histogram [65536].")
@click.option("--total-bins", type=int, metavar="N", help="The most bins in all of them [4194304].")
@click.option("--threads", type=int, metavar="N", help="[all cores]")
@click.option("--save", metavar="STATE", help="Also write the state, to merge or report later.")
@json_option
def evaluate(paths: tuple[str, ...], save: str | None, as_json: bool, **options: Any) -> None:
    """Evaluate predictions in one pass.

    A PATH is a file, folder, glob or URL of Parquet, Arrow, CSV, TSV or JSON Lines, a Delta table,
    or - for standard input.
    """
    from ..scanning.scan import scan
    from ..state.file import check_target
    from ..state.storage import Location
    from ..state.values import from_text

    if save:
        check_target(Location.of(save))
    options["classes"] = tuple(map(from_text, options["classes"]))
    with progress_bar() as progress:
        accumulator = scan(
            list(paths), progress=progress, **{name: v for name, v in options.items() if v != ()}
        )
    if save:
        accumulator.save(save)
    show(accumulator.finalize(), as_json)
