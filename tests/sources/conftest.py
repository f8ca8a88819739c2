import awkward
import numpy as np
import pyarrow as pa
import pytest

import scorefold as sf


@pytest.fixture(scope="session")
def table():
    """Predictions that every format can hold without rounding."""
    labels, scores = awkward.shape("rounded", 3000)
    random = np.random.default_rng(1)
    return pa.table(
        {
            "label": labels,
            "score": scores,
            "country": random.choice(["de", "fr", "NA", None], len(labels)),
            "age": np.sort(random.integers(18, 80, len(labels))),
        }
    )


@pytest.fixture(scope="session")
def expected():
    """Count a table's columns directly, which no reader has a part in."""

    def count(table, by=(), **settings):
        columns, accumulator = table.to_pydict(), sf.Accumulator(by=by, **settings)
        accumulator.update(
            columns["label"], columns["score"], by={name: columns[name] for name in by} or None
        )
        return accumulator

    return count
