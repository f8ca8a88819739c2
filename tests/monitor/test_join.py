import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from monitor.simulated import (
    BINS,
    DAY,
    HOUR,
    START,
    append,
    assert_same,
    assert_windows_match,
    labeled,
    lines,
    once,
)

import scorefold as sf
from scorefold.monitor import pool

WAIT = 5 * HOUR


def drawn(random, count):
    """Events as they arrive: predictions, and labels that are early, late, repeated or wrong."""
    events = []
    for number in range(count):
        time = START + int(random.integers(40 * HOUR))
        prediction = ("prediction", number, time, round(random.random(), 2))
        events += [
            (time + random.integers(2 * HOUR), prediction) for _ in range(random.choice(3, p=[0.1, 0.7, 0.2]))
        ]
        for _ in range(random.choice(4)):
            sent = time + int(random.integers(-HOUR, 3 * HOUR))
            label = ("label", number, sent, int(random.random() < 0.4))
            events += [(sent + random.integers(HOUR), label) for _ in range(random.choice([1, 1, 2]))]
    return [event for _, event in sorted(events)]


def joined_by_dict(events):
    predictions, labels, counts = {}, {}, Counter()
    for kind, number, time, value in events:
        if kind == "prediction":
            counts["repeats"] += number in predictions
            predictions.setdefault(number, (time, value))
            continue
        wins = number not in labels or time >= labels[number][0]
        if number in labels:
            counts["corrections" if wins and value != labels[number][1] else "repeated_labels"] += 1
        labels[number] = (time, value) if wins else labels[number]
    rows = [(*own, labels.get(number, (0, None))[1]) for number, own in predictions.items()]
    counts |= {"joined": len(labels.keys() & predictions), "lonely": len(labels.keys() - predictions)}
    return pl.DataFrame(rows, ["t", "score", "label"], orient="row", infer_schema_length=None), counts


@pytest.mark.parametrize("seed", range(6))
def test_any_batching_and_any_restarts_give_what_a_dict_join_gives(tmp_path, seed, monkeypatch):
    monkeypatch.setattr(pool, "_SHORTEST_JOURNAL", 0)
    random = np.random.default_rng(seed)
    events, name = drawn(random, 1500), (lambda n: f"tx-{n}") if seed % 2 else int
    cuts = np.sort(random.integers(len(events), size=random.choice([30, 150])))
    options = {"state": tmp_path, "label_wait": "5h", "checkpoint_seconds": seed % 3 * 1000}
    monitor = sf.Monitor(**options)
    for batch in np.split(np.array(events, object), cuts):
        labels = batch[batch[:, 0] == "label"]
        monitor.update_labels(list(map(name, labels[:, 1])), list(labels[:, 3]), time=list(labels[:, 2]))
        own = batch[batch[:, 0] == "prediction"]
        monitor.update(scores=list(own[:, 3]), ids=list(map(name, own[:, 1])), time=list(own[:, 2]))
        if random.random() < 0.1:
            monitor.close()
            monitor = sf.Monitor(**options)
    monitor.close()
    status, (frame, counts) = monitor.status(), joined_by_dict(events)
    counters = status.counters
    assert_windows_match(status, frame)
    for name in ("repeats", "corrections", "repeated_labels", "joined"):
        assert getattr(counters, name) == counts[name] > 0
    assert counters.orphans + counters.unmatched == counts["lonely"] and counters.orphans > counters.unmatched
    over = (frame["t"] // HOUR + 1) * HOUR + WAIT <= frame["t"].max()
    lacking = frame["label"].is_null()
    assert (counters.expired, counters.pending) == ((lacking & over).sum(), (lacking & ~over).sum())


@pytest.mark.parametrize("timed", [True, False])
def test_california_with_delayed_shuffled_and_repeated_labels_gives_what_evaluate_gives(
    tmp_path, data, timed
):
    path = data / "nannyml_california_housing_reference.csv"
    frame, random = pl.read_csv(path, try_parse_dates=True), np.random.default_rng(0)
    columns = {"label": "clf_target", "score": "y_pred_proba", "time": "timestamp", "every": "1w"}
    labels = pl.concat([frame, frame.sample(2000, seed=1)])
    delays = pl.Series(random.integers(0, 25 * DAY, len(labels)) * 1000).cast(pl.Duration("ms"))
    labels = labels.select("id", "clf_target", known=pl.col("timestamp") + delays)
    log, late = tmp_path / "log.csv", tmp_path / "labels.jsonl"
    options = {"labels": late, "id": "id", "label_time": "known" if timed else None, **columns}
    last = frame["timestamp"].min() - np.timedelta64(1, "h").item()
    for step in range(1, 29):
        now = frame["timestamp"].min() + np.timedelta64(10 * step, "D").item()
        with log.open("ab") as file, late.open("ab") as other:
            new = frame.filter(pl.col("timestamp").is_between(last, now, "right")).drop("clf_target")
            new.write_csv(file, include_header=step == 1)
            other.write(
                lines(
                    labels.filter(pl.col("known").is_between(last, now, "right")).sample(
                        fraction=1, shuffle=True, seed=2
                    )
                )
            )
        status, last = once(log, tmp_path / "state", **options), now
    expected = sf.evaluate(path, **columns)
    assert [view.start for view in status.windows] == list(expected.windows)
    for view in status.windows:
        theirs = expected.windows[view.start]
        assert (view.coverage, view.provisional, view.report.at(0.5)) == (1, False, theirs.at(0.5))
        for name in ("roc_auc", "average_precision", "log_loss"):
            assert float(getattr(view.report, name)) == pytest.approx(
                float(getattr(theirs, name)), 1e-12, nan_ok=True
            )
    assert status.total.report.roc_auc.value == pytest.approx(0.9079415179034716, 1e-12)
    assert (status.counters.repeated_labels, status.counters.expired, status.counters.orphans) == (2000, 0, 0)
    assert 8 * DAY < status.label_delays()[0.5] < 19 * DAY


def test_a_backlog_far_longer_than_the_wait_loses_no_pair(tmp_path):
    frame = labeled(150_000, hours=24 * 20).sample(fraction=1, shuffle=True, seed=0)
    (log := tmp_path / "log").write_bytes(lines(frame.drop("label")))
    (labels := tmp_path / "labels").write_bytes(
        lines(frame.select("id", "label", pl.col("t") + 60).reverse())
    )
    status = once(log, tmp_path / "state", labels=labels, time="t", every="1d", label_wait="1h")
    assert_windows_match(status, frame)
    assert status.label_delays() == {0.5: 60, 0.9: 60, 0.99: 60}


@pytest.mark.parametrize("rows", [50, 50_000])
def test_a_prediction_later_than_the_wait_still_enters_its_window_with_its_label(tmp_path, rows):
    frame, late = labeled(rows, hours=1), labeled(20, hours=1, seed=1, first=-20)
    options = {"id": "id", "time": "t", "label_wait": "1h"}
    (log := tmp_path / "log").write_bytes(
        lines(frame) + lines(labeled(9, first=-99).with_columns(t=START + DAY))
    )
    assert once(log, tmp_path / "state", **options).windows[0].pending == 0
    append(log, lines(late) + b" " * (1 << 22) + b"\n")
    with sf.Monitor(log, state=tmp_path / "state", **options, checkpoint_seconds=0) as monitor:
        monitor._step(True)  # With input left to read, the new rows still wait beside the old ones.
        for status in (monitor.commit(), monitor.run(once=True)):
            assert_same(status.windows[0].report, sf.evaluate(pl.concat([frame, late]), **BINS))


def test_the_latest_label_wins_until_the_wait_ends(tmp_path):
    with sf.Monitor(state=tmp_path, label_wait="1d") as monitor:

        def positives():
            return monitor.status().windows[0].report.at(0.5).tp

        monitor.update(scores=[0.9, 0.1], ids=[7, 8], time=[START] * 2)
        monitor.update_labels(["7", "8"], [0, 0], time=[START + 1] * 2)
        monitor.update_labels([7], [1], time=[START + 9])
        assert positives() == 1
        monitor.update_labels(
            [7, 7], [0, 0], time=[START + 1, START + DAY + 1]
        )  # A repeat, and one too late.
        monitor.update(scores=[0.2], ids=[7], time=[START])
        assert positives() == 1
        monitor.update(scores=[0.5] * 9, ids=range(9), time=[START + 4 * DAY] * 9)  # Ids may come again.
        status = monitor.status()
    counters = status.counters
    assert (counters.corrections, counters.repeated_labels, counters.repeats, counters.orphans) == (
        1,
        1,
        1,
        1,
    )
    assert [view.predictions for view in status.windows] == [2, 9]


@pytest.mark.parametrize("default", [None, 0])
def test_labels_of_one_value_never_show_a_precision_of_one(tmp_path, default):
    frame = labeled(2000, hours=8)
    fraud = frame.filter(label=1)
    with sf.Monitor(state=tmp_path, label_wait="4h", default_label=default) as monitor:
        monitor.update_labels(fraud["id"], fraud["label"], time=fraud["t"])
        monitor.update(scores=frame["score"], ids=frame["id"], time=frame["t"])
        status = monitor.status()
    assert [view.provisional for view in status.windows] == [False] * 3 + [True] * 5
    for view in status.windows[3 if default == 0 else 0 :]:
        assert view.withheld and math.isnan(view.report.at(0.5).precision) and 0.3 < view.coverage < 0.7
        assert view.report.unlabeled == view.scores.mass[:, :3].sum() == view.predictions
    if default == 0:
        settled = frame.filter(pl.col("t") < START + 3 * HOUR)
        assert_same(status.between(START, START + 3 * HOUR).report, sf.evaluate(settled, **BINS))
        assert status.total.report.at(0.5) == sf.evaluate(settled).at(0.5)
        assert status.counters.expired == len(settled.filter(label=0))


def test_predictions_and_labels_may_share_one_log(tmp_path):
    frame = labeled(600).with_columns(w=2)
    log = tmp_path / "log"
    log.write_bytes(
        lines(frame[:300].select("id", "label")) + lines(frame[:500].drop("label")) + lines(frame[500:])
    )
    with log.open("ab") as file:
        file.write(lines(frame[300:500].select("id", "label")) + b'{"id": 3}\n{"label": 1}\n')
    status = once(log, tmp_path / "state", id="id", time="t", weight="w", where="country <> 'xx'")
    assert_windows_match(status, frame, weight="w")
    assert status.counters.rejected == {"labels": 1, "ids": 1}
