"""What is read from a state once it is counted, and comparing models."""

import awkward
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from coverage_of_intervals import SCENES, coverage

import scorefold as sf

from .timing import against, race


def decisions(datasets):
    for name in ("balanced", "fraud", "logits"):
        accumulator = sf.Accumulator([0.5, 0.9], logits=name == "logits")
        accumulator.update(*awkward.shape(name, 5_000_000))

        def everything(accumulator=accumulator):
            report = accumulator.finalize()
            report.check("roc_auc >= 0.8", "recall@0.37 >= 0.1", "partial_auc@0.1 > 0.5")
            return report.to_dict(), list(map(report.choose, ("precision>=0.9", "cost=1:20", "top=1%")))

        yield f"a report with everything, {name}: {race(10, report=everything)['report'] * 1000:.0f} ms"

    rows, path = datasets.rows // 5, datasets.folder / "two-models.parquet"
    labels, scores = awkward.shape("clicks", rows)
    other = scores * np.random.default_rng(1).uniform(0.5, 1, rows).astype(np.float32)
    pq.write_table(pa.table({"label": labels, "a": scores, "b": other}), path)
    seconds = race(
        scorefold=lambda: sf.compare(path, score=["a", "b"]).to_dict(),
        **{
            "evaluating each alone": lambda: [sf.evaluate(path, score=name).to_dict() for name in "ab"],
            "Polars ranking both": lambda: pl.scan_parquet(path).select(pl.col("a", "b").rank()).collect(),
        },
    )
    yield against("compare, with paired tests", rows, seconds)


def intervals(datasets):
    for scene in SCENES:
        yield f"{scene}: " + ", ".join(f"{name} {share:.1%}" for name, share in coverage(scene, 4000).items())
