from datetime import date, datetime, timedelta

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import scorefold as sf


@pytest.fixture(scope="module")
def dated(table):
    moments = [datetime(2026, 3, 1) + timedelta(minutes=3 * row) for row in range(len(table))]
    columns = {"at": moments, "day": [moment.date() for moment in moments], "new": pc.less(table["age"], 40)}
    return pa.table(table.to_pydict() | columns)


@pytest.fixture(scope="module")
def stores(dated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("where")
    pq.write_table(dated, folder / "a.parquet", row_group_size=200)
    pq.write_to_dataset(dated, folder / "hive", ["day", "country", "new"])
    pl.from_arrow(dated).write_csv(folder / "a.csv")
    pl.from_arrow(dated).write_ndjson(folder / "a.jsonl")
    return [*folder.iterdir(), dated, pl.from_arrow(dated).lazy()]


@pytest.mark.parametrize(
    "where",
    [
        "age >= 50",
        "30 > age OR age = 77",
        "age BETWEEN 30 AND 40",
        "age IN (20, 70)",
        "age NOT IN (20, 70)",
        "age > 49.5",
        "age % 2 = 0",
        "NOT (age < 30 AND country = 'de')",
        "country = 'NA'",
        "country <> 'de'",
        "country IN ('de', 'fr')",
        "country IS NULL",
        "country IS NOT NULL AND score < 0.5",
        "country LIKE 'd%' OR label = 1",
        "new",
        "new = false",
        "day = '2026-03-02'",
        "day >= DATE '2026-03-04'",
        "day BETWEEN '2026-03-02' AND '2026-03-03'",
        "day IN ('2026-03-02', '2026-03-05')",
        "\"at\" < '2026-03-02 12:00:00'",
        "\"at\" >= '2026-03-03'",
        "age > 1000",
    ],
)
def test_a_filter_keeps_the_rows_that_duckdb_keeps(dated, stores, expected, where):
    kept = expected(duckdb.connect().from_arrow(dated).filter(where).to_arrow_table())
    for store in stores:
        assert sf.scan(store, where=where) == kept, store


def test_a_polars_expression_serves_too(dated, stores, expected):
    where = (pl.col("day") > date(2026, 3, 3)) & (pl.col("age") < 70)
    for store in stores:
        assert sf.scan(store, where=where) == expected(pl.from_arrow(dated).filter(where).to_arrow()), store


def test_partitions_and_row_groups_that_cannot_pass_are_not_read(tmp_path, table, expected):
    for part in (1, 2):
        (tmp_path / f"part={part}").mkdir()
    (tmp_path / "part=1" / "a.parquet").write_bytes(b"damaged")
    pq.write_table(table, path := tmp_path / "part=2" / "a.parquet", row_group_size=500)
    with path.open("r+b") as file:
        file.seek(4)
        file.write(b"\xff" * 100)
    kept = table.filter(pc.field("age") > 40)
    assert sf.scan(tmp_path, where="part = 2 AND age > 40") == expected(kept)
    for where in ("part = 2", "age > 40"):
        with pytest.raises(sf.InputError, match="cannot be read"):
            sf.scan(tmp_path, where=where)


@pytest.mark.parametrize("where", ["age >", "age + 1", "age > avg(age)", "1 = 1", "country > 3"])
def test_a_filter_that_is_no_condition_on_rows_is_refused(table, where):
    with pytest.raises(sf.SettingsError, match="cannot be applied"):
        sf.scan(table, where=where)


def test_a_file_that_its_statistics_rule_out_is_not_read(tmp_path):
    for day, kinds in ((1, [7, 7]), (2, ["a", "a"])):
        rows = {"label": [0, 1], "score": [0.1, 0.9], "day": [day, day], "kind": kinds}
        pq.write_table(pa.table(rows), tmp_path / f"{day}.parquet")
    assert sf.evaluate(tmp_path, where="day > 1 AND kind = 'a'").rows == 2
