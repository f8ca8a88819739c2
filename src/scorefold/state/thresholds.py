"""The score that a row must reach to count as positive at a threshold."""

from collections.abc import Sequence

import numpy as np

from ..counting.bins import Array


def as_scores(thresholds: Sequence[float] | Array, score_type: str, logits: bool) -> Array:
    """Round thresholds to a float type, as NumPy does, so that a float32 0.7 reaches 0.7.

    The result is float64 for float64, and float32 for the narrower types, as their scores are.
    """
    cuts = np.array(thresholds, np.float64)
    with np.errstate(divide="ignore", over="ignore"):
        if logits:
            cuts = np.log(cuts / (1 - cuts))
        if score_type == "bfloat16":
            fractions, exponents = np.frexp(cuts)
            return np.ldexp(np.rint(fractions * 256), exponents - 8).astype(np.float32)
        return cuts.astype(score_type).astype(np.promote_types(score_type, np.float32))


def as_probabilities(scores: Array, logits: bool) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-scores)) if logits else np.clip(scores, 0, 1)
