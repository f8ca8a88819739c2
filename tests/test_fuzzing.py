"""Damaged files and random text give a clear error or numbers, and never a crash."""

import io
import json
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from drawn import report_of, seeds
from hypothesis import given, settings
from hypothesis import strategies as st

import scorefold as sf

RANDOM = np.random.default_rng(0)
TABLE = pa.table(
    {
        "label": RANDOM.integers(0, 2, 40),
        "score": RANDOM.random(40).round(3),
        "k": RANDOM.integers(0, 3, 40),
        "both": RANDOM.dirichlet([1, 1], 40).tolist(),
    }
)
ROWS = TABLE.drop_columns("both").to_pylist()
TEXTS = {
    "csv": "label,score,k\n" + "".join("{label},{score},{k}\n".format(**row) for row in ROWS),
    "jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
}
MARKS = [
    *",;\t|\"'{}[]:\\\n\r\0 .-e",
    "\ufeff",
    "null",
    "NaN",
    "1e999",
    "9" * 30,
    "true",
    "é",
    '""',
    "[[" * 600,
]
many = settings(max_examples=settings().max_examples * 3)


def words(*choices):
    return st.lists(st.sampled_from(choices) | st.text(max_size=2), max_size=7).map("".join)


@pytest.mark.parametrize("options", [{"by": "k"}, {"score": "both"}], ids=str)
def test_a_damaged_parquet_footer_gives_an_error_or_the_same_areas(tmp_path, options):
    pq.write_table(TABLE, sink := io.BytesIO(), row_group_size=20, store_schema=False)
    content, expected = sink.getvalue(), sf.evaluate(TABLE, **options).roc_auc
    for place in range(len(content) - 8 - int.from_bytes(content[-8:-4], "little"), len(content)):
        damaged = bytearray(content)
        damaged[place] ^= 6
        (path := tmp_path / "a.parquet").write_bytes(damaged)
        with suppress(sf.ScorefoldError):
            report = sf.evaluate(path, threads=1, **options)
            # A footer has no checksum, so a flip that gives the labels another type makes a valid file.
            retyped = pq.read_schema(path).field("label").type != pa.int64()
            assert report.rows == len(TABLE) and (report.roc_auc == expected or retyped), place


@many
@given(seed=seeds, suffix=st.sampled_from(list(TEXTS)))
def test_damage_to_one_line_of_text_loses_no_other_line_in_silence(tmp_path, seed, suffix):
    random, lines = np.random.default_rng(seed), TEXTS[suffix].splitlines(keepends=True)
    number = random.integers(len(lines))
    for _ in range(random.integers(1, 4)):
        line, at = lines[number], random.integers(len(lines[number]))
        lines[number] = (
            line[:at] + MARKS[random.integers(len(MARKS))] + line[at + random.integers(2) : -1] + "\n"
        )
    (path := tmp_path / f"a.{suffix}").write_text("".join(lines), newline="")
    with suppress(sf.ScorefoldError):
        report = sf.evaluate(path, by="k", threads=1)
        assert len(ROWS) - 1 <= report.rows + report.unlabeled + report.skipped <= len(ROWS) + 3


@many
@given(
    words(
        "roc_auc",
        "recall",
        "f",
        "top",
        "lift",
        "micro.",
        "@",
        ">=",
        "<",
        "=",
        ":",
        "%",
        " per ",
        "k",
        ",",
        "0",
        ".5",
        "1e999",
        "-",
        "cost",
        "_accuracy",
    )
)
def test_any_gate_metric_or_aim_is_understood_or_refused(text):
    report = report_of(TABLE["label"], TABLE["score"], by={"k": TABLE["k"]})
    for read in (report.check, report.metric, report.interval, report.choose):
        for whole in (text, f"{text} >= 0", f"recall@{text}", f"top={text}"):
            with suppress(sf.SettingsError):
                read(whole)


@many
@given(
    words(
        "2026",
        "-",
        "03",
        "14",
        "T",
        "9:30",
        "Z",
        "+01:00",
        ".",
        "/",
        " ",
        "Mar",
        "0",
        "9" * 12,
        "h",
        "mo",
        "GB",
    )
)
def test_any_time_or_length_is_understood_or_refused(text):
    with suppress(sf.ScorefoldError):
        accumulator = sf.Accumulator(every="1d", timezone="Europe/Berlin")
        accumulator.update([1], [0.5], time=[text])
        assert accumulator.finalize().to_dict()["windows"][0]["report"]["rows"] == 1
    with suppress(sf.ScorefoldError):
        sf.Accumulator(every="1h").select(since=text)
    with suppress(sf.ScorefoldError):
        sf.Accumulator(every=text)
    with suppress(sf.ScorefoldError):
        sf.evaluate(TABLE, exact=True, memory_limit=text)


@many
@given(
    words(
        "k",
        "score",
        " > ",
        " = ",
        " AND ",
        " OR ",
        "NOT ",
        " IN ",
        " IS NULL",
        "(",
        ")",
        ",",
        "1",
        "'a'",
        "9" * 20,
        "'2026-03-14'",
        " / ",
    )
)
def test_any_filter_is_understood_or_refused(text):
    for where in (text, f"k{text}"):
        with suppress(sf.ScorefoldError):
            assert sf.evaluate(TABLE, where=where).rows <= len(TABLE)
