import numpy as np
import pytest
from monitor.served import BAD, GOOD, at, model, numbers, saved
from scipy.stats import ks_2samp
from sklearn import metrics

import scorefold as sf
from scorefold.monitor.outputs.reference import Reference
from scorefold.monitor.plan import Plan


def psi(old, new):
    cuts = np.quantile(old, np.arange(1, 10) / 10, method="inverted_cdf")
    a, b = (np.bincount(np.searchsorted(cuts, own), minlength=10) + 0.5 for own in (old, new))
    a, b = a / a.sum(), b / b.sum()
    return np.sum((b - a) * np.log(b / a))


def counted(labels, scores, **settings):
    accumulator = sf.Accumulator(**settings)
    accumulator.update(labels, scores)
    return accumulator


def compared(old, new, **settings):
    """Return a reference of labels and scores, and the report of other scores with a monitor's bins."""
    plan = Plan.of(settings)
    live = counted([None] * len(new), new, **{"max_bins": plan.settings.max_bins} | settings).finalize()
    return Reference(counted(*old, **settings | {"max_bins": 1 << 16}), plan), live


@pytest.mark.parametrize("rows, tolerance", [(3000, 1e-12), (200_000, 2e-3)])
@pytest.mark.parametrize("gap", [GOOD, 1.7, BAD])
def test_drift_is_that_of_numpy_and_scipy(rows, tolerance, gap):
    old, new = model(rows), model(rows // 2, gap, seed=1)[1]
    reference, live = compared(old, new)
    drift, distance = reference.drift(live), ks_2samp(old[1], new, method="asymp").statistic
    assert drift["psi"].value == pytest.approx(psi(old[1], new), abs=tolerance, rel=10 * tolerance)
    assert distance - tolerance <= drift["drift_ks"].value <= distance + 1e-12
    assert (drift["psi"].ci_low == 0) == (drift["drift_ks"].ci_low == 0) == (gap == GOOD)


def test_coarser_bins_and_ties_are_not_taken_for_drift():
    labels, scores = model(100_000)
    scores[::4] = 0.0731
    reference, live = compared((labels, scores), scores, max_bins=40)
    assert [own.value for own in reference.drift(live).values()] == pytest.approx([0, 0], abs=1e-12)


@pytest.mark.parametrize("old, new", [([0.1] * 30 + [0.9] * 970, [0.1, 0.9]), ([0.5], [0.4]), ([0.5], [0.6])])
def test_drift_among_few_distinct_scores_is_seen(old, new):
    old, new = np.resize(old, 1000), np.resize(new, 1000)
    reference, live = compared((np.arange(1000) % 2, old), new)
    assert reference.drift(live)["psi"].ci_low > 0.5


def test_the_intervals_cover_the_truth():
    truth_old, (labels, scores) = model(400_000, seed=1000)[1], model(400_000, 1.5, seed=1001)
    truth = {
        "psi": psi(truth_old, scores),
        "drift_ks": ks_2samp(truth_old, scores).statistic,
        "roc_auc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
        "recall@0.5": metrics.recall_score(labels, scores >= 0.5),
    }
    covered = dict.fromkeys(truth, 0)
    for seed in range(100):
        reference, live = compared(model(4000, seed=seed), model(2000, 1.5, seed=seed + 100)[1])
        for name, own in (reference.drift(live) | reference.estimates(live, [*truth][2:])).items():
            covered[name] += own.ci_low <= truth[name] <= own.ci_high
            assert own.ci_high - own.ci_low < 0.45
    assert min(covered.values()) >= 88, covered


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("gap, prevalence", [(GOOD, 0.3), (1.0, 0.3), (1.4, 0.02)])
def test_estimates_foresee_the_labels_even_of_miscalibrated_scores(gap, prevalence, logits):
    def warped(scores):
        return np.log(scores / (1 - scores)) / 2 if logits else np.sqrt(scores)

    old, (labels, scores) = model(400_000, prevalence=prevalence), model(200_000, gap, 1, prevalence)
    reference, live = compared((old[0], warped(old[1])), warped(scores), logits=logits, thresholds=[0.4])
    flagged = warped(scores) >= (np.log(0.4 / 0.6) if logits else 0.4)
    truth = {
        "roc_auc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
        "precision@0.4": metrics.precision_score(labels, flagged),
        "f1@0.4": metrics.f1_score(labels, flagged),
        "prevalence": labels.mean(),
    }
    estimates = {name: own.value for name, own in reference.estimates(live, truth).items()}
    assert estimates == pytest.approx(truth, abs=0.015)


def test_an_estimate_is_scikit_learns_metric_of_the_expected_labels():
    (labels, old), new = model(50_000), model(5000, 1.0, seed=1)[1]
    old, new = old.round(1).astype(np.float32), new.round(1).astype(np.float32)
    rates = np.array([labels[old == score].mean() for score in new])
    twice = np.repeat([1, 0], len(new)), np.tile(new, 2)
    weights = {"sample_weight": np.concatenate([rates, 1 - rates])}
    reference, live = compared((labels, old), new, thresholds=[0.7])
    expected = {
        "roc_auc": metrics.roc_auc_score(*twice, **weights),
        "average_precision": metrics.average_precision_score(*twice, **weights),
        "recall@0.7": metrics.recall_score(twice[0], twice[1] >= np.float32(0.7), **weights),
    }
    assert {name: own.value for name, own in reference.estimates(live, expected).items()} == pytest.approx(
        expected
    )


def test_a_slice_is_compared_with_the_same_slice(tmp_path):
    def rows(seed):
        parts = model(3000, GOOD, seed), model(3000, BAD, seed + 1)
        return *map(np.concatenate, zip(*parts, strict=True)), {"c": np.repeat(["a", "b"], 3000)}

    reference, (labels, scores, by) = saved(tmp_path / "r.state", *rows(0)), rows(2)
    by["c"][:100] = "n"
    with sf.Monitor(state=tmp_path / "m", by="c", reference=reference, listen=0) as monitor:
        monitor.update(labels, scores, by=by)
        drift = {own["slice"]: own["drift"] for own in numbers(monitor)["views"]["current"]["slices"]}
    assert drift["n"] == {} and drift["a"]["psi"]["value"] < 0.02 and drift["b"]["psi"]["value"] < 0.02


def test_of_several_classes_the_furthest_counts(tmp_path):
    random = np.random.default_rng(0)
    old, new = random.dirichlet([1, 1, 1], 2000), random.dirichlet([1, 1, 3], 2000)
    labels = random.integers(3, size=2000)
    reference = saved(tmp_path / "r.state", labels, old, classes=3)
    with sf.Monitor(state=tmp_path / "m", classes=3, top_k=2, reference=reference, listen=0) as monitor:
        monitor.update(labels, new)
        view = numbers(monitor)["views"]["current"]
    assert view["whole"]["drift"]["psi"]["value"] == pytest.approx(max(map(psi, old.T, new.T)))
    assert view["estimates"] == {} and [own["slice"] for own in view["slices"]] == ["0", "1", "2"]


def test_a_folder_gives_columns_their_reference_and_calibrates_on_final_windows_only(tmp_path):
    random, (labels, scores), ids = np.random.default_rng(0), model(40_000), np.arange(40_000)
    old, new = random.normal(0, 1, 40_000), random.normal(0.5, 1, 40_000)
    with sf.Monitor(state=tmp_path / "r", watch="x", label_wait="1d") as monitor:
        monitor.update(
            scores=scores, ids=ids, time=np.append(at(0, 20_000), at(1, 20_000)), columns={"x": old}
        )
        sent = (ids < 20_000) | (labels == 1)  # In the second window, only the positives have come so far.
        monitor.update_labels(ids[sent], labels[sent])
    with sf.Monitor(state=tmp_path / "m", watch="x", reference=tmp_path / "r", listen=0) as monitor:
        monitor.update(scores=scores, columns={"x": new})
        view = numbers(monitor)["views"]["current"]
    column = view["columns"]["x"]
    assert view["estimates"]["prevalence"]["value"] == pytest.approx(0.3, abs=0.01)
    assert column["drift"]["drift_ks"]["value"] == pytest.approx(ks_2samp(old, new).statistic, abs=0.03)
    assert column["drift"]["psi"]["value"] == pytest.approx(psi(old, new), abs=0.06)
    assert all(abs((new <= own).mean() - float(share)) < 0.025 for share, own in column["quantiles"].items())


def test_without_a_reference_the_first_day_becomes_a_columns_for_good(tmp_path):
    def day(monitor, number, mean):
        values = np.random.default_rng(number).normal(mean, 1, 2000)
        monitor.update(*model(2000), time=at(24 * number, 2000), columns={"x": values})

    options = {"state": tmp_path, "watch": "x", "every": "1d", "retention": "3d", "listen": 0}
    with sf.Monitor(**options) as monitor:
        day(monitor, 0, 0)
        assert numbers(monitor)["views"]["current"]["columns"]["x"]["drift"] == {}
        day(monitor, 1, 0)
    with sf.Monitor(**options) as monitor:
        for number in range(2, 8):
            day(monitor, number, 1)
        data = numbers(monitor)
    assert len(data["windows"]) < 6
    assert data["views"]["current"]["columns"]["x"]["drift"]["drift_ks"]["value"] == pytest.approx(
        0.38, abs=0.06
    )


def test_unfit_references_are_refused(tmp_path):
    sf.Monitor(state=tmp_path / "m").close()
    cases = {
        "none.state": tmp_path / "none.state",
        "other logits=": saved(tmp_path / "l.state", *model(100), logits=True),
        "the reference has none": saved(tmp_path / "e.state", [], []),
        "Give a state file": 3,
    }
    for text, reference in cases.items():
        with pytest.raises(sf.SettingsError, match=text):
            sf.Monitor(state=tmp_path / "m", reference=reference)
    with sf.Monitor(state=tmp_path / "m") as monitor:
        monitor.update(*model(100))
    with pytest.raises(sf.SettingsError, match="own folder"):
        sf.Monitor(state=tmp_path / "m", reference=tmp_path / "m")
