"""Requirements, and the files that commands write."""

import json

import awkward
import numpy as np
import polars as pl
import pytest

import scorefold as sf

ROWS = pl.DataFrame(
    {
        "label": [0, 0, 1, 1, 0, 1, 0, 1, 0],
        "score": [0.1, 0.2, 0.8, 0.9, 0.6, 0.4, 0.3, 0.7, 0.2],
        "shop": ["a"] * 4 + ["b"] * 4 + ["=1+1"],
        "day": ["2026-03-14"] * 4 + ["2026-03-15"] * 5,
    }
)


def outcomes(verdicts):
    return {tuple(verdict.place.values()): verdict.outcome for verdict in verdicts}


def test_a_gate_holds_for_all_rows_and_every_slice_unless_it_says_otherwise():
    report = sf.evaluate(ROWS, by="shop", time="day", every="1d")
    found = outcomes(report.check("roc_auc >= 0.8"))
    assert found == {(): "passed", ("a",): "passed", ("b",): "failed", ("=1+1",): "failed"}
    assert report.check("roc_auc >= 0.8 overall") and not report.check("roc_auc >= 0.8 per shop")
    assert list(outcomes(report.check("recall@0.5 > 50% per window")).values()) == ["passed", "failed"]
    assert len(report.check("rows > 0 per window, shop")) == 3


def test_small_slices_are_listed_and_not_judged_but_some_slice_must_be():
    report = sf.evaluate(ROWS, by="shop")
    for least in ({"min_rows": 2}, {"min_positives": 1}):
        verdicts = report.check("roc_auc >= 0.75", **least)
        assert verdicts and outcomes(verdicts)["=1+1",] == "too little data"
    assert not report.check("roc_auc >= 0.1 per shop", min_rows=100)
    assert not sf.Accumulator().finalize().check("roc_auc >= 0", min_rows=100)


def test_a_gate_passes_only_if_the_whole_bound_does():
    accumulator = sf.Accumulator(max_bins=20)
    accumulator.update(*awkward.shape("balanced", 5000))
    report = accumulator.finalize()
    for name in ("roc_auc", "recall@0.37"):
        value, lower, upper = report.metric(name)
        assert report.check(f"{name} >= {lower}", f"{name} <= {upper}")
        assert not report.check(f"{name} > {lower}")
        (verdict,) = report.check(f"{name} >= {value}").failed
        assert "inside the bounds" in verdict.reason


def test_each_class_can_be_gated():
    accumulator = sf.Accumulator(classes=["x", "y", "z"])
    accumulator.update(["x", "y", "z"], np.eye(3)[[0, 1, 1]])
    found = outcomes(accumulator.finalize().check("recall >= 0.6", "recall >= 0.6 per class"))
    assert found == {(): "passed", ("x",): "passed", ("y",): "passed", ("z",): "failed"}


@pytest.mark.parametrize(
    "text",
    ["roc_auc", "roc_auc = 1", "print(1) > 0", "roc_auc >= nan", "auc > 0 or 1", "auc > 0 per town", ""],
)
def test_other_text_is_refused(text):
    with pytest.raises(sf.SettingsError):
        sf.evaluate(ROWS, by="shop").check(text)


def test_the_exit_status_tells_a_failed_gate_from_bad_usage(cli):
    ROWS.write_csv(cli.folder / "p.csv")
    command = ["evaluate", "p.csv", "--by", "shop", "--min-rows", 2, "--require", "recall@0.5 >= 0.5"]
    assert "1 too little data" in cli.text(*command)
    status, out, err = cli.run(
        *command, "--require", "f1 > 0.6", "--choose", "top=2", "--json", "--save", "s"
    )
    found = json.loads(out)
    assert (status, err, found["passed"]) == (1, "Failed: f1 > 0.6\n", False) and (cli.folder / "s").exists()
    assert [own["place"] for own in found["requirements"] if own["outcome"] == "failed"] == [{"shop": "b"}]
    assert found["choices"][0]["choice"]["threshold"] == 0.8
    assert 'Did you mean "recall"' in cli.error("evaluate", "nowhere", "--require", "recal > 0")


def test_the_tidy_table_is_written_with_text_as_text_and_never_over_other_data(cli):
    ROWS.write_csv(cli.folder / "p.csv")
    for name in ("t.parquet", "t.csv", "t.csv"):
        cli.text("evaluate", "p.csv", "--by", "shop", "--output", name)
    assert pl.read_parquet(cli.folder / "t.parquet").equals(sf.evaluate(ROWS, by="shop").to_frame())
    assert set(pl.read_csv(cli.folder / "t.csv")["shop"]) == {None, "a", "b", "'=1+1"}
    assert "exists" in cli.error("evaluate", "p.csv", "--output", "p.csv")
    assert ".parquet or .csv" in cli.error("evaluate", "p.csv", "--output", "t.xlsx")


def test_no_gate_passes_for_lack_of_rows_or_by_a_slip():
    assert not sf.evaluate(ROWS).check("roc_auc >= 0.5", min_rows=1000)
    assert not sf.Accumulator().finalize().check("fp <= 10")
    with pytest.raises(sf.SettingsError, match="runs from 0 to 1"):
        sf.evaluate(ROWS).check("fpr <= 5")
    with pytest.raises(sf.SettingsError, match="different thresholds"):
        sf.compare([sf.scan(ROWS, thresholds=cut) for cut in (0.3, 0.5)]).check("recall >= 0.5")


def test_a_page_replaces_only_a_page_of_its_own(cli):
    ROWS.write_csv(cli.folder / "p.csv")
    (cli.folder / "index.html").write_text("<h1>Mine</h1>")
    assert "exists" in cli.error("evaluate", "p.csv", "--html", "index.html")
    for _ in range(2):
        cli.text("evaluate", "p.csv", "--html", "report.html")
