import awkward
import numpy as np
import oracle
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import scorefold as sf


def write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), path, **options)
    return path


def test_types_may_differ_from_file_to_file(tmp_path, table, expected):
    labels = [pa.bool_(), pa.uint8(), pa.float32(), pa.string(), pa.decimal128(22, 2), pa.float16()]
    scores = [pa.decimal128(4, 3), pa.decimal128(30, 3), pa.string(), pa.float64(), pa.decimal256(50, 3)]
    for number in range(6):
        part = table.slice(500 * number, 500)
        score = part["score"].cast(scores[number]) if number < 5 else part["score"].dictionary_encode()
        country = part["country"].dictionary_encode() if number % 2 else part["country"]
        columns = {"Score ": score, "country": country, "LABEL": part["label"].cast(labels[number])}
        write(tmp_path / f"{number}.parquet", columns, row_group_size=130)
    settings = {"by": ["country"], "thresholds": [0.7, 0.35]}
    assert sf.scan(tmp_path, **settings) == expected(table, **settings)


def test_nested_fields_are_null_where_their_struct_is(tmp_path):
    out = [{"score": 0.9, "tag": "a"}, None, {"score": 0.2, "tag": "b"}, {"score": None, "tag": "a"}]
    path = write(tmp_path / "a.parquet", {"label": [1, 1, 0, 0], "out": out}, row_group_size=2)
    report = sf.evaluate(path, score="out.score", by="out.tag")
    assert (report.rows, report.skipped, list(report.by("out.tag"))) == (2, 2, ["a", "b", None])


def test_a_folder_as_spark_leaves_it(tmp_path, table, expected):
    pq.write_to_dataset(table, tmp_path, ["country", "age"])
    write(tmp_path / "_temporary" / "0.parquet", table)
    write(tmp_path / "country=de" / "age=20" / "none.parquet", table.select(["label", "score"])[:0])
    for name in ("_SUCCESS", ".0.parquet.crc", "country=de/empty.parquet"):
        (tmp_path / name).write_bytes(b"" if "crc" not in name else b"\0crc")
    (tmp_path / "README.md").write_text("Predictions.")
    found = sf.scan(tmp_path, by=["country", "age"])
    assert found == expected(table, ["country", "age"])
    found.save(tmp_path / "total.state")
    assert sf.scan([tmp_path, tmp_path / "country=de"]) == expected(table)
    german = table.filter(pc.field("country") == "de")
    assert sf.scan(f"{tmp_path}/country=d?/**/*.parquet") == expected(german)


@pytest.mark.parametrize("total_bins", [4000, 1 << 22])
def test_any_number_of_threads_gives_the_same_state(tmp_path, total_bins):
    labels, scores = awkward.shape("fallback score", 1_300_000)
    shops, settings = np.arange(len(labels)) * 7919 % 300, {"by": "shop", "total_bins": total_bins}
    for part, rows in enumerate(np.array_split(np.arange(len(labels)), 7)):
        write(
            tmp_path / f"{part}.parquet", {"label": labels[rows], "score": scores[rows], "shop": shops[rows]}
        )
    direct = sf.Accumulator(**settings)
    direct.update(labels, scores, by={"shop": shops})
    assert sf.scan(tmp_path, threads=1, **settings) == sf.scan(tmp_path, threads=5, **settings) == direct


def test_class_scores_may_be_lists_columns_or_spark_vectors(tmp_path):
    labels, scores = [0, 2, 1, 2, 0], [[0.5, 0, 0.5], [0, 0, 1], None, [0.25, 0.25, 0.5], [0, 1, 0]]
    dense = [row and {"type": 1, "size": None, "indices": None, "values": row} for row in scores]
    mixed = [
        {"type": 0, "size": 3, "indices": np.flatnonzero(row), "values": list(filter(None, row))}
        if row and 0 in row
        else vector
        for row, vector in zip(scores, dense, strict=True)
    ]
    fields = {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
    columns = {f"p{k}": [row and float(row[k]) for row in scores] for k in range(3)}
    columns |= {
        "list": scores,
        "fixed": pa.array([row or [None] * 3 for row in scores], pa.list_(pa.float32(), 3)),
    }
    columns |= {"dense": pa.array(dense, pa.struct(fields)), "mixed": pa.array(mixed, pa.struct(fields))}
    path = write(tmp_path / "a.parquet", {"label": labels, **columns})
    direct = sf.Accumulator(classes=3)
    direct.update(labels, [row or [np.nan] * 3 for row in scores])
    for score in ("list", "fixed", "dense", "mixed", ["p0", "p1", "p2"], ["p2", "p0", "p1"]):
        assert sf.scan(path, score=score) == direct, score


def test_classes_are_found_for_hard_predictions_in_any_file(tmp_path):
    write(tmp_path / "0.parquet", {"label": ["cat", "dog"], "guess": ["cat", "cat"]})
    write(tmp_path / "1.parquet", {"label": ["eel"], "guess": ["eel"]})
    matrix = sf.evaluate(tmp_path, prediction="guess").decisions.confusion_matrix
    assert matrix.tolist() == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]


def test_an_unreadable_file_stops_the_run_or_is_listed(tmp_path, table, expected):
    write(tmp_path / "good.parquet", table)
    content = write(tmp_path / "cut.parquet", table, row_group_size=1000).read_bytes()
    (tmp_path / "cut.parquet").write_bytes(content[:-20])
    spoilt = pq.read_metadata(pa.BufferReader(content)).row_group(2).column(1).dictionary_page_offset
    (tmp_path / "late.parquet").write_bytes(content[:spoilt] + b"\xff" * 30 + content[spoilt + 30 :])
    with pytest.raises(sf.InputError, match=r"cut.parquet cannot be read.*skip-bad-files"):
        sf.scan(tmp_path, threads=1)
    found = sf.scan(tmp_path, skip_bad_files=True)
    assert found == expected(table)
    listed = sf.from_bytes(found.to_bytes()).finalize().bad_files
    assert sorted(listed) == [str(tmp_path / "cut.parquet"), str(tmp_path / "late.parquet")]


def test_faults_name_file_row_and_column(tmp_path):
    path = write(
        tmp_path / "a.parquet", {"y": [0, 1, 0, 3], "proba": ["0.1", "high", "0", "1"]}, row_group_size=1
    )
    for options, message in (
        ({"label": "y", "score": "prob"}, r'no column "prob". It has "y", "proba". Did you mean "proba"'),
        ({"label": "y", "score": "y"}, r'a.parquet, row 4 \(index 3\), column "y": 3 is neither'),
        ({"label": "y", "score": "proba", "where": "y = 1"}, r'row 2 \(index 1\), column "proba": "high"'),
    ):
        with pytest.raises(sf.InputError, match=message):
            sf.scan(path, **options)


def test_a_file_counted_twice_is_refused_but_its_twin_is_not(tmp_path, table):
    for name in ("a", "b"):
        write(tmp_path / f"{name}.parquet", table)
    a, b = sf.scan(tmp_path / "a.parquet"), sf.scan(tmp_path / "b.parquet")
    assert a + b == sf.scan(tmp_path)
    with pytest.raises(sf.MergeError, match=r"a\.parquet"):
        sf.scan(tmp_path) + a


def test_the_parquet_projects_files_are_read_as_pyarrow_reads_them_or_refused(data):
    read = {"score": set(), "label": set(), "time": set()}
    for path in sorted((data / "parquet-testing").glob("*.parquet")):
        table = pq.read_table(path, coerce_int96_timestamp_unit="us")
        for name, column in zip(table.column_names, table.columns, strict=True):
            # With no label column at hand, a column is its own label: one value is the positive.
            if path.stem == "int96_from_spark":
                column = column[:5]  # Its last time lies beyond Python's years, and is refused.
            present = (value for value in column.to_pylist() if value is not None and value == value)
            values = [] if pa.types.is_nested(column.type) else list(dict.fromkeys(present))
            labels = {"positive": values[0], "negative": values[1:]} if values else {}
            for role, options in (
                ("label", {"prediction": name}),
                ("score", {"score": name, "thresholds": 1}),
                ("time", {"prediction": name, "time": name, "every": "1d"}),
            ):
                try:
                    report = sf.evaluate(path, label=name, **labels, **options)
                except sf.ScorefoldError as error:
                    assert isinstance(error, sf.SettingsError) or path.name in str(error)
                    continue
                read[role].add(path.stem)
                assert report.rows + report.unlabeled + report.skipped == len(table)
                if role == "score" and values:
                    scores = np.array([float(value) for value in column.to_pylist() if value is not None])
                    assert report.at(1).tp + report.at(1).fp == (scores >= 1).sum()
                    oracle.assert_areas_hold(
                        report, (scores == float(values[0]))[scores == scores], scores[scores == scores]
                    )
    assert {"float16_nonzeros_and_nans", "byte_array_decimal", "int32_with_null_pages"} <= read["score"]
    assert {"rle_boolean_encoding", "page_v2_empty_compressed"} <= read["label"]
    assert "alltypes_plain" in read["time"]
