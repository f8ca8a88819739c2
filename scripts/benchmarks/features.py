"""Each feature at three sizes, as a library call and as a whole command, on the demo's predictions."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import scorefold as sf

from .timing import race

GATE = "roc_auc >= 0.5"


def _run(*arguments):
    subprocess.run([sys.executable, "-m", "scorefold", *map(str, arguments)], check=True, capture_output=True)


def _uses(data, out):
    """Return a call and a command for each feature."""
    state, sliced = out / "a.state", ("evaluate", data, "--by", "country")
    report = partial(sf.evaluate, data, by="country")
    sf.scan(data, by="country").save(state)

    def monitor():
        with sf.Monitor(data, state=tempfile.mkdtemp(dir=out), time="time") as running:
            running.run(once=True)

    uses = {
        "evaluate": (lambda: str(sf.evaluate(data)), ("evaluate", data)),
        "4 slices": (lambda: str(report()), sliced),
        "4 slices, a gate and a page": (
            lambda: (own := report()).to_html(own.check(GATE)),
            (*sliced, "--require", GATE, "--html", out / "a.html"),
        ),
        "4 slices and the tidy table": (lambda: report().to_frame(), (*sliced, "--output", out / "a.csv")),
        "exact": (lambda: str(sf.evaluate(data, exact=True)), ("evaluate", data, "--exact")),
        "compare": (
            lambda: str(sf.compare(data, score=["score", "old_score"])),
            ("compare", data, "--score", "score", "--score", "old_score"),
        ),
        "report on a state": (lambda: str(sf.load(state).finalize()), ("report", state)),
    }
    return {name: (call, partial(_run, *command)) for name, (call, command) in uses.items()} | {
        "monitor, 96 windows": (
            monitor,
            lambda: _run("monitor", data, "--state", tempfile.mkdtemp(dir=out), "--time", "time", "--once"),
        )
    }


def features(datasets):
    """Yield the rows of a Markdown table, with the seconds of the call and of the command."""
    cells = {}
    for rows in (1000, datasets.rows // 100, datasets.rows):
        with tempfile.TemporaryDirectory() as name:
            _run("demo", "--write", data := Path(name, "preds"), "--rows", rows)
            for title, (call, command) in _uses(data, Path(name)).items():
                seconds = race(1, call=call, command=command)
                cells.setdefault(title, []).append(f"{seconds['call']:.2f}, {seconds['command']:.1f}")
    return (f"| {title} | {' | '.join(own)} |" for title, own in cells.items())
