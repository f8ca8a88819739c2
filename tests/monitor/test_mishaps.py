"""What goes wrong around a monitor in real use, and must not change its numbers or silence its alerts."""

import os
import threading
import time
import uuid

import numpy as np
import polars as pl
import pytest
from monitor.served import BAD, GOOD, at, model
from monitor.simulated import HOUR, START, append, assert_windows_match, labeled, lines, once, until

import scorefold as sf
from scorefold.monitor.outputs.alerts import Silence


def told(caplog):
    return [text.split()[0] for text in caplog.messages if text.startswith(("FIRING", "RESOLVED"))]


def test_a_log_that_is_replaced_by_a_longer_copy_counts_once(tmp_path):
    frame, log = labeled(1300), tmp_path / "log.jsonl"
    log.touch()
    with sf.Monitor(log, state=tmp_path / "state", time="t", checkpoint_seconds=0) as monitor:
        (thread := threading.Thread(target=monitor.run)).start()
        for rows in (10, 1000, 1100, 1300):
            (tmp_path / ".copy").write_bytes(lines(frame[:rows]))
            os.replace(tmp_path / ".copy", log)
            until(lambda rows=rows: monitor.status().counters.events >= rows)
    thread.join()
    assert_windows_match(once(log, tmp_path / "state", time="t"), frame)


def test_a_link_may_move_past_several_days(tmp_path):
    frame, link = labeled(400), tmp_path / "current.jsonl"
    for day, part in enumerate(frame.iter_slices(100), 10):
        (tmp_path / f"2024-03-{day}.jsonl").write_bytes(lines(part))
        link.unlink(missing_ok=True)
        link.symlink_to(f"2024-03-{day}.jsonl")
        if day in (10, 13):
            status = once(link, tmp_path / "state", time="t")
    assert_windows_match(status, frame)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_csv_header_may_change_midway(tmp_path, restarts):
    frame, log = labeled(400), tmp_path / "log.csv"
    parts = [
        frame[:100].write_csv(),
        frame[100:200].select("score", "t", "id", "country", "label").write_csv(),
        frame[200:300].select("score", "t", "id", "country", "label").write_csv(include_header=False),
        frame[300:].with_columns(more=1).write_csv(separator=";"),
    ]
    for part in parts:
        append(log, part.encode())
        if restarts:
            once(log, tmp_path / "state", time="t")
    status = once(log, tmp_path / "state", time="t")
    assert not status.counters.rejected
    assert_windows_match(status, frame)


def test_a_first_start_on_the_wrong_columns_can_be_put_right(tmp_path):
    frame, log = labeled(100), tmp_path / "log.jsonl"
    log.write_bytes(lines(frame.rename({"score": "p"})))
    assert once(log, tmp_path / "state", time="t").counters.unscored == 100
    assert_windows_match(once(log, tmp_path / "state", time="t", score="p"), frame)
    with pytest.raises(sf.SettingsError, match="other settings"):
        once(log, tmp_path / "state", time="t")


def test_ids_join_however_they_were_written(tmp_path):
    ids = [uuid.UUID(int=number << 70) for number in range(5)]
    with sf.Monitor(state=tmp_path, label_wait="1d") as monitor:
        monitor.update(scores=[0.5] * 6, ids=[None, *ids])
        monitor.update(scores=[0.5] * 3, ids=[0, 7, -8])
        monitor.update_labels([*map(str, ids), "0.0", "7.0", "-8.0", "7.00"], [1] * 9)
        counters = monitor.status().counters
    assert (counters.joined, counters.unmatched, counters.rejected) == (8, 1, {"ids": 1})


def test_a_reversed_chargeback_does_not_make_a_stream_of_both_labels(tmp_path):
    with sf.Monitor(state=tmp_path, label_wait="1d") as monitor:
        monitor.update(scores=np.linspace(0, 1, 100), ids=range(100))
        monitor.update_labels(range(90, 100), [1] * 10)
        monitor.update_labels([90], [0])
        assert monitor.status().total.withheld and not monitor.status().total.report.rows


def test_a_host_that_logs_local_time_ends_no_wait(tmp_path):
    now = int(time.time())
    with sf.Monitor(state=tmp_path, label_wait="6h", default_label=0) as monitor:
        monitor.update(scores=[0.5] * 110, ids=range(110), time=[now] * 100 + [now + 9 * HOUR] * 10)
        monitor.update_labels(range(50), [1] * 50)
        assert (monitor.status().counters.joined, monitor.status().counters.expired) == (50, 0)


def test_predictions_without_scores_are_silence(tmp_path):
    with sf.Monitor(state=tmp_path) as monitor:
        silence = Silence(monitor.status())
        for scores, heard in (([np.nan, np.nan], set()), ([0.1, np.nan], {"silence"})):
            monitor.update([0, 1], scores)
            silence.see(monitor.status())
            assert silence.heard == heard


def test_a_stray_score_silences_no_alert(tmp_path, caplog):
    with sf.Monitor(state=tmp_path, alerts="recall >= 0.99") as monitor:
        for hour in range(2):
            labels, scores = model(2000, BAD, hour)
            monitor.update(labels, np.append(scores[1:], -1), time=at(hour, 2000))
    assert told(caplog) == ["FIRING"]


def test_windows_that_become_final_late_are_judged_as_one_episode(tmp_path, caplog):
    seen = []
    for hour in range(12):
        with sf.Monitor(state=tmp_path, label_wait="5h", alerts="roc_auc >= 0.85") as monitor:
            bad, ids = hour in (1, 2, 3), np.arange(2000) + 2000 * hour
            labels, scores = model(2000, BAD if bad else GOOD, hour)
            monitor.update(scores=scores, ids=ids, time=at(hour, 2000))
            monitor.update_labels(ids[int(bad) :], labels[int(bad) :])
        seen.append(len(told(caplog)))
    assert told(caplog) == ["FIRING", "RESOLVED"] and seen.index(1) == 7 and seen.index(2) >= 9


def test_a_report_refuses_two_monitors_of_one_input_but_joins_spans_of_one(cli):
    frame = labeled(600)
    (cli.folder / "log.jsonl").write_bytes(lines(frame))
    (cli.folder / "files").mkdir()
    frame.write_parquet(cli.folder / "files" / "a.parquet")
    for source in ("log.jsonl", "files"):
        for name in "ab":
            once(cli.folder / source, cli.folder / f"{source}-{name}", time="t")
        assert "both have counted" in cli.error("report", f"{source}-a", f"{source}-b")
    noon = pl.from_epoch(pl.Series([START + 3 * HOUR])).item().isoformat()
    for side in ("since", "until"):
        cli.text("report", "files-a", f"--{side}", noon, "--save", f"spans/{side}.state")
    assert cli.json("report", "spans")["rows"] == 600


def test_a_spreadsheets_day_number_is_no_time(tmp_path):
    with sf.Monitor(state=tmp_path) as monitor:
        monitor.update([0, 1], [0.1, 0.9], time=["45352.25", str(START)])
        assert monitor.status().counters.rejected == {"time": 1}
