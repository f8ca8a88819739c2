from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import dask
import distributed

from .engine import FAN_IN, Engine, combined, run_files, run_partition, tree, unreachable

_COPIED_BYTES = 8_000_000


@contextmanager
def connected(frame: Any, client: Any, address: str | None) -> Iterator[Engine]:
    """Without a client or an address, a frame runs on its own scheduler, and files on local processes."""
    with ExitStack() as started:
        if address:
            try:
                client = started.enter_context(distributed.Client(address, set_as_default=False))
            except (OSError, ValueError) as error:
                raise unreachable("Dask", address, error) from None
        elif client is not None and not isinstance(client, distributed.Client):
            client = started.enter_context(distributed.Client(client, set_as_default=False))
        with suppress(ValueError):
            client = client or distributed.get_client()
        if client is None and frame is None:
            cluster = distributed.LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0")
            client = started.enter_context(
                distributed.Client(started.enter_context(cluster), set_as_default=False)
            )
        yield _Dask(client)


def _shared(task: bytes, users: int) -> Any:
    """A node of its own draws a few tasks to one worker, so copies are sent where they are small."""
    return task if len(task) * users < _COPIED_BYTES else dask.delayed(task)


class _Dask(Engine):
    def __init__(self, client: Any) -> None:
        self._client = client

    def slots(self) -> int:
        return sum(self._client.nthreads().values())

    def _files(self, groups: list[bytes], task: bytes, combine: bytes | None) -> Iterable[bytes]:
        shared = _shared(task, len(groups))
        return self._computed([dask.delayed(run_files)(shared, group) for group in groups], combine)

    def _frame(self, frame: Any, columns: list[Any], task: bytes, combine: bytes | None) -> Iterable[bytes]:
        shared, partitions = _shared(task, frame.npartitions), enumerate(frame[columns].to_delayed())
        parts = [dask.delayed(run_partition)(shared, [partition], number) for number, partition in partitions]
        return self._computed(parts, combine)

    def _computed(self, parts: list[Any], combine: bytes | None) -> Iterator[bytes]:
        if combine:
            parts = tree(parts, partial(dask.delayed(combined), combine))
        if self._client is None:
            for at in range(0, len(parts), FAN_IN):
                yield from dask.compute(*parts[at : at + FAN_IN])
            return
        futures = self._client.compute(parts)[::-1]
        while futures:  # A result is let go once it has been fetched.
            yield futures.pop().result()
