from typing import Any

import click

from .options import check_save, duplicates_option, listed_option, output_options
from .output import Output


@click.command()
@click.argument("states", metavar="STATE...", nargs=-1, required=True)
@click.option("--save", metavar="STATE", required=True, help="Where to write the merged state.")
@listed_option("--expect", metavar="PART,...", help="Parts that must be among the states. Repeatable.")
@click.option("--allow-missing", is_flag=True, help="Merge even if shards or expected parts are missing.")
@duplicates_option
@output_options
def merge(states: tuple[str, ...], save: str, output: Output, **options: Any) -> None:
    """Merge saved states into one, and report on it."""
    from .. import merging

    check_save(save)
    total = merging.merge(states, **options)
    total.save(save)
    output.show(total.finalize())
