from typing import Any

import click

from .options import check_save, counting_options, given, output_options, pairs, reading_options
from .output import Output, progress_bar


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@counting_options
@reading_options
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
@click.option("--save", metavar="STATE", help="Also write the state, to merge or report later.")
@output_options
def evaluate(paths: tuple[str, ...], save: str | None, output: Output, **options: Any) -> None:
    """Evaluate predictions in one pass.

    A PATH is a file, folder, glob or URL of Parquet, Arrow, CSV, TSV or JSON Lines, a Delta table,
    or - for standard input.
    """
    from ..scanning.scan import run

    if save:
        check_save(save)
    options["tags"] = dict(options["tags"])
    with progress_bar() as progress:
        _, report = run(list(paths), given(options) | {"progress": progress}, save)
    output.show(report)
