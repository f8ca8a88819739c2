"""Exact areas from Parquet files. scorefold gives all its metrics, and each peer only ROC-AUC."""

from functools import partial

import duckdb
import polars as pl
import polars_ds
import rapidstats
import scors

import scorefold as sf

from .process import measured
from .timing import against, race

_SORTED = """
    WITH ties AS (SELECT score, sum(label)::DOUBLE AS p, count(*) - p AS n FROM read_parquet(?) GROUP BY 1),
    ranked AS (SELECT p, n, sum(p) OVER (ORDER BY score DESC ROWS UNBOUNDED PRECEDING) AS tp FROM ties)
    SELECT sum(n * (tp - p / 2)) / sum(p) / sum(n) FROM ranked"""


def ours(folder):
    return sf.evaluate(folder, exact=True).to_dict()["roc_auc"]["value"]


def with_rapidstats(folder):
    return rapidstats.metrics.roc_auc(*pl.read_parquet(folder))


def with_scors(folder):
    labels, scores = pl.read_parquet(folder).cast({"label": pl.UInt8})
    return scors.roc_auc(labels.to_numpy(), scores.to_numpy())


def with_polars_ds(folder):
    return pl.read_parquet(folder).select(polars_ds.query_roc_auc("label", "score")).item()


def with_duckdb(folder):
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        return connection.execute(_SORTED, [f"{folder}/*.parquet"]).fetchone()[0]


PEERS = {
    "rapidstats": with_rapidstats,
    "scors": with_scors,
    "polars_ds": with_polars_ds,
    "DuckDB": with_duckdb,
}


def exact(datasets):
    for kind in ("float32", "float64"):
        for share in (0.5, 0.001):
            yield from _race_on(
                f"{kind}, {share:.1%} positive", datasets.parquet(kind, share=share), datasets.rows
            )


def _race_on(title, folder, rows):
    found = {}

    def run(name, compute):
        found[name] = compute(folder)

    contestants = {
        name: partial(run, name, compute) for name, compute in ({"scorefold": ours} | PEERS).items()
    }
    yield against(title, rows, race(1, **contestants))
    gaps = ", ".join(f"{name} {abs(found[name] - found['scorefold']):.0e}" for name in PEERS)
    yield f"  peak {measured('evaluate', folder, '--exact')[1]:.0f} MB; the results differ by: {gaps}"
