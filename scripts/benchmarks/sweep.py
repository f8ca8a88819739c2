"""Every kind of input at three sizes, through the library and the command line, beside the peers."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import scorefold as sf

from .datasets import FILES, binary
from .files import decode_only
from .timing import race


def _names(prefix, count, size, random):
    return pa.array([f"{prefix}-{i}" for i in range(count)]).take(random.integers(0, count, size))


@dataclass
class Case:
    """How an input differs from the plain one, for scorefold and in the peers' SQL."""

    columns: object = lambda y, s, share, random: {}
    """Is given labels, scores, the span of the whole that they are, and a generator."""
    options: dict = field(default_factory=dict)
    label: str = "label"
    score: str = "score"
    weight: str = "1"
    keys: str = ""
    where: str = "score IS NOT NULL AND label IS NOT NULL"
    bins: int = 10_000
    files: int = FILES
    writing: dict = field(default_factory=dict)

    def write(self, folder, rows):
        files = min(self.files, rows // 100)
        for part in range(files):
            y, s = binary(rows // files, part)
            own = self.columns(y, s, (part / files, (part + 1) / files), np.random.default_rng(part + 999))
            pq.write_table(
                pa.table({"label": y, "score": s} | own), folder / f"{part}.parquet", **self.writing
            )

    def sql(self, source):
        y, s, w = self.label, self.score, self.weight
        times = "" if w == "1" else "w *"
        return f"""
            SELECT {self.keys} y, bin, {"count(*)" if w == "1" else "sum(w)"} AS n,
                   sum({times} ln(greatest(CASE WHEN y = 1 THEN s ELSE 1 - s END, 1e-15))) AS loss,
                   sum({times} (s - y) * (s - y)) AS brier
            FROM (SELECT *, {y} AS y, {s} AS s, {w} AS w, CAST(floor({s} * {self.bins}) AS INTEGER) AS bin
                  {", CAST(time AS DATE) AS day" * ("day" in self.keys)}
                  FROM {source} WHERE {self.where}) AS scored
            GROUP BY {self.keys} y, bin"""


def _times(y, s, span, random):
    seconds = 1.77e9 + np.linspace(*span, len(y)) * 30 * 86400
    return {"time": pa.array((seconds * 1e6).astype(np.int64), pa.timestamp("us"))}


CASES = {
    "plain": Case(),
    "text labels": Case(
        lambda y, *_: {"label": pa.array(["ok", "fraud"]).take(y)},
        {"positive": "fraud"},
        label="CAST(label = 'fraud' AS INTEGER)",
    ),
    "boolean labels": Case(lambda y, *_: {"label": y > 0}, label="CAST(label AS INTEGER)"),
    "float64": Case(lambda y, s, _, random: {"score": s + random.random(len(s)) * 1e-9}),
    "float16": Case(lambda y, s, *_: {"score": s.astype(np.float16)}, score="CAST(score AS REAL)"),
    "nulls": Case(
        lambda y, s, _, random: {
            name: pa.array(own, mask=random.random(len(y)) < 0.05)
            for name, own in (("label", y), ("score", s))
        }
    ),
    "weights": Case(
        lambda y, s, _, random: {"weight": random.random(len(y))}, {"weight": "weight"}, weight="weight"
    ),
    "1,000 thresholds": Case(options={"thresholds": ",".join(str(t / 1000) for t in range(1000))}),
    "sorted scores": Case(lambda y, s, span, _: {"score": np.linspace(*span, len(y), dtype=np.float32)}),
    "all scores equal": Case(lambda y, s, *_: {"score": np.full_like(s, 0.25)}),
    "one row group": Case(files=1, writing={"row_group_size": 1 << 40}),
    "10,000 files": Case(files=10_000),
    "200 unused columns": Case(
        lambda y, *_: dict.fromkeys(map("x{}".format, range(200)), pa.nulls(len(y), "int8"))
    ),
    "zstd": Case(writing={"compression": "zstd"}),
    "10,000 text slices": Case(
        lambda y, s, _, random: {"shop": _names("shop", 10_000, len(y), random)},
        {"by": "shop"},
        keys="shop,",
        bins=400,
    ),
    "30 windows": Case(_times, {"time": "time", "every": "1d"}, keys="day,"),
    "20 by 5 slices": Case(
        lambda y, s, _, random: {"a": _names("a", 20, len(y), random), "b": random.integers(0, 5, len(y))},
        {"by": ["a", "b"]},
        keys="a, b,",
    ),
    "predictions too": Case(
        lambda y, s, *_: {"made": (s > 0.5).astype(np.int8)},
        {"prediction": "made", "score": "score"},
        keys="made,",
    ),
    "a filter": Case(
        lambda y, s, _, random: {"k": random.integers(0, 4, len(y))}, {"where": "k > 0"}, where="k > 0"
    ),
}
_DUCKDB = "import duckdb, sys; duckdb.sql(sys.argv[1]).fetchnumpy()"


def contestants(case, folder):
    options = dict(case.options)
    if "thresholds" in options:
        options["thresholds"] = options["thresholds"].split(",")
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    return {
        "scorefold": lambda: sf.evaluate(folder, **options).to_dict(),
        "DuckDB": lambda: connection.sql(case.sql(f"'{folder}/*.parquet'")).to_arrow_table(),
        "Polars": lambda: (
            pl.SQLContext(t=pl.scan_parquet(folder)).execute(case.sql("t")).collect(engine="streaming")
        ),
        "decoding": partial(decode_only, folder),
    }


def _commands(case, folder):
    flags = [f"--{name}={own}" for name, value in case.options.items() for own in np.atleast_1d(value)]
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    return {
        "scorefold": partial(run, [sys.executable, "-m", "scorefold", "evaluate", folder, "--json", *flags]),
        "DuckDB": partial(run, [sys.executable, "-c", _DUCKDB, case.sql(f"'{folder}/*.parquet'")]),
    }


def folder_of(datasets, name, rows):
    return datasets.made(f"sweep-{name}-{rows}".replace(" ", "-"), partial(CASES[name].write, rows=rows))


def sweep(datasets):
    """A row of a Markdown table for each case, or for those that SWEEP names with | between them."""
    sizes = (1000, datasets.rows // 100, datasets.rows)
    titles = " | ".join(f"{rows:,} rows" for rows in sizes)
    yield f"| Input | {titles} | Decoding | Tenfold | Command, by size |"
    for name in os.environ.get("SWEEP", "|".join(CASES)).split("|"):
        cells, commands = [], []
        for rows in sizes:
            folder = folder_of(datasets, name, rows)
            seconds = race(1 if rows == sizes[-1] else 4, **contestants(CASES[name], folder))
            ours = seconds["scorefold"]
            cells.append(f"{ours * 1000:,.0f} ms, {min(seconds['DuckDB'], seconds['Polars']) / ours:.1f}x")
            whole = race(1, **_commands(CASES[name], folder))
            commands.append(f"{whole['DuckDB'] / whole['scorefold']:.1f}x")
        tenth = contestants(CASES[name], folder_of(datasets, name, datasets.rows // 10))["scorefold"]
        cells += [f"{seconds['decoding'] / ours:.2f}x", f"{ours / race(tenth=tenth)['tenth']:.1f}"]
        yield f"| {name} | {' | '.join(cells)} | {', '.join(commands)} |"
