"""Scans of files in a warm process. The peers' "same work" is 10,000 bins a label, log loss and Brier."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import duckdb
import polars as pl
import pyarrow.parquet as pq

import scorefold as sf

from .timing import against, race


def ours(path, **options):
    return sf.evaluate(path, **options).to_dict()


def with_duckdb(folder, keys="", bins=10_000):
    query = f"""
        SELECT {keys} label, floor(score * {bins})::INTEGER AS bin, count(*),
               sum(-ln(greatest(CASE WHEN label = 1 THEN score ELSE 1 - score END, 1e-15))),
               sum((score - label) * (score - label))
        FROM read_parquet(?) GROUP BY ALL"""
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        return connection.sql(query, params=[f"{folder}/*.parquet"]).to_arrow_table()


def with_polars(folder):
    label, score = pl.col("label"), pl.col("score")
    loss = -pl.when(label == 1).then(score).otherwise(1 - score).clip(1e-15).log()
    rows = pl.scan_parquet(folder).with_columns(
        bin=(score * 10_000).cast(pl.Int32), loss=loss, error=(score - label) ** 2
    )
    return rows.group_by("label", "bin").agg(pl.len(), pl.sum("loss", "error")).collect(engine="streaming")


def decode_only(folder):
    def decode(path):
        for _ in pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20).iter_batches(use_threads=False):
            pass

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(decode, folder.iterdir()))


def parquet(datasets):
    for kind in ("float32", "float64"):
        yield against(kind, datasets.rows, _race_on(datasets.parquet(kind)))


def _race_on(folder):
    return race(
        scorefold=lambda: ours(folder),
        DuckDB=lambda: with_duckdb(folder),
        Polars=lambda: with_polars(folder),
        pyarrow_decoding=lambda: decode_only(folder),
        Polars_decoding=lambda: sum(map(len, pl.scan_parquet(folder).collect_batches())),
    )


def slices(datasets):
    for count, ordered in ((50, False), (50, True), (10_000, False)):
        folder = datasets.parquet(slices=count, ordered=ordered)
        peers = {"DuckDB": partial(with_duckdb, folder, "slice,")}
        if count > 50:  # Each slice then keeps about this many bins in scorefold.
            peers["DuckDB_400_bins"] = partial(with_duckdb, folder, "slice,", 400)
        seconds = race(2, scorefold=partial(ours, folder, by="slice"), **peers)
        yield against(f"{count:,} slices{', in turn' * ordered}", datasets.rows, seconds)


def text(datasets):
    for suffix, parse in (("csv", pl.read_csv), ("jsonl", pl.read_ndjson)):
        path = datasets.text(suffix)
        seconds = race(
            scorefold=lambda path=path: ours(path), Polars_parsing=lambda path=path, parse=parse: parse(path)
        )
        yield against(suffix, datasets.rows // 5, seconds)
