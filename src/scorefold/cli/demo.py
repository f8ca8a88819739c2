import signal
import tempfile
from pathlib import Path
from threading import Event

import click

from .monitor_outputs import listen_option
from .options import output_options
from .output import Output

_COUNTRIES = {"de": 2.2, "fr": 2.0, "us": 2.1, "br": 1.2}
"""How far the simulated model separates fraud from the rest in each."""
_DAYS = ("2026-03-14", "2026-03-15", "2026-03-16", "2026-03-17")


@click.command()
@click.option("--rows", type=click.IntRange(len(_DAYS), 10**8), default=2_000_000, show_default=True)
@click.option("--live", is_flag=True, help="Monitor a model that degrades, with late labels, instead.")
@click.option(
    "--hours", type=click.IntRange(1, 10**5), metavar="N", help="With --live: simulated hours [720]."
)
@click.option(
    "--speed", type=click.FloatRange(1e-3, 1e6), metavar="N", help="With --live: hours in a second [0.5]."
)
@listen_option
@output_options
def demo(
    rows: int, live: bool, hours: int | None, speed: float | None, listen: str | None, output: Output
) -> None:
    """Simulate a fraud model, evaluate each day apart, and merge the days."""
    if any(output) if live else (hours or speed or listen):
        raise click.UsageError(
            "--hours, --speed and --listen go with --live, and a report's options without."
        )
    if live:
        from ..monitor import simulation

        click.echo(simulation.STORY, err=True)
        stop = Event()
        for sent in (signal.SIGINT, signal.SIGTERM):
            signal.signal(sent, lambda *_: stop.set())
        with tempfile.TemporaryDirectory() as name:
            simulation.run(Path(name), hours or 720, speed or 0.5, listen or 0, stop)
        return
    from ..merging import merge
    from ..scanning.scan import scan

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, day in enumerate(_DAYS):
            part = f"preds/day={day}"
            _simulate(folder / part, (rows + number) // len(_DAYS), number)
            click.echo(
                f"$ scorefold evaluate {part} --by country --threshold 0.1,0.5 --save states/{day}.state",
                err=True,
            )
            scan(folder / part, by="country", thresholds=[0.1, 0.5]).save(folder / "states" / f"{day}.state")
        click.echo("$ scorefold report states\n", err=True)
        output.show(merge(folder / "states").finalize())


def _simulate(folder: Path, rows: int, seed: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random = np.random.default_rng(seed)
    country, fraud = random.integers(len(_COUNTRIES), size=rows), random.random(rows) < 0.03
    signal = random.normal(np.array(list(_COUNTRIES.values()))[country] * fraud)
    scores = (1 / (1 + np.exp(5.5 - 2 * signal))).astype(np.float32)
    folder.mkdir(parents=True)
    table = pa.table({"label": fraud, "score": scores, "country": pa.array(list(_COUNTRIES)).take(country)})
    pq.write_table(table, folder / "part-0.parquet")
