"""Engines on loopback, and merging many states."""

import os
import sys
import tempfile

import scorefold as sf

from .datasets import binary
from .files import ours
from .process import described
from .timing import against, race


def spark(datasets):
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {"spark.driver.memory": "12g", "spark.ui.enabled": "false", "spark.log.level": "ERROR"}
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    frame = session.read.parquet(*map(str, sorted(datasets.parquet("float64").iterdir())[:2]))
    evaluator = BinaryClassificationEvaluator(rawPredictionCol="score")

    def drain(batches):
        yield from (batch for batch in batches if not len(batch))

    seconds = race(
        1,
        scorefold=lambda: ours(frame),
        BinaryClassificationEvaluator=lambda: evaluator.evaluate(frame),
        empty_mapInArrow=lambda: frame.mapInArrow(drain, frame.schema).count(),
    )
    yield against("one DataFrame", frame.count(), seconds)
    session.stop()


def dask(datasets):
    import dask.dataframe
    from distributed import Client, LocalCluster

    folder = datasets.parquet()
    with LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster, Client(cluster):
        frame = dask.dataframe.read_parquet(folder)
        seconds = race(
            threads=lambda: ours(folder),
            files=lambda: ours(folder, engine="dask"),
            DataFrame=lambda: ours(frame),
            Dask_reading=lambda: frame.map_partitions(len).compute(),
        )
    for name in ("files", "DataFrame"):
        peers = {peer: seconds[peer] for peer in ("threads", "Dask_reading")}
        yield against(name, datasets.rows, {"scorefold": seconds[name]} | peers)


def merge(datasets):
    def full(seed):
        accumulator = sf.Accumulator()
        accumulator.update(*binary(2_000_000, seed, "float64"))
        return accumulator

    models, written = [full(seed) for seed in range(20)], 0
    with tempfile.TemporaryDirectory() as folder:
        for count in (1000, 10_000):
            for number in range(written, written := count):
                # A row of its own gives each state an id of its own, and --duplicates lets the rest repeat.
                state = models[number % len(models)].copy()
                state.update([1], [0.5])
                state.save(f"{folder}/{number}.state")
            options = "--duplicates", "count", "--save", f"{folder}/.total"
            yield f"{count:,} states: {described('merge', folder, *options)}"
