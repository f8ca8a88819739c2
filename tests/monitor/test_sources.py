import json
import shutil
import threading
from contextlib import contextmanager

import polars as pl
import pytest
from monitor.simulated import START, append, assert_windows_match, labeled, lines, once, rotate, until

import scorefold as sf
from scorefold.monitor import rejects


@contextmanager
def running(source, state, **options):
    with sf.Monitor(source, state=state, time="t", checkpoint_seconds=0, **options) as monitor:
        (thread := threading.Thread(target=monitor.run)).start()
        yield lambda count: until(lambda: (own := monitor.status()).counters.events >= count and own)
    thread.join()


def as_csv(frame):
    return frame.write_csv().encode()


@pytest.mark.parametrize("written", [lines, as_csv])
def test_a_half_written_line_is_waited_for(tmp_path, written):
    frame, log = labeled(50), tmp_path / "log"
    content = written(frame)
    log.touch()
    for start in range(0, len(content), step := len(content) // 11):
        append(log, content[start : start + step])
        status = once(log, tmp_path / "state", time="t", by="country")
    assert not status.counters.rejected and status.lags[0].behind == 0
    assert_windows_match(status, frame, by="country")


@pytest.mark.parametrize("written", [lines, as_csv])
@pytest.mark.parametrize("how", ["rename", "copytruncate", "compress"])
def test_rotation_loses_and_repeats_nothing_whether_the_monitor_runs_or_not(tmp_path, how, written):
    frame, log = labeled(1200), tmp_path / "model.log"
    parts = iter(frame.iter_slices(100))

    def write():
        content = written(next(parts))
        append(log, content.partition(b"\n")[2] if written is as_csv and log.stat().st_size else content)

    log.write_bytes(written(labeled(100, seed=5)))
    rotate(log, how)  # What was rotated before the first start is not this monitor's.
    assert once(log, tmp_path / "state", time="t").counters.events == 0
    write(), rotate(log, how), write()
    with running(log, tmp_path / "state") as reached:
        reached(200)
        write(), rotate(log, how), write()
        reached(400)
        rotate(log, how), write(), write()
        reached(600)
    for _ in range(3):
        write(), rotate(log, how)
    write(), write(), write()
    status = once(log, tmp_path / "state", time="t")
    assert (status.counters.gaps, status.counters.rejected) == (0, {})
    assert_windows_match(status, frame)


@pytest.mark.parametrize("how", ["rename", "copytruncate"])
@pytest.mark.parametrize("headers", [True, False])
def test_csv_keeps_its_header_across_rotations_of_a_linked_log(tmp_path, how, headers):
    frame, log, link = labeled(400), tmp_path / "pod" / "0.log", tmp_path / "model.log"
    log.parent.mkdir()
    log.write_bytes(header := as_csv(frame[:0]))
    link.symlink_to(log)
    for part in frame.iter_slices(100):
        once(link, tmp_path / "state", time="t")
        append(log, as_csv(part).removeprefix(header))
        rotate(log, how)
        append(log, header * headers)
    assert_windows_match(once(link, tmp_path / "state", time="t"), frame)


def test_any_number_of_rotations_may_happen_while_the_monitor_is_down(tmp_path):
    frame, log = labeled(300, hours=1), tmp_path / "model.log"
    log.touch()
    once(log, tmp_path / "state", time="t")
    for number, part in enumerate(frame.iter_slices(3)):
        (tmp_path / f"model-2024-03-01T{number:04}.log").write_bytes(lines(part))
    for _ in range(2):
        assert_windows_match(once(log, tmp_path / "state", time="t"), frame)


def test_a_writer_may_go_on_in_the_renamed_file(tmp_path):
    frame, log = labeled(300), tmp_path / "model.log"
    log.write_bytes(lines(frame[:100]))
    with running(log, tmp_path / "state") as reached, log.open("ab", buffering=0) as slow:
        reached(100)
        slow.write(lines(frame[200:])[:20])
        log.rename(tmp_path / "old")
        log.write_bytes(lines(frame[100:200]))
        reached(200)
        slow.write(lines(frame[200:])[20:])
        assert_windows_match(reached(300), frame)


def test_a_log_that_was_replaced_without_a_copy_is_read_anew_and_the_gap_is_counted(tmp_path):
    frame, log = labeled(300), tmp_path / "model.log"
    for part in (frame[:100], frame[100:]):
        log.write_bytes(lines(part))
        status = once(log, tmp_path / "state", time="t")
    assert status.counters.gaps == 1
    assert_windows_match(status, frame)


_BAD_JSON = {
    b"not json": "line",
    b'{"t": 1709251200, "label": 1, "sco': "line",
    b'{"t": 1709251200, "label": 1, "score": 0.5}{"t": 1}': "line",
    b'{"t": 1709251200, "label": 1, "score": 0.5, "country": "\xff"}': "line",
    b"[1, 2]": "line",
    b'{"a":' * 5000 + b"1" + b"}" * 5000: "line",
    b'{"t": 1709251200, "label": 7, "score": 0.5}': "labels",
    b'{"t": 1709251200, "label": {"is": 1}, "score": 0.5}': "labels",
    b'{"t": 1709251200, "label": 1, "score": "high"}': "scores",
    b'{"t": 1709251200, "label": 1, "score": [0.1, 0.2, 0.7]}': "scores",
    b'{"t": "yesterday", "label": 1, "score": 0.5}': "time",
    b'{"t": 1e30, "label": 1, "score": 0.5}': "time",
    b'{"t": -5, "label": 1, "score": 0.5}': "time",
    b'{"label": 1, "score": 0.5}': "time",
}
_BAD_CSV = {
    b"1,1709251200,1": "line",
    b"1,1709251200,1,0.5,de,extra": "line",
    b'1,1709251200,1,0.5,"de': "line",
    b"1,1709251200,1,0.5,\xff": "line",
    b"{1,1709251200,maybe,0.5,de": "labels",
    b"1,1709251200,1,high,de": "scores",
    b"1,9999-01-01T00:00:00,1,0.5,de": "time",
}


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    ("line", "kind"), [*_BAD_JSON.items(), *_BAD_CSV.items()], ids=lambda own: str(own)[-30:]
)
def test_a_malformed_event_is_kept_with_its_reason_and_costs_no_other(tmp_path, line, kind, first):
    frame, log = labeled(300, hours=1), tmp_path / "log"
    good = (lines if line in _BAD_JSON else as_csv)(frame).splitlines()
    good.insert((line in _BAD_CSV) + (0 if first else 200), line)
    log.write_bytes(b"\r\n".join([*good, b"", b"  ", b""]))
    status = once(log, tmp_path / "state", time="t", by="country")
    assert (status.counters.rejected, status.counters.events) == ({kind: 1}, 301)
    assert_windows_match(status, frame, by="country")
    assert json.loads((tmp_path / "state" / "rejects.jsonl").read_text())["reason"]


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("score", False, "scores"),
        ("score", [True, False], "scores"),
        ("score", [0.2, 0.8], None),
        ("w", True, "weights"),
        ("t", [START], "time"),
        ("label", [1], "labels"),
        ("country", {"code": "de"}, "by"),
    ],
)
def test_the_fate_of_a_value_of_another_type_does_not_depend_on_its_batch(tmp_path, name, value, kind):
    good = {"t": START, "label": 1, "score": 0.5, "w": 1.0, "country": "de"}
    odd, lacking = good | {name: value}, good | {"label": None, "country": None}
    refused_by_polars = good | {"country": "\ud800"}
    batches = [[odd], [odd, good], [*[good] * 30, odd], [refused_by_polars, odd], [lacking, odd]]
    for number, rows in enumerate(batches):
        (log := tmp_path / f"{number}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        counters = once(log, tmp_path / str(number), time="t", weight="w", by="country").counters
        assert (counters.rejected, counters.events) == ({kind: 1} if kind else {}, len(rows))


def test_many_different_faults_in_one_batch_each_cost_only_their_event(tmp_path):
    frame = labeled(6000, hours=1).with_columns(w=1.0)
    rows, spoilt = frame.to_dicts(), {1: "label", 2: "score", 3: "w", 4: "t", 5: "unread"}
    for row in rows:
        if name := spoilt.get(row["id"] % 20):
            row[name] = {"w": -row["id"], "unread": float("nan")}.get(name, f"bad {row['id']}")
    text = [json.dumps(row).replace(",", "", row["id"] % 20 == 6) for row in rows]
    (log := tmp_path / "log").write_text("\n".join(text))
    status = once(log, tmp_path / "state", time="t", weight="w")
    assert status.counters.rejected == dict.fromkeys(["labels", "scores", "weights", "time", "line"], 300)
    assert_windows_match(status, frame.filter(~(pl.col("id") % 20).is_in([1, 2, 3, 4, 6])), weight="w")


@pytest.mark.parametrize("name", ["log", "log.csv", "a.parquet"])
def test_a_mistaken_column_or_filter_stops_the_first_start_and_can_be_put_right(tmp_path, name):
    frame, path = labeled(300), tmp_path / name
    frame.write_parquet(path) if name.endswith("parquet") else frame.write_csv(path)
    with pytest.raises(sf.InputError, match='Did you mean "score"'):
        once(path, tmp_path / "state", time="t", score="scor")
    with pytest.raises(sf.SettingsError, match="cannot be applied"):
        once(path, tmp_path / "state", time="t", where="country > 3")
    assert_windows_match(once(path, tmp_path / "state", time="t"), frame)


def test_a_stray_word_in_a_filtered_column_costs_only_its_event(tmp_path):
    frame = labeled(50, hours=1)
    (log := tmp_path / "log").write_bytes(lines(frame[:1].with_columns(id=pl.lit("x"))) + lines(frame))
    status = once(log, tmp_path / "state", time="t", where="id >= 10")
    assert (status.counters.rejected, status.counters.filtered) == ({"where": 1}, 10)
    assert_windows_match(status, frame[10:])


def test_columns_may_be_nested_in_any_case_and_show_up_late(tmp_path):
    frame = labeled(3000, hours=1).with_columns(label=pl.when(pl.col("id") > 2000).then("label"))
    rows = [
        {"T": t, "model": {"score": score}} | ({} if label is None else {"Label": label})
        for _, t, label, score, _ in frame.rows()
    ]
    (log := tmp_path / "log").write_text("\n".join(map(json.dumps, rows)))
    assert_windows_match(once(log, tmp_path / "state", time="t", score="model.score"), frame)


def test_an_endless_line_and_endless_rejects_take_bounded_room(tmp_path, monkeypatch):
    monkeypatch.setattr("scorefold.monitor.feeds.lines.LONGEST_LINE", 1000)
    monkeypatch.setattr(rejects, "MOST_BYTES", 10_000)
    (log := tmp_path / "log").write_bytes(lines(labeled(5)))
    for content in [b"x" * 2000, b"x" * 2000, b"x\n", *[b"junk\n" * 30] * 9, lines(labeled(5))]:
        append(log, content)
        status = once(log, tmp_path / "state")
    assert (status.counters.rejected, status.counters.predictions) == ({"line": 271}, 10)
    assert sum(path.stat().st_size for path in (tmp_path / "state").glob("rejects*")) <= 20_000


def test_parquet_files_count_once_each_as_soon_as_they_are_whole(tmp_path):
    frame, folder = labeled(900).sort("country"), tmp_path / "landing"
    folder.mkdir()

    def look():
        return once(folder, tmp_path / "state", time="t", by="country")

    assert look().counters.events == 0
    for (country,), part in frame.group_by("country", maintain_order=True):
        (path := folder / f"country={country}" / "part.parquet").parent.mkdir()
        part.drop("country").write_parquet(path, row_group_size=100)
    whole = path.read_bytes()
    path.write_bytes(whole[:-30])
    shutil.copy(folder / "country=de" / "part.parquet", folder / ".part.parquet.tmp")
    assert (look().counters.events, look().lags[0].behind) == (900 - len(part), 1)
    path.write_bytes(whole)
    look()
    path.rename(path.with_name("renamed.parquet"))
    assert_windows_match(look(), frame, by="country")
    frame.write_parquet(folder / "country=de" / "part.parquet")
    pl.DataFrame({"other": [1]}).write_parquet(folder / "stray.parquet")
    assert (look().counters.predictions, look().counters.rejected) == (900, {"file": 2})


def test_a_parquet_file_that_is_finished_just_after_it_was_listed_counts_in_full(tmp_path):
    frame, folder = labeled(200), tmp_path / "landing"
    folder.mkdir()
    frame[:100].write_parquet(folder / "a.parquet")
    (folder / "b.parquet").touch()
    with sf.Monitor(folder, state=tmp_path / "state", time="t", checkpoint_seconds=0) as monitor:
        monitor._step(True)
        frame[100:].write_parquet(folder / "b.parquet")
        assert_windows_match(monitor.run(once=True), frame)


def test_a_large_parquet_file_is_resumed_in_its_middle(tmp_path, monkeypatch):
    frame = labeled(5000)
    frame.write_parquet(path := tmp_path / "a.parquet")
    for rows in (700, 300, 1100):
        monkeypatch.setattr("scorefold.sources.parquet._BATCH_ROWS", rows)
        with sf.Monitor(path, state=tmp_path / "state", time="t", checkpoint_seconds=0) as monitor:
            monitor._step(True)
    assert monitor.status().counters.events == 1100
    assert_windows_match(once(path, tmp_path / "state", time="t"), frame)


def test_standard_input_is_read_to_its_end_with_options_from_a_file(cli, tmp_path):
    frame = labeled(500).rename({"score": "p"})
    (tmp_path / "m.toml").write_text(
        'source = "-"\nstate = "s"\nscore = "p"\ntime = "t"\nevery = "1d"\nthreshold = 0.3'
    )
    cli.text("monitor", "--config", "m.toml", "--every", "2h", stdin=as_csv(frame).rstrip())
    report, expected = (
        cli.json("report", "s"),
        sf.evaluate(frame, score="p", time="t", every="2h", thresholds=0.3),
    )
    assert report["thresholds"] == expected.to_dict()["thresholds"] and len(report["windows"]) == 3


def test_a_mistaken_source_is_refused(tmp_path):
    with pytest.raises(sf.InputError, match="does not exist"):
        sf.Monitor(tmp_path / "typo.log", state=tmp_path / "state")
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text(f'{{"label": 1, "score": 0.5, "t": {START}}}\n')
    once(tmp_path / "a.log", tmp_path / "state")
    with pytest.raises(sf.SettingsError, match=r"from the log a\.log, not the log b\.log"):
        once(tmp_path / "b.log", tmp_path / "state")
