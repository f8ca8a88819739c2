import numpy as np
import polars as pl
import pytest
from oracle import near, placements
from scipy.stats import binomtest, norm

import scorefold as sf

MODELS = ["a", "b", "c"]


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    labels = (random.random(3000) < 0.3).astype(int)
    shared = random.normal(labels * 1.5)
    a, b, c = (1 / (1 + np.exp(random.normal(-shared, noise))) for noise in (0.3, 0.5, 0.4))
    return pl.DataFrame(
        {"label": labels, "a": a, "b": b.astype(np.float32), "c": c.round(1), "k": labels.cumsum() % 3}
    )


def assert_tests_are_right(comparison, frame, tolerance=1e-9):
    labels = frame["label"].to_numpy()
    for found in comparison.differences:
        a, b = frame[found.a].to_numpy(), frame[found.b].to_numpy()
        if found.metric == "roc_auc":
            gaps = [
                one - other for one, other in zip(placements(labels, a), placements(labels, b), strict=True)
            ]
            spread = np.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps))
            assert found.difference.lower - 1e-12 <= gaps[0].mean() <= found.difference.upper + 1e-12
            assert found.interval == near(norm.interval(0.95, gaps[0].mean(), spread), tolerance)
            assert found.p_value == near(2 * norm.sf(abs(gaps[0].mean()) / spread), 100 * tolerance)
        else:
            cut = float(found.metric.partition("@")[2])
            first, second = (a >= cut) == labels, (b >= cut) == labels
            expected = binomtest(int((first & ~second).sum()), int((first != second).sum())).pvalue
            assert found.p_value == pytest.approx(expected, rel=1e-9)
            assert found.difference.value == near(first.mean() - second.mean())


@pytest.mark.parametrize("thresholds", [[0.5], [0.3, 0.7, 0.9]])
def test_paired_tests_are_delongs_and_mcnemars(frame, tmp_path, thresholds):
    frame.write_parquet(tmp_path / "p.parquet", row_group_size=500)
    options = {"thresholds": thresholds, "by": "k"}
    comparison = sf.compare(tmp_path, score=MODELS, **options)
    assert comparison.paired and len(comparison.differences) == 3 * (1 + len(thresholds))
    assert_tests_are_right(comparison, frame)
    for name in MODELS:
        alone = sf.evaluate(frame, score=name, **options)
        assert comparison.reports[name].by("k")[1].at(thresholds[0]) == alone.by("k")[1].at(thresholds[0])


def test_binned_scores_give_nearly_the_same_test(frame):
    assert_tests_are_right(sf.compare(frame, score=MODELS, max_bins=1000), frame, 1e-4)


def test_a_row_counts_for_all_models_or_for_none(frame):
    def without(name, step):
        return pl.when(pl.row_index() % step > 0).then(name)

    holes = frame.with_columns(without("a", 7), without("b", 11), without("label", 13), keep=pl.col("k") > 0)
    comparison = sf.compare(holes, score=MODELS, mask="keep")
    assert {report.rows for report in comparison.reports.values()} == {len(holes.filter("keep").drop_nulls())}
    assert_tests_are_right(comparison, holes.filter("keep").drop_nulls())
    assert any("skipped for all" in note for note in comparison.notes)


def test_a_model_does_not_differ_from_itself(frame):
    found = sf.compare(frame.with_columns(b="a"), score=["a", "b"]).differences
    assert [own.p_value for own in found] == [1, 1]


def test_weights_withhold_the_tests(frame):
    comparison = sf.compare(frame, score=["a", "b"], weight="k")
    assert comparison.differences == [] and "withheld" in comparison.notes[-1]


def test_saved_states_are_compared_as_unpaired(frame, cli):
    sides = []
    for name, rows in (("a", frame[:1500]), ("b", frame[1500:])):
        sf.scan(rows, score=name).save(cli.folder / f"{name}.state")
        sides.append(placements(rows["label"].to_numpy(), rows[name].to_numpy()))
    found = cli.json("compare", "a.state", "b.state")
    spread = np.sqrt(sum(side.var(ddof=1) / len(side) for own in sides for side in own))
    assert not found["paired"] and [model["key"] for model in found["models"]] == ["a", "b"]
    assert found["differences"][0]["p_value"] == near(
        2 * norm.sf(abs(sides[0][0].mean() - sides[1][0].mean()) / spread)
    )
    assert "unpaired" in cli.text("compare", "a.state", "b.state")


def test_the_two_model_table_is_reproduced(data, cli):
    text = cli.text("compare", data / "two_models.csv", "--score", "plain", "--score", "oversampled")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    expected = (
        "ROC-AUC 0.8205 0.8183|Average precision 0.5455 0.5353|PR-AUC (trapezoid) 0.5425 0.5317|"
        "Accuracy 0.9910 0.9890|Precision 0.8889 0.5556|Recall 0.3200 0.6000|F1 0.4706 0.5769|"
        "True positives 8 15|False positives 1 12|False negatives 17 10|True negatives 1,974 1,963|"
        "F1 0.6190 0.6190|True positives 13 13|False positives 4 4"
    )
    assert set(expected.split("|")) <= set(lines)


def test_what_cannot_be_compared_is_refused(frame, cli):
    for options, message in [
        ({"score": "a"}, "2 to 32 models"),
        ({"score": MODELS, "exact": True}, "without exact"),
        ({"score": ["a", "x"]}, 'no column "x"'),
    ]:
        with pytest.raises(sf.ScorefoldError, match=message):
            sf.compare(frame, **options)
    with pytest.raises(sf.InputError, match=r'row 1 .*column "b": "x" is not a number'):
        sf.compare(frame.with_columns(b=pl.lit("x")), score=MODELS)
    with pytest.raises(sf.SettingsError, match="differ in positive"):
        sf.compare([sf.scan(frame, score="a"), sf.scan(frame, score="a", positive=0)])
    assert "only once" in cli.error(
        "compare", "-", "--score", "a", "--score", "b", stdin=frame.write_csv().encode()
    )
