"""How wide the bounds and how large the state get as slices and classes grow."""

import numpy as np

import scorefold as sf

from .datasets import binary, multiclass


def described(accumulator, parts):
    report = accumulator.finalize()
    roc, precision = (
        max(getattr(part, name).half_width for part in parts(report))
        for name in ("roc_auc", "average_precision")
    )
    size = len(accumulator.to_bytes()) / 1e6
    overall = report.roc_auc.half_width
    return f"widest ROC-AUC ±{roc:.0e}, AP ±{precision:.0e}; overall ROC-AUC ±{overall:.0e}; {size:.2g} MB"


def widths(datasets):
    rows, random = datasets.rows // 5, np.random.default_rng(1)
    labels, scores = binary(rows)
    for count in (1, 50, 1000, 10_000, 100_000):
        accumulator = sf.Accumulator(by="slice")
        accumulator.update(labels, scores, by={"slice": random.integers(0, count, rows)})
        yield f"{count:,} slices: {described(accumulator, lambda report: report.by('slice').values())}"
    accumulator = sf.Accumulator(by="country", every="1d")
    days = random.integers(0, 90, rows).astype("datetime64[D]")
    accumulator.update(labels, scores, by={"country": random.integers(0, 200, rows)}, time=days)
    yield f"90 days, of 200 countries: {described(accumulator, lambda report: report.windows.values())}"
    yield f"200 countries, of 90 days: {described(accumulator, lambda report: report.by('country').values())}"

    def crosses(report):
        return (part for day in report.windows.values() for part in day.by("country").values())

    yield f"their 18,000 crosses: {described(accumulator, crosses)}"
    for count in (10, 100, 1000, 10_000):
        accumulator = sf.Accumulator(classes=count)
        for seed in range(10):
            accumulator.update(*multiclass(max(rows // 2 // count, 10_000), count, seed))
        yield f"{count:,} classes: {described(accumulator, lambda report: report.per_class.values())}"
