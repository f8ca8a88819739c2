"""The options of `monitor` that go to its outputs, under the names that `Outputs` takes."""

import click

from .options import together

listen_option = click.option(
    "--listen",
    metavar="[HOST:]PORT",
    help="Serve the dashboard, /metrics and /healthz, on 127.0.0.1 unless told. Port 0 takes a free one.",
)
outputs_options = together(
    click.option(
        "--reference", metavar="STATE", help="A state or monitor's folder to measure drift and estimate by."
    ),
    click.option(
        "--alert",
        "alerts",
        metavar="GATE",
        multiple=True,
        help="Tell when, say, 'roc_auc >= 0.9', 'psi < 0.25' or 'silence < 10m' is broken. Repeatable.",
    ),
    click.option("--min-rows", type=int, metavar="N", help="Alerts skip smaller windows and slices [100]."),
    click.option("--min-positives", type=int, metavar="N", help="Likewise for positives [0]."),
    click.option(
        "--webhook", metavar="URL", envvar="SCOREFOLD_WEBHOOK", show_envvar=True, help="Post alerts here."
    ),
    listen_option,
    click.option("--exported-slices", type=int, metavar="N", help="The most of a column in /metrics [20]."),
    click.option("--stall-seconds", type=float, metavar="N", help="/healthz fails when stuck so long [60]."),
    click.option(
        "--display",
        type=click.Choice(["auto", "live", "log", "off"]),
        help="A live view, or log lines [auto: by whether standard error is a terminal].",
    ),
)
