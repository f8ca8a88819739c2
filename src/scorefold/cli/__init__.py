"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import sys
from typing import Any

import click

from ..errors import ScorefoldError
from .compare import compare
from .demo import demo
from .evaluate import evaluate
from .merge import merge
from .monitor import monitor
from .report import report
from .select import select

_BAD_INPUT, _INTERRUPTED = 2, 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ScorefoldError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(_BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(_INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[evaluate, merge, report, select, compare, monitor, demo],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="scorefold")
def commands() -> None:
    """Classification metrics over more predictions than fit in memory."""


class _Unused:
    """Arrow and Numba load these wherever they are installed, which takes longer than a small job."""

    def __init__(self) -> None:
        self._engine = any(word.startswith(("--engine", "--address")) for word in sys.argv)

    def find_spec(self, name: str, *_: Any) -> None:
        if name in ("pandas", "scipy") and not self._engine:
            raise ModuleNotFoundError(name=name)


def main() -> None:
    sys.meta_path.insert(0, finder := _Unused())
    # Imports and reports make millions of lasting objects, which the collector would walk again and again.
    gc.set_threshold(200_000)
    try:
        commands(prog_name="scorefold")
    finally:
        sys.meta_path.remove(finder)
        gc.freeze()
