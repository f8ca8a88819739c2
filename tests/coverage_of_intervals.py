"""How often the 95% intervals hold a simulated model's true value. Shared with the benchmarks."""

import numpy as np
from scipy.stats import norm

import scorefold as sf

SCENES = {
    "balanced, 2,000 rows": (2000, 0.5, 1.5),
    "2% positives, 5,000 rows": (5000, 0.02, 2.0),
    "1% positives, 2,500 rows": (2500, 0.01, 2.0),
    "ROC-AUC 0.98, 400 rows": (400, 0.3, 3.0),
    "30 rows": (30, 0.4, 1.0),
}
"""Rows, prevalence, and the distance between the labels' normal scores."""


def coverage(scene, samples):
    rows, prevalence, distance = SCENES[scene]
    cut = distance * 0.75
    grid = np.linspace(-9, 9, 20_001) + distance
    hits, alarms = prevalence * norm.sf(grid - distance), (1 - prevalence) * norm.sf(grid)
    tp, fp = prevalence * norm.sf(cut - distance), (1 - prevalence) * norm.sf(cut)
    truth = {
        "roc_auc": norm.cdf(distance / np.sqrt(2)),
        "average_precision": np.trapezoid(norm.pdf(grid - distance) * hits / (hits + alarms), grid),
        "precision": tp / (tp + fp),
        "recall": tp / prevalence,
        "balanced_accuracy": (tp / prevalence + norm.cdf(cut)) / 2,
    } | {f"f{beta}": (1 + beta**2) * tp / (tp + fp + beta**2 * prevalence) for beta in (1, 0.5, 2)}
    random = np.random.default_rng(0)
    labels = random.random(rows * samples) < prevalence
    accumulator = sf.Accumulator(cut, by="sample", total_bins=1 << 28)
    accumulator.update(
        labels, random.normal(distance * labels), by={"sample": np.arange(len(labels)) // rows}
    )
    reports = list(accumulator.finalize().by("sample").values())
    ends = {name: np.array([report.interval(name) for report in reports]) for name in truth}
    return {
        name: np.mean((ends[name][:, 0] <= true) & (true <= ends[name][:, 1])) for name, true in truth.items()
    }
