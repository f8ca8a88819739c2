from typing import Any

import click

from .output import duplicates_option, json_option, show


@click.command()
@click.argument("states", metavar="STATE...", nargs=-1, required=True)
@click.option("--save", metavar="STATE", required=True, help="Where to write the merged state.")
@duplicates_option
@json_option
def merge(states: tuple[str, ...], save: str, duplicates: Any, as_json: bool) -> None:
    """Merge saved states into one, and report on it."""
    from .. import accumulator
    from ..state.file import check_target
    from ..state.storage import Location

    check_target(Location.of(save))
    total = accumulator.merge(states, duplicates=duplicates)
    total.save(save)
    show(total.finalize(), as_json)
