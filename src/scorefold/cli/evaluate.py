from typing import Any

import click

from .output import check_save, json_option, listed_option, pairs, progress_bar, show, thresholds_option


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
@click.option("--id", metavar="COL", help="Row ids, to tell if rows were counted more than once.")
@click.option("--mask", metavar="COL", help="Rows where this is false are ignored.")
@thresholds_option("Keep exact counts here [0.5]. Repeatable.")
@click.option("--positive", metavar="VALUE", help="The positive label, unless it is 1 or true.")
@click.option(
    "--negative", metavar="VALUE", multiple=True, help="A negative label, if there are several. Repeatable."
)
@listed_option("--classes", metavar="A,B,...", help="The classes, in the order of the scores.")
@click.option("--multilabel", is_flag=True, help="A row may have several classes.")
@click.option("--logits", is_flag=True, help="The scores are logits.")
@listed_option("--top-k", type=int, metavar="K", help="Also show top-k accuracy. Repeatable.")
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
@click.option("--exact", is_flag=True, help="Read the input again for exact areas.")
@click.option(
    "--max-error", type=float, metavar="E", help="Read it again if bounds are further apart than this."
)
@click.option("--memory-limit", metavar="SIZE", help="For that second pass, which spills to TMPDIR [1GB].")
@click.option("--part", metavar="NAME", help="Name these rows, so that a merge knows a job that ran twice.")
@click.option(
    "--tag",
    "--tags",
    "tags",
    metavar="NAME=VALUE",
    multiple=True,
    callback=pairs,
    help="Label the state. Repeatable.",
)
@click.option("--shard", metavar="3/16", help="Count only this share of the files, numbered from 1.")
@click.option("--resume", metavar="STATE", help="Keep a checkpoint here, and read only what it lacks.")
@click.option("--allow-removed", is_flag=True, help="With --resume, keep the counts of dropped partitions.")
@click.option(
    "--checkpoint-seconds", type=click.FloatRange(0), metavar="N", help="About how often it is saved [10]."
)
@click.option("--engine", metavar="NAME", help="Spread the files over dask, ray or spark.")
@click.option("--address", metavar="URL", help="The engine's cluster [one on this machine].")
@click.option("--threads", type=int, metavar="N", help="[all cores]")
@click.option("--save", metavar="STATE", help="Also write the state, to merge or report later.")
@json_option
def evaluate(paths: tuple[str, ...], save: str | None, as_json: bool, **options: Any) -> None:
    """Evaluate predictions in one pass.

    A PATH is a file, folder, glob or URL of Parquet, Arrow, CSV, TSV or JSON Lines, a Delta table,
    or - for standard input.
    """
    from ..scanning.scan import run
    from ..state.values import from_text

    if save:
        check_save(save)
    options["classes"] = tuple(map(from_text, options["classes"]))
    options["tags"] = dict(options["tags"])
    with progress_bar() as progress:
        given = {name: value for name, value in options.items() if value not in (None, ())}
        _, report = run(list(paths), given | {"progress": progress}, save)
    show(report, as_json)
