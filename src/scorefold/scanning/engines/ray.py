import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import ray

from .engine import Engine, combined, run_files, run_partition, tree, unreachable

_LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@contextmanager
def connected(frame: Any, handle: Any, address: str | None) -> Iterator[Engine]:
    with ExitStack() as started:
        if frame is None and not ray.is_initialized():
            local = not address and "RAY_ADDRESS" not in os.environ
            if local:  # Ray has no argument for keeping to loopback, and reads this variable when imported.
                started.enter_context(patch.dict(os.environ, _LOCAL))
                started.enter_context(
                    patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False, create=True)
                )
            try:
                ray.init(
                    address, logging_level=logging.ERROR, **{"include_dashboard": False} if local else {}
                )
            except (OSError, ValueError, RuntimeError) as error:
                raise unreachable("Ray", address, error) from None
            started.callback(ray.shutdown)
        yield _Ray()


class _Ray(Engine):
    def slots(self) -> int:
        return int(ray.cluster_resources().get("CPU", 1))

    def _columns(self, frame: Any) -> list[Any]:
        return frame.columns() or []

    def _files(self, groups: list[bytes], task: bytes, combine: bytes | None) -> Iterable[bytes]:
        shared, run = ray.put(task), ray.remote(run_files)
        return _fetched([run.remote(shared, group) for group in groups], combine)

    def _frame(self, frame: Any, columns: list[Any], task: bytes, combine: bytes | None) -> Iterable[bytes]:
        # Blocks become results while they stream past, which Dataset.aggregate would not let them.
        results = frame.select_columns(columns).map_batches(
            _run_block, fn_args=(task,), batch_format="pyarrow", batch_size=None
        )
        if not combine:
            return (row["result"] for row in results.iter_rows())
        join = ray.remote(_combine_block)
        return _fetched([join.remote(combine, block) for block in results.to_arrow_refs()], combine)


def _run_block(block: Any, task: bytes) -> Any:
    return pa.table({"result": pa.array([run_partition(task, [block])], pa.large_binary())})


def _combine_block(combine: bytes, block: Any) -> bytes:
    return combined(combine, *(block["result"].to_pylist() if len(block) else ()))


def _fetched(parts: list[Any], combine: bytes | None) -> Iterator[bytes]:
    waiting = deque(tree(parts, partial(ray.remote(combined).remote, combine)) if combine else parts)
    parts.clear()  # A result is let go once it has been fetched.
    while waiting:
        yield ray.get(waiting.popleft())
