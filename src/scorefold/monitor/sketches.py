"""KLL sketches, for the quantiles of label delays and of watched columns. Ranks are within 1.3%."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..counting.bins import Array
from ..state.ids import library


@cache
def available() -> bool:
    """DataSketches has no build for every Python, and a join can do without its delays."""
    return find_spec("datasketches") is not None


def opened(content: bytes = b"") -> Any:
    kind = library().kll_doubles_sketch
    return kind.deserialize(content) if content else kind(200)


def feed(sketch: Any, values: Array) -> None:
    """Values that are missing or infinite are left out."""
    if len(values := values[np.isfinite(values)].astype(np.float64, copy=False)):
        sketch.update(values)
