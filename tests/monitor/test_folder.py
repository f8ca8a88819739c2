"""The folder: its format, its guards, and reports on it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from monitor.simulated import BINS, DAY, HOUR, START, assert_same, labeled

import scorefold as sf
from scorefold.monitor.reading import gathered
from scorefold.monitor.status import read_status

SAVED = Path(__file__).parents[1] / "saved" / "monitor-format-1"
OPTIONS = {"label_wait": "6h", "roll_up_after": "6h", "every": "6h", "by": "country", "watch": "score"}
_IDS = np.arange(400)
FRAME = pl.DataFrame(
    {
        "id": _IDS,
        "t": START + _IDS * 420,
        "label": _IDS % 3 // 2,
        "score": _IDS * 7 % 20 / 20,
        "country": _IDS % 2,
    }
)


def fill(folder):
    """This also made the saved folder. It has a day, windows over and waiting, and an early label."""
    with sf.Monitor(state=folder, **OPTIONS) as monitor:
        monitor.update_labels(["tx-399"], FRAME["label"][399:], time=FRAME["t"][399:])
        for part in FRAME[:399].iter_slices(40):
            ids, known = "tx-" + part["id"].cast(str), part.filter(pl.col("id") < 390)
            monitor.update(scores=part["score"], ids=ids, time=part["t"], by=part[["country"]], columns=part)
            monitor.update_labels(ids[: len(known)], known["label"], time=known["t"] + 60)
        monitor.set_note("alert", {"since": 5})


def finish(folder):
    """Send what `fill` has left out, with some repeats, and return all that the folder then tells."""
    with sf.Monitor(state=folder, **OPTIONS) as monitor:
        part = FRAME[380:]
        ids = "tx-" + part["id"].cast(str)
        monitor.update(scores=part["score"], ids=ids, time=part["t"], by=part[["country"]], columns=part)
        monitor.update_labels(ids[:-1], part["label"][:-1], time=part["t"][:-1] + 60)
        status = monitor.status()
        return status.total.report, status.counters, status.total.watched["score"].n, monitor.note("alert")


def test_a_folder_of_format_1_goes_on_where_it_stopped(tmp_path):
    shutil.copytree(SAVED, tmp_path / "state")
    with read_status(tmp_path / "state") as status:
        assert (status.total.report.rows, status.counters.pending, status.label_delays()[0.5]) == (390, 9, 60)
    report, counters, watched, note = finish(tmp_path / "state")
    assert_same(report, sf.evaluate(FRAME, by="country", **BINS))
    assert (counters.repeats, counters.repeated_labels, counters.joined, watched) == (19, 10, 400, 400)
    assert note == {"since": 5}


def test_damage_gives_an_error_and_never_other_numbers(tmp_path):
    fill(whole := tmp_path / "whole")
    with closing(sqlite3.connect(whole / "monitor.sqlite")) as connection:
        connection.execute("VACUUM")
    content, random, refused = (whole / "monitor.sqlite").read_bytes(), np.random.default_rng(0), 0
    damaged = [content[:size] for size in (0, 100, len(content) // 2, len(content) - 1)]
    for place in random.choice(np.flatnonzero(np.frombuffer(content, np.uint8)), 80):
        damaged.append(
            content[:place] + bytes([content[place] ^ 1 << random.integers(8)]) + content[place + 1 :]
        )
    expected = finish(shutil.copytree(whole, tmp_path / "copy"))
    for number, own in enumerate(damaged):
        (shutil.copytree(whole, tmp_path / str(number)) / "monitor.sqlite").write_bytes(own)
        try:
            gathered([tmp_path / str(number)])
            found = finish(tmp_path / str(number))
        except sf.StateError as error:
            assert "is damaged" in str(error)
            refused += 1
        else:
            assert found[0].to_dict() == expected[0].to_dict() and found[1:] == expected[1:]
    assert refused > 60


@pytest.mark.parametrize(
    "statement", ["DELETE FROM entries WHERE key LIKE 'window/%'", "DELETE FROM blobs", None]
)
def test_a_folder_with_parts_missing_is_not_taken_for_a_new_one(tmp_path, statement):
    fill(tmp_path)
    with closing(sqlite3.connect(tmp_path / "monitor.sqlite", isolation_level=None)) as connection:
        connection.execute(statement or "SELECT 1")
    if not statement:
        (tmp_path / "monitor.sqlite").unlink()
    for use in (finish, lambda folder: gathered([folder])):
        with pytest.raises(sf.StateError, match="is damaged"):
            use(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    fill(tmp_path)
    (tmp_path / "scorefold-monitor.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(sf.StateError, match="Upgrade"):
        finish(tmp_path)


@pytest.mark.parametrize(
    "change",
    [{"every": "3h"}, {"thresholds": 0.9}, {"score": "p"}, {"label_wait": "1d"}, {"where": "score > 0"}],
)
def test_a_restart_refuses_settings_that_change_the_counts_and_takes_others(tmp_path, change):
    fill(tmp_path)
    with pytest.raises(sf.SettingsError, match=f"other settings: .*{next(iter(change))}.* was .* and is now"):
        sf.Monitor(state=tmp_path, **OPTIONS | change)
    with sf.Monitor(state=tmp_path, **OPTIONS, retention="9d", thresholds=0.5, max_slices=5) as monitor:
        assert monitor.status().counters.predictions == 399


def test_a_report_merges_folders_and_states_within_a_span(cli, tmp_path):
    frame = labeled(3000, hours=96)
    for name, part in zip("ab", (frame[::3], frame[1::3]), strict=True):
        with sf.Monitor(state=tmp_path / name, by="country", roll_up_after="2d") as monitor:
            monitor.update(part["label"], part["score"], time=part["t"], by=part[["country"]])
    columns = {"time": "t", "by": "country", "max_bins": 4096}
    sf.scan(frame[2::3], every="1h", **columns).save(tmp_path / "c.state")
    paths = [tmp_path / name for name in ("a", "b", "c.state")]
    assert gathered(paths) == sf.scan(frame, every="1d", **columns)
    rows = frame.filter(pl.col("t").is_between(START + 2 * DAY, START + 2 * DAY + 5 * HOUR, "left"))
    report = cli.json(
        "report", *paths, "--since", "2024-03-03", "--until", "2024-03-03T05:00Z", "--save", "d.state"
    )
    assert (report["rows"], len(report["windows"])) == (len(rows), 5)
    assert sf.load(tmp_path / "d.state") == sf.scan(rows, every="1h", **columns)
    with pytest.raises(sf.MergeError, match="report --save"):
        sf.merge(paths)
    with pytest.raises(sf.SettingsError, match="rolled up"):
        gathered(paths, "2024-03-01T05:00Z")
    with pytest.raises(sf.MergeError, match="the same rows"):
        gathered([paths[0], shutil.copytree(paths[0], tmp_path / "copy")])
