import os
import shutil
import subprocess
import time

import awkward
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from oracle import near

import scorefold as sf


def write(path, rows=500, seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(awkward.shape("balanced", rows, seed), names=["label", "score"]), path, **options)


def resumed(folder, **options):
    """Return the accumulator, and how many rows were read for it."""
    read = [0]
    state = folder / "total.state"
    return sf.scan(folder, resume=state, progress=lambda rows, done: read.append(rows), **options), read[-1]


def test_a_grown_folder_is_read_only_where_it_is_new(predictions):
    assert resumed(predictions) == (sf.scan(predictions), 12_000)
    assert resumed(predictions) == (sf.scan(predictions), 0)
    write(predictions / "new" / "d.parquet")
    assert resumed(predictions) == (sf.scan(predictions), 500)
    assert sf.load(predictions / "total.state") == sf.scan(predictions)


def test_a_scan_continues_from_wherever_it_stopped(predictions):
    options = {
        "by": "country",
        "id": "id",
        "resume": predictions.parent / "total.state",
        "checkpoint_seconds": 0,
    }

    def stop(rows, done):
        if rows > 2500:
            raise KeyboardInterrupt

    total, stops = None, 0
    while total is None and stops < 20:
        try:
            total = sf.scan(predictions, progress=stop, **options)
        except KeyboardInterrupt:
            stops += 1
    assert stops > 2 and total == sf.scan(predictions, by="country")
    assert total.finalize().distinct_ids == 12_000 and not total.finalize().notes


def test_a_killed_scan_ends_with_the_counts_of_an_undisturbed_one(cli):
    write(cli.folder / "big.parquet", 600_000, row_group_size=5000)
    arguments = "evaluate", "big.parquet", "--resume", "total.state"
    running = subprocess.Popen(cli.command(*arguments, "--checkpoint-seconds", 0), cwd=cli.folder)
    while not (cli.folder / "total.state").exists() and running.poll() is None:
        time.sleep(0.01)
    running.kill()
    running.wait()
    assert 0 < sf.load(cli.folder / "total.state").finalize().rows < 600_000
    assert "interrupted" in cli.error("merge", "total.state", "--save", "merged")
    assert cli.json(*arguments)["notes"] == []
    assert sf.load(cli.folder / "total.state") == sf.scan(cli.folder / "big.parquet")


def test_a_changed_file_is_refused_and_the_state_is_kept(predictions):
    before = resumed(predictions)[0]
    write(predictions / "b.parquet")
    with pytest.raises(sf.InputError, match=r"b.parquet has changed since"):
        resumed(predictions, allow_removed=True)
    assert sf.load(predictions / "total.state") == before


def test_a_change_in_the_middle_of_a_long_file_is_seen(tmp_path):
    lines = ["label,score", *["0,0.25"] * 50_000]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    os.utime(tmp_path / "a.csv", (1, 1))
    resumed(tmp_path)
    lines[25_000] = "1,0.25"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(sf.InputError, match="has changed"):
        resumed(tmp_path)


@pytest.fixture
def days(tmp_path):
    for day in (1, 2):
        write(tmp_path / f"day={day}" / "part-0.parquet", seed=day)
    (tmp_path / "README").write_text("Not data.")
    resumed(tmp_path)
    return tmp_path


def test_a_dropped_partition_keeps_its_counts_only_if_allowed(days):
    shutil.rmtree(days / "day=1")
    write(days / "day=3" / "part-0.parquet", seed=3)
    with pytest.raises(sf.InputError, match=r"gone from the input: .*day=1/part-0.parquet.*allow-removed"):
        resumed(days)
    assert resumed(days, allow_removed=True)[0].finalize().rows == 1500


@pytest.mark.parametrize(
    "place", ["day=1/compacted.parquet", "all.parquet", "day=1/hour=0/part-0.parquet", "month=1/a.parquet"]
)
def test_a_compacted_partition_is_refused(days, place):
    (days / "day=1" / "part-0.parquet").unlink()
    write(days / place, seed=1, compression="zstd")
    with pytest.raises(sf.InputError, match="compacted or moved"):
        resumed(days, allow_removed=True)


def test_compaction_is_refused_when_the_old_file_goes_only_later(days):
    write(days / "day=1" / "compacted.parquet", seed=1, compression="zstd")
    resumed(days)
    (days / "day=1" / "part-0.parquet").unlink()
    with pytest.raises(sf.InputError, match="compacted or moved"):
        resumed(days, allow_removed=True)


def test_files_without_rows_are_not_taken_for_compaction(days):
    (days / "day=1" / "part-0.parquet").unlink()
    (days / "day=1" / "NOTES").write_text("Expired.")
    write(days / "day=1" / "empty.parquet", rows=0)
    assert resumed(days, allow_removed=True)[0].finalize().rows == 1000
    with pytest.raises(sf.InputError, match="Exact areas need all rows"):
        sf.evaluate(days, resume=days / "total.state", allow_removed=True, exact=True)


def test_a_half_counted_file_cannot_be_dropped(predictions):
    def stop(rows, done):
        if rows > 2500:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sf.scan(predictions, resume=predictions / "total.state", checkpoint_seconds=0, progress=stop)
    (predictions / "a.parquet").unlink()
    with pytest.raises(sf.InputError, match="only some of its rows"):
        resumed(predictions, allow_removed=True)


def test_a_moved_partition_is_refused(days):
    (days / "day=1").rename(days / "day=01")
    with pytest.raises(sf.InputError, match="compacted or moved"):
        resumed(days, allow_removed=True)


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ({"weight": "score"}, "weight"),
        ({"where": "score > 0.1"}, "filter"),
        ({"thresholds": 0.2}, "thresholds"),
    ],
)
def test_other_options_than_those_saved_are_refused(days, option, named):
    with pytest.raises(sf.SettingsError, match=named):
        resumed(days, **option)


def test_a_file_that_was_skipped_is_tried_again(days):
    (days / "late.parquet").write_bytes(b"PAR1 half written")
    assert any("late" in name for name in resumed(days, skip_bad_files=True)[0].finalize().bad_files)
    write(days / "late.parquet")
    report = resumed(days, skip_bad_files=True)[0].finalize()
    assert report.rows == 1500 and not any("late" in name for name in report.bad_files)


def test_an_exact_pass_covers_the_rows_of_earlier_runs(days):
    options = {"exact": True, "max_bins": 9, "resume": days / "coarse.state"}
    sf.evaluate(days, **options)
    write(days / "day=3" / "part-0.parquet", seed=3)
    assert list(sf.evaluate(days, **options).roc_auc) == near(list(sf.evaluate(days).roc_auc))


def test_only_a_state_is_resumed(cli, predictions):
    assert "no scorefold state" in cli.error("evaluate", predictions, "--resume", predictions / "a.parquet")
    assert "is for files" in cli.error("evaluate", "-", "--resume", "total.state")
