"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import scorefold as sf

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# These need a cluster or a training job, as tests/engines has them, or are no whole commands.
FRAGMENTS = {"distributed.md", "reference.md"}
# A monitor stops at the end of its input, and takes a free port.
PROGRAM = """
scorefold() {
    case "$*" in
        monitor*) set -- "$@" --once --listen 0;;
        "demo --live") set -- "$@" --hours 2 --speed 100;;
        demo*) set -- "$@" --rows 20000;;
    esac
    "$PYTHON" -m scorefold "$@" || { [ $? = 1 ] && [[ "$*" == *--require* ]]; }
}
"""


def blocks(name, language):
    return (
        []
        if name in FRAGMENTS
        else re.findall(rf"```{language}\n(.*?)```", PAGES[name].read_text(), re.DOTALL)
    )


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_the_python_examples_run(name):
    exec("\n".join(blocks(name, "python")), {})


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "sh")])
def test_the_commands_run(name, cli):
    if name != "README.md":
        cli.text("demo", "--write", "preds", "--rows", 4000)
        rows = pl.read_parquet(cli.folder / "preds")
        rows.write_parquet(cli.folder / "validation.parquet")
        rows.drop("label").write_ndjson(cli.folder / "predictions.jsonl")
        for log, labels in (("labels", rows), ("chargebacks", rows.filter("label"))):
            labels.select("id", "label").write_ndjson(cli.folder / f"{log}.jsonl")
        for state, score in (("old", "old_score"), ("new", "score")):
            sf.scan(rows, score=score).save(cli.folder / f"{state}.state")
    # No example's webhook is called, and the tests do not run themselves.
    script = re.sub(r"(?m)^(export |scripts/).*", "", "\n".join(blocks(name, "sh")))
    environment = {name: value for name, value in os.environ.items() if name != "SCOREFOLD_WEBHOOK"}
    done = subprocess.run(
        ["bash", "-ec", PROGRAM + script],
        cwd=cli.folder,
        env=environment | {"PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
