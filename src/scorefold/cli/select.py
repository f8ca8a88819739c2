from typing import Any

import click

from .options import check_save, given, output_options, pairs, thresholds_option
from .output import Output


@click.command()
@click.argument("state")
@thresholds_option("Keep this threshold. Repeatable.")
@click.option(
    "--by", metavar="COL", multiple=True, help="Keep this slice column, or none for ''. Repeatable."
)
@click.option("--every", metavar="LENGTH", help="Roll the windows up to longer ones, or keep none for ''.")
@click.option(
    "--only",
    metavar="COL=VALUE",
    multiple=True,
    callback=pairs,
    help="Keep the rows of this slice. Repeatable.",
)
@click.option("--since", metavar="TIME", help="Keep the windows from this start on.")
@click.option("--until", metavar="TIME", help="Keep the windows before this start.")
@click.option("--save", metavar="STATE", help="Where to write the narrowed state.")
@output_options
def select(state: str, only: list[tuple[str, Any]], save: str | None, output: Output, **options: Any) -> None:
    """Narrow a state to some thresholds, slices or windows."""
    from ..accumulator import load

    if save:
        check_save(save)
    kept = {name: None if value in ("", ("",)) else value for name, value in given(options).items()}
    where = {name: [value for other, value in only if other == name] for name, _ in only}
    narrowed = load(state).select(where=where, **kept)
    if save:
        narrowed.save(save)
    output.show(narrowed.finalize())
