"""What the charts hold, against scikit-learn and NumPy."""

import awkward
import numpy as np
import pytest
import subjects
from scipy.stats import binomtest
from sklearn import calibration, metrics

from scorefold.render.charts import Cast, charts_of
from scorefold.render.words import cut


def chart(subject, kind):
    return charts_of(subject, [kind])[kind][0]


def hovered(series):
    """Return the threshold, x and y of the points that have a hover text."""
    points = zip(series.tips, series.x, series.y, strict=True)
    return np.array([(float(tip.split()[1]), x, y) for tip, x, y in points if tip])


def recount(labels, flagged, weights=None):
    weights = np.ones(len(labels), int) if weights is None else weights
    return [weights[(labels == label) & (flagged == side)].sum() for side in (1, 0) for label in (1, 0)]


@pytest.mark.parametrize("max_bins", [200, 1 << 16])
@pytest.mark.parametrize("name", awkward.SHAPES)
def test_every_stop_has_the_counts_of_the_threshold_that_it_shows(name, max_bins):
    labels, scores = awkward.shape(name, 5000)
    settings = {"max_bins": max_bins, "thresholds": [0.003, 0.7]}
    (line,) = Cast(subjects.report(labels, scores, settings=settings)).lines
    assert {"0.003", "0.7"} < set(map(cut, line.stops)) and len(line.stops) < 500
    for stop in line.stops:
        counts = stop.counts
        assert [counts.tp, counts.fp, counts.fn, counts.tn] == recount(labels, scores >= float(cut(stop)))


def test_awkward_rows_give_exact_stops_and_plots_that_keep_to_their_axes():
    for seed in range(80):
        random = np.random.default_rng(seed)
        size = random.integers(1, 120)
        labels, weights = random.integers(2, size=size), awkward.weights(random, size)
        scores, settings = awkward.scores(random, size, seed % 2), {"max_bins": random.choice([1, 6, 500])}
        cast = Cast(subjects.report(labels, scores, weights=weights, settings=settings))
        for stop in (stop for line in cast.lines for stop in line.stops):
            expected = recount(labels, scores >= float(cut(stop)), weights)
            assert list(vars(stop.counts).values()) == pytest.approx(expected), seed
        plots = charts_of(cast, ["roc", "pr", "scores", "thresholds", "calibration"]).values()
        for plot, series in [(own, series) for some in plots for own in some for series in own.series]:
            for axis, values in ((plot.x, series.x), (plot.y, series.y)):
                shares = (np.array(values) - axis.low) / (axis.high - axis.low)
                assert not (np.abs(shares - 0.5) > 0.501).any(), seed


def test_stops_of_weighted_logits_are_probabilities():
    (labels, logits), weights = awkward.shape("logits", 3000), np.linspace(0, 3, 3000)
    (line,) = Cast(subjects.report(labels, logits, weights=weights, settings={"logits": True})).lines
    for stop in line.stops:
        expected = recount(labels, awkward.sigmoid(logits) >= float(cut(stop)), weights)
        assert [stop.counts.tp, stop.counts.fp, stop.counts.fn, stop.counts.tn] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["balanced", "fraud", "fallback score", "many zeros", "credit score"])
def test_thinned_curves_keep_to_those_of_scikit_learn(name):
    labels, scores = awkward.shape(name, 30_000)
    report = subjects.report(labels, scores)
    roc, pr = (chart(report, kind).series[0] for kind in ("roc", "pr"))
    fpr, tpr, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    assert set(zip(roc.x, roc.y, strict=True)) <= set(zip(fpr, tpr, strict=True))
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    assert set(map(tuple, hovered(pr)[:, 1:])) <= set(zip(recall, precision, strict=True))
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(metrics.roc_auc_score(labels, scores), abs=2e-3)
    assert np.trapezoid(pr.y, pr.x) == pytest.approx(
        metrics.average_precision_score(labels, scores), abs=3e-3
    )


def test_a_short_pr_curve_encloses_exactly_the_average_precision_above_its_prevalence_line():
    labels, scores = awkward.shape("balanced", 200)
    curve, prevalence = chart(subjects.report(labels, scores.round(1)), "pr").series
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(
        metrics.average_precision_score(labels, scores.round(1))
    )
    assert prevalence.y == (labels.mean(),) * 2


def test_metrics_by_threshold_are_those_of_scikit_learn():
    labels, scores = awkward.shape("balanced", 60)
    plot = chart(subjects.report(labels, scores), "thresholds")
    oracles = (metrics.precision_score, metrics.recall_score, metrics.f1_score)
    for series, oracle in zip(plot.series, oracles, strict=True):
        for threshold, x, y in hovered(series)[:-1:6]:
            assert (x, y) == pytest.approx((threshold, oracle(labels, scores >= threshold)))


@pytest.mark.parametrize(("max_bins", "slack"), [(1 << 16, 1e-12), (300, 4e-3)])
def test_bars_are_numpys_histogram_of_each_label(max_bins, slack):
    labels, scores = awkward.shape("balanced", 20_000)
    plot = chart(subjects.report(labels, scores, settings={"max_bins": max_bins}), "scores")
    for label, series in enumerate(plot.series):
        counts, _ = np.histogram(scores[labels == label] + 2e-7, 50, (0, 1))
        assert series.y == pytest.approx(counts / counts.sum(), abs=slack)


@pytest.mark.parametrize("name", awkward.SHAPES)
def test_scores_of_any_shape_spread_over_the_axis_and_outliers_stay_at_its_ends(name):
    labels, scores = awkward.shape(name, 20_000)
    scores[:2] = (-np.inf, 1e30) if scores.max() > 1 else (0, 1)
    plot = chart(subjects.report(labels, scores), "scores")
    shares = plot.series[0].y ** (2 if "root" in plot.y.title else 1)
    assert shares.sum() == pytest.approx(1) and (shares > 0.002).sum() >= 14
    assert len({text for _, text in plot.x.ticks}) == len(plot.x.ticks) > 2


@pytest.mark.parametrize("name", ["fraud", "near one", "overconfident", "credit score"])
def test_each_tick_lies_at_the_score_that_it_names(name):
    (line,) = Cast(subjects.report(*awkward.shape(name, 20_000))).lines
    for at, text in line.axis("").ticks:
        score = 1 - float(text[2:]) if text.startswith("1-") else float(text)
        assert line.scale.place(np.array(score)) == pytest.approx(at)


@pytest.mark.parametrize(("name", "bins"), [("balanced", 10), ("fraud", 100)])
def test_calibration_is_that_of_scikit_learn(name, bins):
    labels, scores = awkward.shape(name, 20_000)
    series = chart(subjects.report(labels, scores), "calibration").series[0]
    observed, mean = calibration.calibration_curve(labels, scores, n_bins=bins)
    assert (series.x, series.y) == (pytest.approx(mean), pytest.approx(observed))
    first = labels[scores <= 1 / bins]
    ends = binomtest(first.sum(), len(first)).proportion_ci(method="wilson")
    assert [end[0] for end in series.confidence] == pytest.approx(list(ends))


def amounts(matrix):
    return np.array([[int(text.replace(",", "")) for text in row] for row in matrix.cells])


@pytest.mark.parametrize("count", [4, 40])
def test_the_heat_map_is_the_confusion_matrix_with_the_worst_mistake_in_it(count):
    labels, scores = subjects.class_rows(count)
    matrix = chart(subjects.classes(list(range(count))), "confusion")
    whole, kept = (
        metrics.confusion_matrix(labels, scores.argmax(1)),
        [int(n) for n in matrix.rows if n.isdigit()],
    )
    shown = amounts(matrix)[: len(kept), : len(kept)]
    assert (shown == whole[np.ix_(kept, kept)]).all() and amounts(matrix).sum() == len(labels)
    assert (shown - np.diag(shown.diagonal())).max() == (whole - np.diag(whole.diagonal())).max()


def test_the_multilabel_heat_map_has_the_four_counts_of_each_class():
    labels, scores = subjects.class_rows(3)
    expected = metrics.multilabel_confusion_matrix(np.eye(3)[labels], scores >= 0.5).reshape(3, 4)[:, ::-1]
    assert (amounts(chart(subjects.made("multilabel"), "confusion")) == expected).all()


def test_slices_and_windows_have_their_own_values_and_a_tiny_slice_does_not_lead():
    labels, scores = awkward.shape("balanced", 3000)
    shops, days = np.array(["a", "bad", "c"])[np.arange(3000) % 3].astype("U4"), np.arange(3000) % 4
    scores = np.where(shops == "bad", np.roll(scores, 1), scores)
    shops[:2], labels[:2], scores[:2] = "tiny", (0, 1), (0.9, 0.1)
    settings, time = {"by": "shop", "every": "1d"}, days.astype("datetime64[D]")
    report = subjects.report(labels, scores, settings=settings, by={"shop": shops}, time=time)
    ranking, series = chart(report, "slices"), chart(report, "time").series[0]
    names = [row[0] for row in ranking.table.rows]
    assert names[0] == "bad" and series.x == [day * 86400 for day in range(4)]
    for drawn, parts in (
        (ranking.series[0], [shops == n for n in names]),
        (series, [days == d for d in range(4)]),
    ):
        assert drawn.y == pytest.approx([metrics.roc_auc_score(labels[rows], scores[rows]) for rows in parts])
        assert (drawn.confidence[0] <= drawn.y).all() and (drawn.y < drawn.confidence[1]).all()


def test_coarse_bins_show_as_bounds_apart_from_the_confidence_intervals_and_cost_digits():
    labels, scores = awkward.shape("balanced", 4000)
    settings = {"by": "shop", "max_bins": 40}
    ranking = chart(subjects.report(labels, scores, settings=settings, by={"shop": ["a"] * 4000}), "slices")
    (lower,), (upper,) = ranking.series[0].binning
    assert lower < metrics.roc_auc_score(labels, scores) < upper
    row = dict(zip(ranking.table.columns, ranking.table.rows[0], strict=True))
    assert (
        len(row["ROC-AUC"]) <= len("0.85") and "±" in row["Binning bounds"] and row["95% confidence interval"]
    )


@pytest.mark.parametrize("kind", ["roc", "pr", "thresholds", "calibration", "slices", "time"])
def test_compared_models_share_a_plot(kind):
    old, new = chart(subjects.made("paired"), kind).series[:2]
    assert old.name.startswith(subjects.HOSTILE[2]) and new.name.startswith(subjects.HOSTILE[3])
    assert old.color != new.color and list(old.y) != list(new.y)
