import signal
from typing import Any

import click
from click.core import ParameterSource

from .monitor_outputs import outputs_options
from .options import counting_options, given


def _settings(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in text[1:] for text in texts):
        raise click.BadParameter("Give NAME=VALUE.")  # Without the text, which may be a secret.
    return {name: value for name, _, value in (text.partition("=") for text in texts)}


@click.command()
@click.argument("source", required=False)
@click.option("--state", metavar="DIR", help="The folder that keeps the counts. A restart goes on from it.")
@click.option("--config", metavar="FILE", help="Options in TOML. Flags override them.")
@counting_options
@click.option("--labels", metavar="SOURCE", help="Where late labels come from. They are joined by --id.")
@click.option("--label-wait", metavar="LENGTH", help="How far apart a prediction and its label may be [30d].")
@click.option("--label-time", metavar="COL", help="When a label became known [the --time column, if any].")
@click.option(
    "--default-label", metavar="VALUE", help="The label of a prediction whose wait ends without one."
)
@click.option("--watch", metavar="COL", multiple=True, help="Keep quantiles of a numeric column. Repeatable.")
@click.option("--roll-up-after", metavar="LENGTH", help="Merge older windows into days [30d].")
@click.option("--retention", metavar="LENGTH", help="Drop older windows [400d].")
@click.option("--max-slices", type=int, metavar="N", help='Further slices are counted as "(other)" [1000].')
@click.option(
    "--kafka", metavar="NAME=VALUE", multiple=True, callback=_settings, help="A client setting. Repeatable."
)
@click.option("--checkpoint-seconds", type=float, metavar="N", help="About how often it commits [0.5].")
@click.option("--once", is_flag=True, help="Stop at the end of the present input.")
@outputs_options
@click.pass_context
def monitor(context: click.Context, /, once: bool, config: str | None, **options: Any) -> None:
    """Follow a live model, in windows of --every [1h] with --max-bins [4096] and --total-bins [262144] each.

    SOURCE is a JSON Lines or CSV log, a folder where Parquet files land, kafka://BROKERS/TOPIC, or - for
    standard input. Without --time, an event is of the moment when it is read.
    """
    from ..monitor.config import with_config
    from ..monitor.monitor import Monitor

    typed = {name for name in options if context.get_parameter_source(name) is not ParameterSource.DEFAULT}
    chosen = with_config(config, given({name: options[name] for name in typed}))
    with Monitor(**{"display": "auto"} | chosen) as running:

        def stop(number: int, _: Any) -> None:
            signal.signal(number, signal.SIG_DFL)  # A second one ends the process, which is safe too.
            running.stop()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        counters = running.run(once=once).counters
    told = {"predictions": counters.predictions, "rejected": sum(counters.rejected.values())}
    told |= {
        name: getattr(counters, name) for name in ("joined", "pending", "expired", "unmatched", "orphans")
    }
    told |= {"without a score": counters.unscored}
    told |= {"past the retention": counters.aged_out, "offsets lost": counters.offsets_lost}
    parts = "".join(f", {count:,} {name}" for name, count in told.items() if count)
    click.echo(
        f"Stopped after {counters.events:,} events{parts}. See: scorefold report {running.folder}", err=True
    )
