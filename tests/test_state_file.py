import json
import os
from pathlib import Path

import awkward
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from oracle import near

import scorefold as sf

SAVED = Path(__file__).parent / "saved"


def example(task):
    """Rows made by arithmetic alone, so that they are the same with any version of any library."""
    row = np.arange(400)
    scores = (row[:, None] * [37, 53, 71] % 101) / 128
    others = {"by": {"shop": [["a", 7, None][i % 3] for i in row]}, "time": 1_773_446_400 + row * 400}
    settings = {"by": "shop", "every": "1d", "timezone": "Europe/Berlin", "max_bins": 24}
    if task == "binary":
        accumulator = sf.Accumulator([0.25, 0.5], positive="fraud", ignore_label="skip", **settings)
        labels = [["ok", "fraud", "ok", None, "ok", "skip", "fraud"][i % 7] for i in row]
        accumulator.update(labels, np.where(row % 50, scores[:, 0], np.nan), weights=row % 5 / 4, **others)
    elif task == "multiclass":
        accumulator = sf.Accumulator(classes=["cat", "dog", "eel"], top_k=2, **settings)
        accumulator.update(np.array(["cat", "dog", "eel"])[row * row % 7 % 3], scores, **others)
    else:
        accumulator = sf.Accumulator(classes=3, multilabel=True, **settings)
        accumulator.update(row[:, None] % [2, 5, 7] == 0, scores, predictions=scores > 0.25, **others)
    return accumulator


def values(report):
    return report.to_frame()["value"].to_numpy()


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_file_of_format_1_opens_whole(task):
    saved, fresh = sf.load(SAVED / f"format-1-{task}.state"), example(task)
    assert saved == fresh
    assert values(saved.finalize()) == near(values(fresh.finalize()))
    assert (saved + fresh).finalize().rows == 2 * fresh.finalize().rows
    with pytest.raises(sf.MergeError, match="both have counted"):
        sf.merge(saved, SAVED / f"format-1-{task}.state")


def tagged(model):
    accumulator = sf.Accumulator(tags={"model": model, "site": "x"}, part="mon")
    accumulator.update([0, 1, 1], [0.25, 0.5, 0.125], ids=["a", 7, "a"])
    return accumulator


def test_tags_parts_and_ids_of_format_1_open_whole():
    saved = sf.load(SAVED / "format-1-tagged.state")
    assert saved == tagged("v1") + tagged("v2") and saved.tags == {"site": "x"}
    assert sf.merge(saved, tagged("v1"), duplicates="count").finalize().distinct_ids == 4
    with pytest.raises(sf.MergeError, match='the part "mon"'):
        saved + tagged("v2")


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_saving_loses_nothing(task, tmp_path):
    original = example(task)
    original.save(path := tmp_path / "new" / "day.state")
    loaded = sf.load(path).finalize()
    assert loaded.to_frame()[:, :-5].equals(original.finalize().to_frame()[:, :-5])
    ends = [report.to_frame()[:, -5:].to_numpy() for report in (loaded, original.finalize())]
    assert ends[0] == near(ends[1])


def test_duckdb_can_query_a_state(tmp_path):
    accumulator = example("binary")
    accumulator.save(tmp_path / "day.state")
    query = """
        SELECT sum(sum) FROM read_parquet(?)
        WHERE kind = 'thresholds' AND section = '["shop"]' AND slice = '{"shop":"a"}'
          AND name = 'positives' AND score >= 0.25"""
    (tp,) = duckdb.execute(query, [str(tmp_path / "day.state")]).fetchone()
    assert tp == accumulator.finalize().by("shop")["a"].at(0.25).tp > 0


def test_a_flipped_bit_or_a_cut_never_gives_other_numbers():
    accumulator = sf.Accumulator(max_bins=50)
    accumulator.update(*awkward.shape("balanced", 500))
    content, random, refused = accumulator.to_bytes(), np.random.default_rng(0), 0
    expected = sf.from_bytes(content).finalize().to_dict()
    for position in random.integers(0, len(content), 1200):
        damaged = bytearray(content)
        damaged[position] ^= 1 << int(random.integers(8))
        try:
            assert sf.from_bytes(bytes(damaged)).finalize().to_dict() == expected
        except sf.StateError:
            refused += 1
    assert refused > 300
    for size in range(0, len(content), 97):
        with pytest.raises(sf.StateError, match="damaged, cut short"):
            sf.from_bytes(content[:size])


def test_a_newer_format_and_other_files_are_refused_by_name(tmp_path):
    table = pa.table({"label": [0, 1]})
    header = {"scorefold": json.dumps({"format_version": 2})}
    pq.write_table(table.replace_schema_metadata(header), tmp_path / "newer.state")
    pq.write_table(table, tmp_path / "rows.parquet")
    for name, message in (("newer.state", "Upgrade"), ("rows.parquet", "use evaluate"), ("gone", "No such")):
        with pytest.raises(sf.StateError, match=f"{name} .*{message}"):
            sf.load(tmp_path / name)


def test_an_interrupted_save_leaves_the_old_state_and_nothing_else(tmp_path, monkeypatch):
    example("binary").save(path := tmp_path / "day.state")
    before = path.read_bytes()

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        example("multiclass").save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before
