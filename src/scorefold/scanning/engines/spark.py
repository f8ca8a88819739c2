"""Only the DataFrame API is used, so that Spark Connect works as the classic session does."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import SparkSession

from ...errors import InputError
from .engine import FAN_IN, Engine, combined, run_files, run_partition, unreachable

_RESULT = "number long, result binary"
_LEVELS = 2
_LOCAL = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
}


@contextmanager
def connected(frame: Any, session: Any, address: str | None) -> Iterator[Engine]:
    if frame is not None and frame.isStreaming:
        raise InputError("This DataFrame is a stream. Give scorefold.spark.Sink to its foreachBatch.")
    with ExitStack() as started:
        session = frame.sparkSession if frame is not None else session or SparkSession.getActiveSession()
        if session is None:
            try:
                session = _builder(address).getOrCreate()
            except Exception as error:  # Spark's own, and those of Java and gRPC.
                raise unreachable("Spark", address, error) from None
            started.callback(session.stop)
        yield _Spark(session)


def _builder(address: str | None) -> Any:
    builder = SparkSession.builder.appName("scorefold")
    if address and address.startswith("sc://"):
        return builder.remote(address)
    if not address and os.environ.keys() & {"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE"}:
        return builder  # spark-submit or the environment has chosen the cluster.
    if address and not address.startswith("local"):
        return builder.master(address)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    return builder.master(address or "local[*]").config(map=_LOCAL)


class _Spark(Engine):
    def __init__(self, session: Any) -> None:
        self._session = session

    def slots(self) -> int:
        """A range has a partition for each core, and Connect has no other way to ask."""
        return self._session.range(1 << 16).selectExpr("spark_partition_id()").distinct().count()

    def _files(self, groups: list[bytes], task: bytes, combine: bytes | None) -> Iterable[bytes]:
        numbers = self._session.range(len(groups), numPartitions=len(groups))
        return _fetched(numbers.mapInArrow(partial(_run_files, task, groups), _RESULT), combine)

    def _frame(self, frame: Any, columns: list[Any], task: bytes, combine: bytes | None) -> Iterable[bytes]:
        frame = frame.select(["`" + name.replace("`", "``") + "`" for name in columns])
        return _fetched(frame.mapInArrow(partial(_run_partition, task), _RESULT), combine)


def _batch(number: int, result: bytes) -> Any:
    return pa.record_batch({"number": [number], "result": pa.array([result], pa.binary())})


def _run_files(task: bytes, groups: list[bytes], batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        yield from (_batch(number, run_files(task, groups[number])) for number in batch["id"].to_pylist())


def _run_partition(task: bytes, batches: Iterator[Any]) -> Iterator[Any]:
    context: Any = TaskContext.get()
    result = run_partition(task, batches, context.partitionId())
    for _ in batches:  # Spark expects all of its input to be read.
        pass
    yield _batch(context.partitionId(), result)


def _fetched(results: Any, combine: bytes | None) -> Iterator[bytes]:
    if not combine:
        # Without the shuffle, partitions would be computed one at a time, as they are fetched.
        return (bytes(row.result) for row in results.repartition("number").toLocalIterator())

    def join(table: Any) -> Any:
        table = table.sort_by("number")
        result = combined(combine, *table["result"].to_pylist())
        return pa.table(_batch(table["number"][0].as_py() // FAN_IN, result))

    for _ in range(_LEVELS):
        results = results.selectExpr("*", f"number div {FAN_IN} AS node")
        results = results.groupBy("node").applyInArrow(join, _RESULT)
    return (bytes(row.result) for row in results.collect())
