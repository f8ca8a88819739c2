import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from monitor.simulated import BINS, DAY, HOUR, START, assert_same, assert_windows_match, labeled, lines, once

import scorefold as sf
from scorefold.monitor.status import read_status


def feed(monitor, frame, batches=1):
    for part in frame.iter_slices(-(-len(frame) // batches)):
        by = part.select(monitor.plan.settings.by) if monitor.plan.settings.by else None
        monitor.update(part["label"], part["score"], time=part["t"], by=by, columns=part)


def task(name):
    frame, random = labeled(1500, hours=3), np.random.default_rng(1)
    three = np.round(random.dirichlet([1, 1, 1], len(frame)), 2)
    extra = {f"p{i}": three[:, i] for i in range(3)} | {
        f"y{i}": three[:, i] > random.random(1500) for i in range(3)
    }
    extra |= {"w": random.integers(0, 4, 1500) / 2, "class": random.choice(["a", "b", "c", "?"], 1500)}
    frame = frame.with_columns(**extra, guess=(pl.col("score") > 0.4).cast(int), odd=pl.col("id") % 2)
    frame = frame.with_columns(word=pl.col("label").replace_strict({0: "ok", 1: "fraud"}), three=three)
    classes = {"label": "class", "classes": ["a", "b", "c"], "ignore_label": "?"}
    return frame, {
        "slices": {"by": ["country", "odd"], "weight": "w", "thresholds": [0.3, 0.7], "prediction": "guess"},
        "filter": {"where": "country <> 'fr' AND w > 0", "mask": "odd", "negative_rate": 0.1},
        "words": {"label": "word", "positive": "fraud", "negative": "ok", "logits": True},
        "decisions": {"prediction": "guess"},
        "multiclass": classes | {"score": ["p0", "p1", "p2"], "by": "country", "top_k": 2},
        "lists": classes | {"score": "three"},
        "multilabel": {"label": ["y0", "y1", "y2"], "score": ["p0", "p1", "p2"], "weight": "w"},
    }[name]


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    "name", ["slices", "filter", "words", "decisions", "multiclass", "lists", "multilabel"]
)
def test_every_task_gives_per_window_what_evaluate_gives(tmp_path, name, late):
    frame, options = task(name)
    label = options.get("label", "label")
    (log := tmp_path / "log").write_bytes(lines(frame.drop(label) if late else frame))
    (labels := tmp_path / "labels").write_bytes(lines(frame.select("id", pl.col(label)).reverse()))
    status = once(log, tmp_path / "state", time="t", **options, labels=labels if late else None)
    assert not status.counters.rejected and len(status.windows) == 3
    for view in status.windows:
        rows = frame.filter(pl.col("t").is_between(view.start.timestamp(), view.end.timestamp(), "left"))
        assert_same(view.report, sf.evaluate(rows, **BINS, **options))


def test_rolling_views_merge_the_windows_that_reach_into_them(tmp_path):
    frame = labeled(6000, hours=30)
    with sf.Monitor(state=tmp_path, every="15m") as monitor:
        feed(monitor, frame, 7)
        rolling = monitor.status().rolling
    for name, length in (("1h", HOUR), ("1d", DAY)):
        first = (frame["t"].max() - length + 1) // 900 * 900
        assert rolling[name].start.timestamp() == first and not rolling[name].closed
        assert_same(rolling[name].report, sf.evaluate(frame.filter(pl.col("t") >= first), **BINS))


@pytest.mark.parametrize("batches", [1, 9])
@pytest.mark.parametrize("shuffle", [False, True])
def test_old_windows_become_days_and_then_go_whatever_the_order(tmp_path, batches, shuffle):
    frame = labeled(4000, hours=10 * 24)
    with sf.Monitor(state=tmp_path, every="6h", roll_up_after="2d", retention="5d", watch="id") as monitor:
        feed(monitor, frame.sample(fraction=1, shuffle=shuffle, seed=1), batches)
        status = monitor.status()
    kept = frame.filter(pl.col("t") >= START + 4 * DAY)
    assert [view.rolled_up for view in status.windows] == [True] * 3 + [False] * 12
    assert status.counters.aged_out == len(frame) - len(kept)
    assert_windows_match(status, kept)
    sketch = status.total.watched["id"]
    assert sketch.n == len(kept)
    assert abs(sketch.get_quantile(0.5) - kept["id"].median()) < 0.03 * len(kept)


def test_many_rows_are_folded_into_a_state_that_stays_small(tmp_path):
    frame = labeled(400_000, hours=2)
    with sf.Monitor(state=tmp_path, checkpoint_seconds=0) as monitor:
        feed(monitor, frame, 30)
        assert_windows_match(monitor.status(), frame)
    assert (tmp_path / "monitor.sqlite").stat().st_size < 1_500_000


@pytest.mark.parametrize("place", [0, 1, 500, 1000])
@pytest.mark.parametrize("stray", [START + 900 * DAY, 4_000_000_000, 5])
def test_one_absurd_timestamp_expires_nothing(tmp_path, place, stray):
    frame = labeled(1000)
    with sf.Monitor(state=tmp_path, label_wait="1d", retention="2d") as monitor:
        for part in (frame[:place], frame[:1].with_columns(t=stray, id=-1), frame[place:]):
            monitor.update(scores=part["score"], ids=part["id"], time=part["t"])
        status = monitor.status()
    assert status.watermark.timestamp() == frame["t"].max()
    assert status.between(START, START + DAY).pending == 1000


def test_a_host_whose_clock_is_years_ahead_expires_nothing_and_a_real_gap_does(tmp_path):
    with sf.Monitor(state=tmp_path, retention="2d") as monitor:
        feed(monitor, labeled(100))
        feed(monitor, labeled(100).with_columns(t=int(time.time()) + 999 * DAY))
        assert (monitor.status().counters.future, monitor.status().counters.aged_out) == (100, 0)
        feed(monitor, labeled(10).with_columns(t=START + 9 * DAY))
        assert monitor.status().counters.aged_out == 100


def test_days_follow_the_clock_of_their_zone(tmp_path):
    frame = labeled(3000, hours=5 * 24).with_columns(pl.col("t") + 28 * DAY)
    with sf.Monitor(state=tmp_path, timezone="Europe/Berlin", roll_up_after="1d") as monitor:
        feed(monitor, frame, 3)
        status = monitor.status()
    hours = [(view.end - view.start).total_seconds() / HOUR for view in status.windows[:4]]
    assert hours == [24, 24, 23, 24] and status.windows[2].start == datetime.fromisoformat(
        "2024-03-31T00:00+01:00"
    )
    assert_windows_match(status, frame)


def test_slices_past_the_limit_share_one_and_the_first_keep_their_own(tmp_path):
    frame = labeled(300, hours=1).with_columns(country=(299 - pl.col("id")) % 10)
    for part in frame.iter_slices(150):
        with sf.Monitor(state=tmp_path, by="country", max_slices=3) as monitor:
            feed(monitor, part)
            status = monitor.status()
    slices = status.total.report.by("country")
    assert {key: own.rows for key, own in slices.items()} == {7: 30, 8: 30, 9: 30, "(other)": 210}
    assert status.counters.other == 210


def test_a_status_stays_as_it_was_while_the_monitor_goes_on(tmp_path):
    frame = labeled(60_000, hours=60)
    with sf.Monitor(state=tmp_path, label_wait="2h", roll_up_after="3h", checkpoint_seconds=0) as monitor:
        statuses = []
        for part in frame.iter_slices(3000):
            monitor.update(part["label"], part["score"], ids=part["id"], time=part["t"])
            statuses.append(monitor.status())
        with ThreadPoolExecutor(3) as threads:
            rows = list(threads.map(lambda status: status.total.report.rows, statuses))
        assert rows == list(range(3000, 60_001, 3000))
        with read_status(tmp_path) as other:
            monitor.update([1], [0.5], ids=[-1], time=[START])
            assert monitor.status().total.report.rows == 60_001
            assert other.counters == statuses[-1].counters
            assert_same(other.total.report, sf.evaluate(frame, **BINS))


def test_narrow_floats_reach_their_threshold(tmp_path):
    with sf.Monitor(state=tmp_path, thresholds=0.7) as monitor:
        for kind in (np.float32, np.float64, np.float16):
            monitor.update([1, 0], np.array([0.7, 0.1], kind))
        assert monitor.status().total.report.at(0.7).tp == 3


def test_malformed_rows_of_an_update_are_rejected_alone_with_their_reasons(tmp_path):
    with sf.Monitor(state=tmp_path, weight="w", watch="x") as monitor:
        monitor.update(
            [1, "maybe", 0, 1, 0, 1, [1, 0], 0],
            [0.9, 0.5, "high", 0.5, 0.5, 0.5, 0.5, 0.1],
            weights=[1, 1, 1, -1, 1, 1, 1, 1],
            time=[START, START, START, START, "soon", None, START, "2024-03-01T00:30:00Z"],
            columns={"x": ["wide", 2, 3, 4, 5, 6, 7, 8]},
        )
        status = monitor.status()
        with pytest.raises(sf.InputError, match="has 2 rows, but scores has 1"):
            monitor.update([1, 0], [0.5], weights=[1], columns={"x": [1]})
        with pytest.raises(sf.InputError, match="needs weights="):
            monitor.update([1], [0.5], columns={"x": [1]})
    assert status.counters.rejected == {"labels": 2, "scores": 1, "weights": 1, "time": 2}
    assert (status.total.report.rows, status.total.watched["x"].n) == (2, 1)
    kept = [json.loads(line) for line in (tmp_path / "rejects.jsonl").read_text().splitlines()]
    assert len(kept) == 6 and any('"high" is not a number' in own["reason"] for own in kept)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label_wait": "30d", "retention": "7d"}, "shorter than label_wait"),
        ({"label_wait": "soon"}, "Give a length"),
        ({"label_wait": "30d", "every": "1s"}, "limit of 50,000"),
        ({"positive": "fraud"}, "also needs negative"),
        ({"score": ["a", "b", "c"]}, "Name them in classes"),
        ({"default_label": "maybe"}, "default_label"),
        ({"max_slices": 0}, "max_slices"),
        ({"treshold": 0.5}, "treshold"),
    ],
)
def test_options_that_cannot_work_are_refused_before_a_folder_is_made(tmp_path, options, words):
    with pytest.raises(sf.SettingsError, match=words):
        sf.Monitor(state=tmp_path / "state", **options)
    assert not (tmp_path / "state").exists()
