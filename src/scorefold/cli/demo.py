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
@click.option(
    "--write", metavar="DIR", help="Only write the predictions, to a new folder, to try commands on."
)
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
    rows: int,
    write: str | None,
    live: bool,
    hours: int | None,
    speed: float | None,
    listen: str | None,
    output: Output,
) -> None:
    """Simulate a fraud model, evaluate each day apart, and merge the days."""
    if (write or any(output)) if live else (hours or speed or listen):
        raise click.UsageError(
            "--hours, --speed and --listen go with --live, and --write and a report's options without."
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
    if write:
        _simulate(Path(write), rows)
        click.echo(
            f"Wrote {rows:,} rows to {write}: label, score, old_score, country, time and id.", err=True
        )
        return
    from ..merging import merge
    from ..scanning.scan import scan

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _simulate(folder / "preds", rows)
        for day in _DAYS:
            part = f"preds/day={day}"
            click.echo(
                f"$ scorefold evaluate {part} --by country --threshold 0.1,0.5 --save states/{day}.state",
                err=True,
            )
            scan(folder / part, by="country", thresholds=[0.1, 0.5]).save(folder / "states" / f"{day}.state")
        click.echo("$ scorefold report states\n", err=True)
        output.show(merge(folder / "states").finalize())


def _simulate(folder: Path, total: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise click.UsageError(f"{folder} cannot be made: {error.strerror}. Name a new folder.") from None
    for number, day in enumerate(_DAYS):
        random, rows = np.random.default_rng(number), (total + number) // len(_DAYS)
        country, fraud = random.integers(len(_COUNTRIES), size=rows), random.random(rows) < 0.03
        signal = random.normal(np.array(list(_COUNTRIES.values()))[country] * fraud)
        signals = {"score": signal, "old_score": random.normal(0.9 * signal, 0.4)}
        scores = {name: (1 / (1 + np.exp(5.5 - 2 * own))).astype(np.float32) for name, own in signals.items()}
        others = {
            "country": pa.array(list(_COUNTRIES)).take(country),
            "time": np.datetime64(day, "s") + np.arange(rows) * 86_400 // rows,
            "id": np.arange(rows) * len(_DAYS) + number,
        }
        (part := folder / f"day={day}").mkdir()
        pq.write_table(pa.table({"label": fraud} | scores | others), part / "part-0.parquet")
