"""Real predictions whose metrics are known from elsewhere."""

import json

import numpy as np
import polars as pl
import pytest
from oracle import assert_holds, cells_of, near

import scorefold as sf


def published(data, weighted):
    values = json.loads((data / "yardstick_published_values.json").read_text())
    return {
        name: own["case_weight"] if weighted else own
        for name, own in values.items()
        if not weighted or "case_weight" in own
    }


def test_imdb_through_the_command_line(data, cli):
    report = cli.json("evaluate", data / "cleanlab_imdb.parquet", "--label", "label", "--score", "p1")
    assert_holds(sf.Bounded(**report["roc_auc"]), 0.9580490752)
    assert_holds(sf.Bounded(**report["average_precision"]), 0.9549013124767887)
    assert report["rows"] == 25_000 and report["log_loss"] > 0 and report["notes"] == []


@pytest.mark.parametrize(
    ("model", "rates", "counts"),
    [
        ("plain", [0.9910, 0.8889, 0.3200, 0.4706, 0.8205, 0.5425, 0.5455], [8, 1, 17, 1974]),
        ("oversampled", [0.9890, 0.5556, 0.6000, 0.5769, 0.8183, 0.5317, 0.5353], [15, 12, 10, 1963]),
    ],
)
def test_the_two_models(data, model, rates, counts):
    report = sf.evaluate(data / "two_models.csv", score=model)
    at = report.at(0.5)
    found = [
        at.accuracy,
        at.precision,
        at.recall,
        at.f1,
        report.roc_auc,
        report.pr_auc,
        report.average_precision,
    ]
    assert list(map(float, found)) == pytest.approx(rates, abs=5e-5)
    assert cells_of(at) == counts


@pytest.mark.parametrize("weight", [None, "weight"])
def test_yardsticks_binary_values(data, weight):
    options = {"label": "truth", "score": "Class1", "prediction": "predicted", "positive": "Class1"}
    report = sf.evaluate(data / "yardstick_two_class_example.csv", weight=weight, **options)
    decided = report.decisions
    found = {
        "accuracy": decided.accuracy,
        "precision": decided.precision,
        "recall": decided.recall,
        "mcc": decided.mcc,
    }
    found |= {"f_meas": decided.f1, "f_meas_beta_.5": decided.f0_5}
    found |= {"roc-auc": report.roc_auc.value, "average-precision": report.average_precision.value}
    for name, values in published(data, weight).items():
        assert found[name] == near(values["binary"]), name
    assert weight or report.pr_auc.value == near(0.9464467, 1e-7)


@pytest.mark.parametrize("weight", [None, "weight"])
def test_yardsticks_multiclass_values(data, weight):
    options = {"label": "obs", "score": ["VF", "F", "M", "L"], "prediction": "pred", "weight": weight}
    report = sf.evaluate(data / "yardstick_hpc_cv.csv", **options)
    averages = {"macro": report.macro, "micro": report.micro, "weighted": report.weighted}
    averages |= {"macro_weighted": report.weighted, "multiclass": report.decisions}
    names = {
        "f_meas": "f1",
        "f_meas_beta_.5": "f0_5",
        "roc-auc": "roc_auc",
        "average-precision": "average_precision",
    }
    for name, values in published(data, weight).items():
        for how in values.keys() - {"binary", "case_weight"}:
            found = (
                report.roc_auc_ovo if how == "hand_till" else getattr(averages[how], names.get(name, name))
            )
            assert float(found) == near(values[how]), (name, how)


def test_cifar10(data):
    report = sf.evaluate(data / "cleanlab_cifar10.parquet", score=[f"p{k}" for k in range(10)])
    assert report.decisions.accuracy == 0.9294
    assert list(report.roc_auc) == near([0.9964491333333333] * 3)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_california(data, kind):
    rows = pl.read_csv(data / "nannyml_california_housing_reference.csv")
    accumulator = sf.Accumulator(thresholds=[0.5, 0.7])
    accumulator.update(rows["clf_target"], rows["y_pred_proba"].to_numpy().astype(kind))
    report = accumulator.finalize()
    assert report.roc_auc.value == near(0.9079415179034716)
    assert cells_of(report.at(0.5)) == [2952, 295, 764, 1821]
    assert report.at(0.7).tp + report.at(0.7).fp == 2404
