"""Updates on arrays in memory. Each side gets its own kind of array, and computes its result at the end."""

from functools import partial

import torch
from river.metrics import ROCAUC
from torcheval.metrics import (
    BinaryAUROC,
    BinaryBinnedPrecisionRecallCurve,
    MulticlassBinnedPrecisionRecallCurve,
)

import scorefold as sf

from .datasets import binary, multiclass
from .timing import against, race


def ours(batches, **settings):
    accumulator = sf.Accumulator(**settings)
    for labels, scores in batches:
        accumulator.update(labels, scores)
    return accumulator.finalize().to_dict()


def with_torcheval(make, batches):
    metric = make(threshold=200)
    for labels, scores in batches:
        metric.update(scores, labels)
    return metric.compute()


def batched(labels, scores, size):
    arrays = [(labels[at : at + size], scores[at : at + size]) for at in range(0, len(labels), size)]
    return arrays, [tuple(map(torch.from_numpy, batch)) for batch in arrays]


def update(datasets):
    for size, rows in ((32, 1 << 20), (1024, 1 << 24), (1 << 20, 1 << 25)):
        arrays, tensors = batched(*binary(rows), size)
        seconds = race(
            scorefold=partial(ours, arrays),
            torcheval=partial(with_torcheval, BinaryBinnedPrecisionRecallCurve, tensors),
            scorefold_on_tensors=partial(ours, tensors),
        )
        yield against(f"{size:,} rows a batch", rows, seconds)

    arrays, tensors = batched(*binary(1 << 18), 1024)

    def finalizing(**settings):
        accumulator = sf.Accumulator(**settings)
        return [accumulator.update(*batch) or accumulator.finalize().roc_auc for batch in arrays]

    def computing(make):
        metric = make()
        return [metric.update(scores, labels).compute() for labels, scores in tensors]

    seconds = race(
        scorefold=finalizing,
        scorefold_200_bins=partial(finalizing, max_bins=200),
        torcheval=partial(computing, partial(BinaryBinnedPrecisionRecallCurve, threshold=200)),
        torcheval_65536_bins=partial(computing, partial(BinaryBinnedPrecisionRecallCurve, threshold=65536)),
        torcheval_exact=partial(computing, BinaryAUROC),
    )
    yield against("a result after each 1,024 rows", 1 << 18, seconds)

    labels, scores = binary(2_000_000, kind="float64")
    pairs = list(zip(labels.astype(bool).tolist(), scores.tolist(), strict=True))

    def one_by_one():
        accumulator = sf.Accumulator()
        for label, score in pairs:
            accumulator.update_one(label, score)
        return accumulator.finalize().to_dict()

    def with_river():
        metric = ROCAUC()
        for label, score in pairs:
            metric.update(label, score)
        return metric.get()

    yield against("update_one", len(pairs), race(scorefold=one_by_one, river=with_river))


def classes(datasets):
    for count in (10, 100, 1000):
        rows = datasets.rows // 2 // count
        arrays, tensors = batched(*multiclass(rows, count), 4096)
        curve = partial(MulticlassBinnedPrecisionRecallCurve, num_classes=count)
        seconds = race(
            1,
            scorefold=partial(ours, arrays, classes=count),
            torcheval_memory_mode=partial(with_torcheval, partial(curve, optimization="memory"), tensors),
        )
        # The default mode takes minutes, so it is timed on the first batches and scaled.
        sample = tensors[: max(len(tensors) // 40, 1)]
        taken = race(1, default=partial(with_torcheval, curve, sample))["default"]
        seconds["torcheval"] = taken * rows / sum(len(labels) for labels, _ in sample)
        yield against(f"{count:,} classes, in scores", rows * count, seconds)
