import os
from typing import Any

import click

from .options import check_save, duplicates_option, output_options
from .output import Output


@click.command()
@click.argument("states", metavar="STATE...", nargs=-1, required=True)
@click.option("--every", metavar="LENGTH", help="Roll the windows up to longer ones.")
@click.option("--since", metavar="TIME", help="Keep the windows from this start on.")
@click.option("--until", metavar="TIME", help="Keep the windows before this start.")
@click.option("--save", metavar="STATE", help="Also write what is reported on as one state.")
@duplicates_option
@output_options
def report(
    states: tuple[str, ...],
    every: str | None,
    since: Any,
    until: Any,
    save: Any,
    duplicates: Any,
    output: Output,
) -> None:
    """Report on saved states and on the folders of monitors, which may be running, all together."""
    if save:
        check_save(save)
    if since or until or any(map(os.path.isdir, states)):
        from ..monitor.reading import gathered

        total = gathered(states, since, until, duplicates, every)
    else:  # The monitor's modules would slow the start.
        from ..merging import merge

        total = merge(states, duplicates=duplicates, allow_missing=True)
        total = total.select(every=every) if every else total
    if save:
        total.save(save)
    output.show(total.finalize())
