"""How long the HTML page takes to make, and how large it is."""

import numpy as np

import scorefold as sf

from .datasets import binary
from .timing import race


def page(datasets):
    rows = datasets.rows // 10
    labels, scores = binary(rows)
    for count in (50, 10_000):
        accumulator = sf.Accumulator(by="slice")
        accumulator.update(labels, scores, by={"slice": np.random.default_rng(1).integers(0, count, rows)})

        def make(accumulator=accumulator):
            return accumulator.finalize().to_html()

        seconds = race(page=make)["page"]
        yield f"{count:,} slices of {rows:,} rows: {seconds:.2f} s, {len(make()) / 1e6:.2f} MB"
