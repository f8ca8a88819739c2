"""The options that several commands share."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any, TypeVar

import click

from .output import Output

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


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


reading_options = together(
    click.option("--skip-bad-files", is_flag=True, help="Go on without unreadable files, and list them."),
    click.option("--threads", type=int, metavar="N", help="[all cores]"),
)


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one `output`, which is checked before the command does any work."""

    @click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
    @click.option("--html", metavar="FILE", help="Also write a page with plots, which works offline.")
    @click.option("--output", "table", metavar="FILE", help="Also write the tidy table, as .parquet or .csv.")
    @click.option(
        "--choose",
        metavar="AIM",
        multiple=True,
        help="Find a threshold for f1, precision>=0.9, recall>=0.8, fpr<=0.01, cost=1:20 or top=1%.",
    )
    @click.option(
        "--require",
        metavar="GATE",
        multiple=True,
        help="Exit with 1 unless, say, 'recall@0.5 >= 0.7' holds overall and in each slice. Repeatable.",
    )
    @click.option("--min-rows", default=0, metavar="N", help="Slices with fewer rows are listed, not judged.")
    @click.option("--min-positives", default=0, metavar="N", help="Likewise for positives.")
    @wraps(command)
    def with_output(**options: Any) -> None:
        output = Output(**{name: options.pop(name) for name in Output._fields})
        output.check()
        command(output=output, **options)

    return with_output


duplicates_option = click.option(
    "--duplicates",
    type=click.Choice(["refuse", "skip", "count"]),
    default="refuse",
    show_default=True,
    help="What to do with states that cover the same rows.",
)
counting_options = together(
    click.option(
        "--label",
        metavar="COL",
        multiple=True,
        default=["label"],
        help="True labels [label]. Repeat for multilabel.",
    ),
    click.option(
        "--score", metavar="COL", multiple=True, help="Scores [score]. Repeat for one column a class."
    ),
    click.option(
        "--prediction", "--predictions", metavar="COL", multiple=True, help="The model's own hard decisions."
    ),
    click.option("--weight", metavar="COL", help="Row weights."),
    click.option("--id", metavar="COL", help="Row ids, to tell if rows were counted more than once."),
    click.option("--mask", metavar="COL", help="Rows where this is false are ignored."),
    thresholds_option("Keep exact counts here [0.5]. Repeatable."),
    click.option("--positive", metavar="VALUE", help="The positive label, unless it is 1 or true."),
    click.option(
        "--negative",
        metavar="VALUE",
        multiple=True,
        help="A negative label, if there are several. Repeatable.",
    ),
    listed_option("--classes", metavar="A,B,...", help="The classes, in the order of the scores."),
    click.option("--multilabel", is_flag=True, help="A row may have several classes."),
    click.option("--logits", is_flag=True, help="The scores are logits."),
    listed_option("--top-k", type=int, metavar="K", help="Also show top-k accuracy. Repeatable."),
    click.option("--ignore-label", metavar="VALUE", help="Rows with this label are ignored."),
    click.option(
        "--negative-rate", type=float, metavar="SHARE", help="The share of negatives that sampling kept."
    ),
    click.option(
        "--by", metavar="COL", multiple=True, help="Slice by a column or partition key. Repeatable."
    ),
    click.option("--time", metavar="COL", help="Each row's time, for --every."),
    click.option("--every", metavar="LENGTH", help="Make windows, such as 15m, 1h, 1d, 1w or 1mo."),
    click.option("--timezone", metavar="ZONE", help="The windows' zone [UTC]."),
    click.option("--where", metavar="SQL", help="Count only rows for which this holds."),
    click.option("--strict", is_flag=True, help="Refuse rows that lack a label or score."),
    click.option("--max-bins", type=int, metavar="N", help="The most bins in one histogram [65536]."),
    click.option("--total-bins", type=int, metavar="N", help="The most bins in all of them [4194304]."),
)
"""Which columns are read, and the settings."""


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were set, as the library takes them."""
    from ..state.values import from_text

    options = options | {"classes": tuple(map(from_text, options.get("classes", ())))}
    return {name: value for name, value in options.items() if value not in (None, ())}
