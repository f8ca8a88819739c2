"""Accumulators across the ranks of `torch.distributed`."""

from functools import partial
from typing import Any

import numpy as np

from .accumulator import Accumulator
from .counting.bins import Array
from .errors import needing
from .scanning.engines.engine import sealed, unsealed

with needing("torch", "scorefold.torch"):
    import torch.distributed as dist


def reduce(accumulator: Accumulator, group: Any = None) -> Accumulator:
    """Return, on every rank, a new accumulator with the rows of all ranks. All of them must call it.

    States go up a tree and the total comes down. A merge that is refused raises on every rank.
    """
    if not (dist.is_available() and dist.is_initialized()):
        return accumulator.copy()
    rank, size = dist.get_rank(group), dist.get_world_size(group)
    total, step = [sealed(lambda: (accumulator._snapshot(), f"rank {rank}"))], 1
    while step < size and not rank & step:
        if rank + step < size:
            theirs: list[Any] = [None]
            dist.recv_object_list(theirs, group=group, group_src=rank + step)
            total = [sealed(partial(_joined, total[0], theirs[0]))]
        step *= 2
    if rank:
        dist.send_object_list(total, group=group, group_dst=rank - step)
    dist.broadcast_object_list(total, group=group, group_src=0)
    return Accumulator._of(unsealed(total[0])[0], accumulator._strict)


def _joined(mine: bytes, theirs: bytes) -> tuple[Any, str]:
    state, name = unsealed(mine)
    total = Accumulator._of(state, name=name)
    other, other_name = unsealed(theirs)
    total._absorb(other, other_name, "refuse")
    return total._snapshot(), name


def real_rows(dataset_size: int, seen: int, count: int, group: Any = None) -> Array:
    """Return the `mask` of a batch of `count` rows, after this rank has had `seen` rows of the epoch.

    `DistributedSampler` repeats rows so that all ranks get as many. The mask is false for those.
    """
    spread = dist.is_available() and dist.is_initialized()
    rank, size = (dist.get_rank(group), dist.get_world_size(group)) if spread else (0, 1)
    return rank + size * np.arange(seen, seen + count) < dataset_size
