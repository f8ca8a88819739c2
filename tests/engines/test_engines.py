import os
import re
import signal
import sys

import awkward
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from manual import example
from oracle import AREAS, areas, near

import scorefold as sf


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True, scope="module")


class Parts:
    """Twenty files, which is more than one level of a merge tree takes. The first has no rows."""

    def __init__(self, folder):
        labels, scores = awkward.shape("balanced", 9500)
        random, self.folder = np.random.default_rng(1), str(folder)
        matrix = random.dirichlet([1, 1, 1], len(labels))
        self.table = pa.table(
            {
                "label": labels,
                "score": scores,
                "Weight": random.random(len(labels)),
                "country": random.choice(["de", "fr", None], len(labels)),
                "at": pa.array(1_773_446_400 + 20 * np.arange(len(labels)), pa.timestamp("s", "UTC")),
                "id": np.arange(len(labels)),
                "kind": random.integers(0, 3, len(labels)),
                "guess": np.arange(len(labels)) * 4 // len(labels),
                **{f"p{k}": matrix[:, k] for k in range(3)},
            }
        )
        for number in range(20):
            rows = self.table[max(number - 1, 0) * 500 : number * 500]
            pq.write_table(rows, folder / f"part-{number:02}.parquet", coerce_timestamps="us")


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return Parts(tmp_path_factory.mktemp("parts"))


@on("dask", "ray", "spark", "connect")
class TestEveryEngine:
    def test_a_frame_gives_the_local_state(self, engine, parts):
        options = {
            "by": "country",
            "time": "at",
            "every": "1d",
            "weight": "weight",
            "where": "id >= 7",
            "id": "id",
        }
        found = sf.scan(engine.read(parts.folder), max_bins=500, tags={"model": "v2"}, **options)
        assert found == sf.scan(parts.folder, max_bins=500, tags={"model": "v2"}, **options)
        assert found.finalize().distinct_ids == found.finalize().rows == 9493

    def test_files_give_the_local_state_and_coverage(self, engine, parts):
        options = {"label": "kind", "score": ["p0", "p1", "p2"], "max_bins": 100}
        found, local = (
            sf.scan(parts.folder, engine=engine.handle, **options),
            sf.scan(parts.folder, **options),
        )
        assert found == local
        with pytest.raises(sf.MergeError, match="both have counted the rows of"):
            found + local

    def test_partitions_agree_on_classes_that_none_has_all_of(self, engine, parts):
        options = {"label": "guess", "prediction": "guess"}
        assert sf.scan(engine.read(parts.folder), **options) == sf.scan(parts.folder, classes=4, **options)

    def test_areas_are_exact(self, engine, parts):
        exact = areas(parts.table["label"], parts.table["score"])
        for data, options in ((engine.read(parts.folder), {}), (parts.folder, {"engine": engine.handle})):
            report = sf.evaluate(data, exact=True, max_bins=50, **options)
            assert [end for name in AREAS for end in getattr(report, name)] == near(
                np.repeat(list(exact.values()), 3)
            )

    def test_bad_input_gets_the_local_error(self, engine, parts):
        with pytest.raises(sf.InputError, match=r'no column "scroe".*Did you mean "score"'):
            sf.scan(engine.read(parts.folder), score="scroe")
        with pytest.raises(sf.InputError, match=r'partition.*column "kind": .*2'):
            sf.scan(engine.read(parts.folder), label="kind")
        errors = []
        for options in ({}, {"engine": engine.handle}):
            with pytest.raises(sf.InputError) as caught:
                sf.scan(f"{parts.folder}/part-03.parquet", label="kind", **options)
            errors.append(str(caught.value))
        assert errors[0] == errors[1]

    def test_the_command_line_uses_a_cluster_by_its_address(self, engine, parts, cli):
        address = ["--address", engine.address] if engine.address else []
        cli.json("evaluate", parts.folder, "--engine", engine.name, *address, "--save", "all.state")
        assert sf.load(cli.folder / "all.state") == sf.scan(parts.folder)


@on("dask")
def test_a_worker_that_is_killed_midway_changes_nothing(engine, parts, tmp_path):
    def die_once(partition, partition_info=None):
        if partition_info and partition_info["number"] == 12 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    frame = engine.read(parts.folder)
    assert sf.scan(frame.map_partitions(die_once, meta=frame._meta)) == sf.scan(parts.folder)
    assert (tmp_path / "killed").exists()


@on("spark")
def test_spark_ml_vectors_and_nested_fields_are_read(engine):
    from pyspark.ml.linalg import Vectors

    rows = [(0, Vectors.dense(0.7, 0.2, 0.1), (0.1,)), (1, Vectors.sparse(3, {1: 1.0}), (0.9,))]
    frame = engine.handle.createDataFrame(rows, ["label", "probability", "out"])
    assert sf.evaluate(frame, score="probability").decisions.confusion_matrix.diagonal().tolist() == [1, 1, 0]
    assert sf.evaluate(frame, score="out._1").roc_auc.value == 1


@on("spark", "connect")
def test_a_stream_counts_a_replayed_batch_once(engine, parts, tmp_path):
    from pyspark.errors import StreamingQueryException

    from scorefold.spark import Sink

    sink, failed = Sink(tmp_path / "live.state", by="country"), tmp_path / "failed"

    def fail_after_saving(batch, number):
        sink(batch, number)
        if number == 1 and not failed.exists():
            failed.touch()
            raise RuntimeError("lost before Spark could commit")

    def run(checkpoint):
        stream = engine.handle.readStream.schema(engine.read(parts.folder).schema)
        writer = stream.option("maxFilesPerTrigger", 7).parquet(parts.folder).writeStream
        writer = writer.option("checkpointLocation", str(tmp_path / checkpoint)).trigger(availableNow=True)
        writer.foreachBatch(fail_after_saving).start().awaitTermination()

    with pytest.raises(StreamingQueryException):
        run("checkpoint")
    assert 0 < sf.load(tmp_path / "live.state").finalize().rows < len(parts.table)
    run("checkpoint")
    assert sf.load(tmp_path / "live.state") == sf.scan(parts.folder, by="country")
    with pytest.raises(StreamingQueryException, match="does not follow"):
        run("another checkpoint")
    if not engine.address:
        with pytest.raises(sf.SettingsError, match="other columns"):
            Sink(tmp_path / "live.state", by="country", score="p0")(engine.read(parts.folder), 3)


@on("spark")
def test_the_manuals_spark_examples_run(engine, parts, tmp_path):
    frame, whole = engine.read(parts.folder), sf.evaluate(parts.folder)
    frame.selectExpr("label AS y", "score AS probability", "country").createOrReplaceTempView("predictions")
    stream = engine.handle.readStream.schema(frame.schema).parquet(parts.folder)
    names = {"sf": sf, "spark": engine.handle, "stream": stream.selectExpr("label AS y", "score AS p", "at")}
    exec(example("distributed.md", "python", "spark.table"), names)
    assert names["report"].roc_auc == whole.roc_auc
    exec(
        re.sub(
            r'"(live.state|checkpoint)"', rf'"{tmp_path}/\1"', example("distributed.md", "python", "Sink(")
        ),
        names,
    )
    (query,) = engine.handle.streams.active
    query.processAllAvailable()
    query.stop()
    assert sf.load(tmp_path / "live.state").finalize().roc_auc == whole.roc_auc


@on("dask")
def test_the_manuals_command_runs_on_a_cluster(engine, parts, cli):
    own = {"s3://bucket/preds/": parts.folder, "tcp://scheduler:8786": engine.address}
    words = example("distributed.md", "sh", "--engine").split()[1:]
    assert own.keys() <= set(words)
    assert cli.json(*(own.get(word, word) for word in words))["rows"] == len(parts.table)


@pytest.mark.parametrize("name", ["dask", "ray"])
def test_the_command_line_starts_an_engine_where_none_runs(name, parts, cli):
    assert cli.json("evaluate", parts.folder, "--engine", name)["rows"] == len(parts.table)


def test_an_engine_that_cannot_be_used_is_named(parts, port, cli, monkeypatch):
    assert '"dask", "ray", "spark"' in cli.error("evaluate", parts.folder, "--engine", "desk")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
    address = f"tcp://127.0.0.1:{port}"
    assert f"Dask cannot be used at {address}" in cli.error("evaluate", parts.folder, "--engine", address)
    with pytest.raises(sf.InputError, match="spreads files"):
        sf.scan(parts.table, engine="dask")
    monkeypatch.setitem(sys.modules, "scorefold.scanning.engines.ray", None)
    with pytest.raises(sf.SettingsError, match=r'pip install "\.\[ray\]"'):
        sf.scan(parts.folder, engine="ray")
