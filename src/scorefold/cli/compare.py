from typing import Any

import click

from .options import counting_options, given, output_options, reading_options
from .output import Output, progress_bar


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@counting_options
@reading_options
@output_options
def compare(paths: tuple[str, ...], output: Output, **options: Any) -> None:
    """Compare models: a --score column for each, on the same rows, or else a saved state for each."""
    from .. import comparing

    # Saved states take no such options, so the defaults must not look as if they were given.
    options = {name: value for name, value in given(options).items() if value is not False}
    if options["label"] == ("label",):
        del options["label"]
    with progress_bar() as progress:
        comparison = comparing.compare(list(paths), progress=progress, **options)
    output.show(comparison)
