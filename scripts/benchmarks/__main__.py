import tempfile
from pathlib import Path

import click

from . import (
    arrays,
    decisions,
    distributed,
    exact,
    features,
    files,
    monitor,
    page,
    process,
    serving,
    sweep,
    widths,
)
from .datasets import Datasets

SUITES = {
    "parquet": files.parquet,
    "slices": files.slices,
    "text": files.text,
    "update": arrays.update,
    "classes": arrays.classes,
    "start": process.start,
    "memory": process.memory,
    "billion": process.billion,
    "exact": exact.exact,
    "spark": distributed.spark,
    "dask": distributed.dask,
    "merge": distributed.merge,
    "decisions": decisions.decisions,
    "intervals": decisions.intervals,
    "page": page.page,
    "sweep": sweep.sweep,
    "features": features.features,
    "monitor-text": monitor.text,
    "monitor-join": monitor.join,
    "monitor-pending": monitor.pending,
    "monitor-memory": monitor.memory,
    "widths": widths.widths,
    "visible": serving.visible,
}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--rows", default=100_000_000, show_default=True, help="Rows in the large data sets.")
@click.option("--keep", type=click.Path(file_okay=False), help="Keep the data sets here, and reuse them.")
def main(suites, rows, keep):
    """Run the named suites, or all of them. That needs 20 GB of disk and of memory to write the data."""
    with tempfile.TemporaryDirectory() as scratch:
        datasets = Datasets(Path(keep or scratch), rows)
        for name in suites or SUITES:
            print(f"\n{name}")
            for line in SUITES[name](datasets):
                print(f"  {line}", flush=True)


if __name__ == "__main__":  # Dask's workers import this module too.
    main(prog_name="scripts/benchmark")
