from typing import Any

import click

from .options import duplicates_option, output_options
from .output import Output


@click.command()
@click.argument("states", metavar="STATE...", nargs=-1, required=True)
@click.option("--every", metavar="LENGTH", help="Roll the windows up to longer ones.")
@duplicates_option
@output_options
def report(states: tuple[str, ...], every: str | None, duplicates: Any, output: Output) -> None:
    """Report on one saved state, or on several together."""
    from ..merging import merge

    total = merge(states, duplicates=duplicates, allow_missing=True).finalize()
    output.show(total.roll_up(every) if every else total)
