"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys

import polars as pl
import pytest
from manual import PAGES, blocks, example

import scorefold as sf

# The examples for clusters run in tests/engines, and the reference gives only the forms of commands.
ALONE = sorted(PAGES.keys() - {"distributed.md", "reference.md"})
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


@pytest.mark.parametrize("name", [name for name in ALONE if blocks(name, "python")])
def test_the_python_examples_run(name):
    exec("\n".join(blocks(name, "python")), {})


@pytest.mark.parametrize("name", [name for name in ALONE if blocks(name, "sh")])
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


def test_the_reference_gives_only_options_that_the_commands_have(cli):
    for line in example("reference.md", "sh", "PATH...").splitlines():
        assert set(re.findall(r"--[\w-]+", line)) <= set(
            re.findall(r"--[\w-]+", cli.text(line.split()[1], "-h"))
        )


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
