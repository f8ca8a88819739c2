"""What each task feeds into the histograms and totals. All of them count the same way from there."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..counting.bins import NEGATIVE, POSITIVE, UNLABELED, Array
from ..counting.rows import rank_classes
from ..sources.batch import Rows
from ..sources.labels import missing_code
from ..state import layout
from ..state.layout import CLASS, CONFUSION, MICRO, RANK, ROW
from ..state.settings import Settings

_EVERY_ROW = np.broadcast_to(True, 1 << 30)


class Feed(NamedTuple):
    """Scores with binary labels. Each line of the arrays is one class; rows run along it."""

    scores: Array
    labels: Array
    keep: Array | None
    """The rows or cells to count, unless all are."""
    totals: tuple[str, ...] = ()
    bins: tuple[str, ...] = ()


class Gaps(NamedTuple):
    """The rows that lack something. None stands for no row at all, which is the usual case."""

    label: Array | None
    score: Array | None
    decision: Array | None


def find_gaps(rows: Rows, settings: Settings) -> Gaps:
    labels, scores, predictions, _ = rows
    missing, everywhere = missing_code(settings), _EVERY_ROW[: labels.shape[-1]]
    label: Any = None
    score: Any = None
    decision: Any = None
    if labels.max() == missing:
        label = labels == missing if labels.ndim == 1 else (labels == missing).all(axis=0)
    if scores is None or np.isnan(scores.min()):
        score = everywhere if scores is None else np.isnan(scores)
        score = score if score.ndim == 1 else score.any(axis=0)
    if predictions is None:
        decision = score if settings.task == "multiclass" else everywhere
    elif predictions.max() == missing:
        decision = np.atleast_2d(predictions == missing).any(axis=0)
    return Gaps(label, score, decision)


def counters(rows: Rows, gaps: Gaps, settings: Settings) -> Iterator[tuple[int, Array | None]]:
    """Yield row counters, each with the rows that it counts. None stands for all of them."""
    skipped = None if gaps.score is None or gaps.decision is None else both(gaps.score, gaps.decision)
    counted = _without(skipped, gaps.label)
    yield layout.ROWS, counted
    if skipped is not None:
        yield layout.SKIPPED, skipped
    if gaps.label is not None:
        yield layout.UNLABELED_ROWS, both(gaps.label, _without(skipped))
    for counter, gap in ((layout.UNSCORED, gaps.score), (layout.UNDECIDED, gaps.decision)):
        if gap is not None:
            yield counter, both(counted, gap)
    if settings.multilabel and gaps.label is not None:
        cells = (rows.labels == UNLABELED) & counted
        yield layout.PARTLY_LABELED, cells.any(axis=0)
        yield from enumerate(cells, len(layout.COUNTERS))


def both(mask: Array | None, other: Array | None) -> Array | None:
    """Intersect masks, where None stands for all rows, as does a broadcast True."""
    return mask if other is None or other.strides == (0,) else other if mask is None else mask & other


def _without(gap: Array | None, other: Array | None = None) -> Array | None:
    return both(None if gap is None else ~gap, None if other is None else ~other)


def log_odds(logits: Array) -> Array:
    """Give each class the logit of its softmax, which ranks as that does but never rounds to 0 or 1."""
    # A row at a time in memory, since only then does NumPy sum every row alike in any batch.
    shifted = np.clip(np.ascontiguousarray(logits.T, np.float64), -1e300, 1e300)
    top = np.arange(len(shifted)), shifted.argmax(axis=1)
    shifted -= shifted[top][:, None]
    others = np.exp(shifted)
    others[top] = 0
    rest = others.sum(axis=1)
    np.subtract(1, others, out=others)
    others[top] = 0
    others += rest[:, None]
    with np.errstate(divide="ignore"):
        shifted -= np.log(others, out=others)
    return shifted.T


def feeds(rows: Rows, gaps: Gaps, settings: Settings) -> Iterator[Feed]:
    if settings.task == "multiclass":
        if rows.scores is not None:
            yield from _multiclass(rows, gaps)
        if rows.predictions is not None:
            cells = rows.labels.astype(np.int64) * settings.width + rows.predictions
            yield _exact(CONFUSION, cells, _without(gaps.label, gaps.decision))
        return
    labels = np.atleast_2d(rows.labels)
    if rows.scores is not None:
        kinds = (CLASS, MICRO) if settings.multilabel else (CLASS,)
        yield Feed(np.atleast_2d(rows.scores), labels, _without(gaps.score), (CLASS,), kinds)
    if rows.predictions is not None:
        known = None if gaps.label is None else labels != UNLABELED
        cells = np.arange(len(labels), dtype=np.float32)[:, None] * 4 + (labels * 2 + rows.predictions)
        yield _exact(CONFUSION, cells, both(known, _without(gaps.decision)))
    if settings.multilabel:
        yield from _whole_rows(rows, gaps)


def one_against_rest(rows: Rows, gaps: Gaps) -> Feed:
    assert rows.scores is not None
    labels = (rows.labels == np.arange(len(rows.scores), dtype=np.int32)[:, None]).view(np.uint8)
    if gaps.label is not None:
        labels[:, gaps.label] = UNLABELED
    return Feed(rows.scores, labels, _without(gaps.score), (CLASS,), (CLASS, MICRO))


def _multiclass(rows: Rows, gaps: Gaps) -> Iterator[Feed]:
    feed = one_against_rest(rows, gaps)
    yield feed
    width, size = feed.scores.shape
    own = feed.scores[np.minimum(rows.labels, width - 1), np.arange(size)]
    tops, ranks = np.zeros((2, size), np.int32)
    rank_classes(feed.scores, rows.labels, own, feed.scores[0].copy(), tops, ranks)
    keep = _without(gaps.label, gaps.score)
    yield _positives(own, keep)._replace(totals=(ROW,))
    yield _exact(RANK, ranks.astype(np.float32), keep)
    if rows.predictions is None:
        yield _exact(CONFUSION, rows.labels * float(width) + tops, keep)


def _whole_rows(rows: Rows, gaps: Gaps) -> Iterator[Feed]:
    """Feed what tells whether every label of a row is right."""
    if rows.scores is not None:
        # All is right at a threshold that the lowest positive reaches and the highest negative does not.
        lowest = np.where(rows.labels == POSITIVE, rows.scores, np.inf).min(axis=0)
        highest = np.where(rows.labels == NEGATIVE, rows.scores, -np.inf).max(axis=0)
        limits = np.stack([lowest, np.minimum(lowest, highest)])
        yield _positives(limits, _without(gaps.label, gaps.score))._replace(totals=(ROW,))
    if rows.predictions is not None:
        wrong = ((rows.labels != rows.predictions) & (rows.labels != UNLABELED)).sum(axis=0)
        yield _exact(RANK, wrong, _without(gaps.label, gaps.decision))


def _positives(scores: Array, keep: Array | None) -> Feed:
    scores = np.atleast_2d(scores)
    return Feed(scores, np.full(scores.shape, POSITIVE, np.uint8), keep)


def _exact(kind: str, cells: Array, keep: Array | None) -> Feed:
    return _positives(cells if cells.dtype.kind == "f" else cells.astype(np.float64), keep)._replace(
        bins=(kind,)
    )
