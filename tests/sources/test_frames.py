import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pytest

import scorefold as sf

FRAMES = {
    "Arrow table": lambda table: table,
    "Arrow reader": lambda table: table.to_reader(700),
    "Arrow dataset": pa.dataset.dataset,
    "dict": lambda table: table.to_pydict(),
    "pandas": lambda table: table.to_pandas().set_axis(range(len(table), 0, -1)),
    "pandas categories": lambda table: table.to_pandas(categories=["country"]),
    "Polars": pl.from_arrow,
    "Polars categories": lambda table: pl.from_arrow(table).cast({"country": pl.Categorical}),
    "LazyFrame": lambda table: pl.from_arrow(table).lazy(),
    "DuckDB": lambda table: duckdb.connect().from_arrow(table).project("*"),
    "iterator of batches": lambda table: iter(table.to_batches(700)),
    "list of frames": lambda table: [batch.to_pandas() for batch in table.to_batches(700)],
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_frames_are_sliced_filtered_and_checked_alike(table, expected, make):
    assert sf.scan(make(table), by=["country", "age"]) == expected(table, ["country", "age"])
    kept = table.filter((pc.field("age") > 30) & (pc.field("country") != "fr"))
    assert sf.scan(make(table), by="country", where="age > 30 AND country <> 'fr'") == expected(
        kept, ["country"]
    )
    with pytest.raises(sf.InputError, match='no column "scores"'):
        sf.scan(make(table), score="scores")


def test_an_iterator_may_yield_pairs_of_labels_and_scores(table, expected):
    assert sf.scan((batch["label"], batch["score"]) for batch in table.to_batches(700)) == expected(table)


def test_a_lazy_frame_computes_only_what_is_asked_for(table, expected):
    frame = pl.from_arrow(table).lazy().with_columns(broken=pl.col("country").cast(pl.Int8))
    assert sf.scan(frame) == expected(table)
    with pytest.raises(sf.InputError, match="cannot be computed"):
        sf.scan(frame, by="broken")


def test_no_rows_are_no_error(table):
    for nothing in (table[:0], iter([]), pl.from_arrow(table).lazy().head(0)):
        assert sf.scan(nothing) == sf.Accumulator()
