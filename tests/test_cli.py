import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import awkward
import numpy as np
import oracle
import polars as pl
import pytest
from sklearn import metrics

import scorefold as sf


@pytest.fixture
def frame(tmp_path):
    labels, scores = awkward.shape("rounded", 4000)
    row = np.arange(len(labels))
    frame = pl.DataFrame({"y": labels, "p": scores, "day": row % 2, "at": 1_773_446_400 + row * 30})
    frame.write_parquet(tmp_path / "preds", partition_by="day")
    return frame


COLUMNS = ("--label", "y", "--score", "p")


def test_parts_are_evaluated_merged_and_reported(cli, frame):
    options = (*COLUMNS, "--threshold", "0.3,0.7", "--by", "day", "--time", "at", "--every", "1h")
    for day in (0, 1):
        cli.text("evaluate", f"preds/day={day}", *options, "--save", f"states/{day}.state")
    cli.text("merge", "states/*.state", "--save", "states/total.state")
    report = cli.json("report", "states/total.state", "--every", "1d")
    assert report["roc_auc"]["value"] == oracle.near(metrics.roc_auc_score(frame["y"], frame["p"]))
    assert report["thresholds"][1]["tp"] == len(frame.filter(pl.col("p") >= 0.7, y=1))
    assert [(group["key"], group["report"]["rows"]) for group in report["windows"]] == [
        ("2026-03-14T00:00:00+00:00", 2880),
        ("2026-03-15T00:00:00+00:00", 1120),
    ]
    refusal = cli.error("report", "states")
    assert "states/0.state" in refusal and "states/total.state" in refusal


def test_the_table_shows_the_majority_the_worst_slices_and_only_sure_digits(cli, frame):
    lines = [line.split() for line in cli.text("evaluate", "preds", *COLUMNS, "--by", "day").splitlines()]
    exact = metrics.roc_auc_score(frame["y"], frame["p"])
    assert ["ROC-AUC", f"{exact:.4f}", "exact"] in [line[:3] for line in lines]
    assert ["always", "the", "majority", f"{1 - frame['y'].mean():.4f}"] in lines
    days = [line for line in lines if line[1:2] == ["2,000"]]
    assert len(days) == 2 and days[0][2] < days[1][2]
    coarse = cli.text("evaluate", "preds", *COLUMNS, "--max-bins", 40)
    shown = next(line.split()[1] for line in coarse.splitlines() if line.startswith("ROC-AUC"))
    assert len(shown) < 6 and abs(float(shown) - exact) <= 10.0 ** (2 - len(shown))


@pytest.mark.parametrize(
    "write", ["write_csv", "write_ndjson", "write_ipc_stream", "write_ipc", "write_parquet"]
)
def test_standard_input_takes_every_format(cli, frame, tmp_path, write):
    getattr(frame, write)(tmp_path / "rows")
    report = cli.json("evaluate", "-", *COLUMNS, stdin=(tmp_path / "rows").read_bytes())
    assert report["roc_auc"]["value"] == oracle.near(metrics.roc_auc_score(frame["y"], frame["p"]))


def test_classes_are_read_off_the_score_columns_and_names_stay_text(cli, tmp_path):
    (tmp_path / "a.csv").write_text(
        "label,shop,cat,dog,eel\ncat,[red]x,.8,.1,.1\n" + "dog,\x1b[2J,.1,.8,.1\neel,\x1b[2J,.1,.5,.4\n"
    )
    text = cli.text(
        "evaluate",
        "a.csv",
        *["--score", "eel", "--score", "cat", "--score", "dog", "--top-k", "2", "--by", "shop"],
    )
    lines = [line.split() for line in text.splitlines()]
    assert ["Accuracy", "0.6667", "0.20", "to", "0.94"] in lines and ["Top-2", "accuracy", "1.0000"] in lines
    assert "[red]x" in text and "\x1b" not in text


def test_bad_input_gets_one_line(cli, frame, tmp_path):
    sf.Accumulator(0.3).save(tmp_path / "a.state")
    sf.Accumulator(0.4).save(tmp_path / "b.state")
    (tmp_path / "notes.txt").write_text("mine")
    for arguments, message in (
        (("evaluate", "preds", "--label", "yy"), 'It has "y", "p"'),
        (("evaluate", "nowhere"), "nowhere does not exist"),
        (("evaluate", "-"), "standard input is empty"),
        (("evaluate", "a.state"), "is a saved state"),
        (("evaluate", "preds", *COLUMNS, "--save", "notes.txt"), "is no scorefold state"),
        (("report", "a.state", "b.state"), "a.state and b.state: they differ in thresholds"),
        (("report", "notes.txt"), "notes.txt is damaged, cut short or no scorefold state"),
    ):
        error = cli.error(*arguments)
        assert message in error and error.count("\n") == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_ctrl_c_leaves_no_state(cli, tmp_path):
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        cli.command("evaluate", "-", "--save", "a.state"), cwd=tmp_path, **pipes, **default
    ) as job:
        job.stdin.write(b"label,score\n" + b"0,0.25\n1,0.75\n" * 1_000_000)  # Returns once it is reading.
        job.send_signal(signal.SIGINT)
        job.stdin.close()  # Ctrl-C ends the command that feeds it, too.
        assert (job.wait(120), job.stderr.read()) == (130, b"Interrupted.\n")
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_a_progress_bar(cli, frame, tmp_path):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    command = cli.command("evaluate", "preds", *COLUMNS)
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with pytest.raises((OSError, EOFError)), open(screen, "rb", 0) as stream:
            while part := stream.read(4096):
                shown += part
            raise EOFError
    assert b"4,000 rows" in shown and b"100%" in shown


def test_it_runs_where_no_folder_can_hold_compiled_code(cli, frame, tmp_path):
    # Files stand where the cache folders would go, which stops even root.
    package = tmp_path / "site" / "scorefold"
    shutil.copytree(Path(sf.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := package / "counting" / "__pycache__").touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    report = cli.json(
        "evaluate", "preds", *COLUMNS, env=os.environ | places | {"PYTHONPATH": str(package.parent)}
    )
    assert report["rows"] == len(frame)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "scorefold", "evaluate", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--threshold" in done.stdout and "click" in done.stderr and "numpy" not in done.stderr


def test_the_demo_merges_its_parts(cli):
    report = cli.json("demo", "--rows", 40_001)
    assert report["rows"] == 40_001 and len(report["by"]["country"]) == 4
