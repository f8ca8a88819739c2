import gzip
import json

import polars as pl
import pyarrow as pa
import pytest

import scorefold as sf
from scorefold.sources import lines


@pytest.fixture(params=["one chunk", "many chunks"], autouse=True)
def chunking(request, monkeypatch):
    if request.param == "many chunks":
        monkeypatch.setattr(lines, "_CHUNK_BYTES", 1500)


def as_csv(table, **options):
    return pl.from_arrow(table).write_csv(**options)


def body(change):
    """Change every line but the header."""
    return lambda text: "\n".join([text.partition("\n")[0], *map(change, text.splitlines()[1:])])


SAVED = {
    "clean": str,
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "a title": lambda text: "Scores of March, by label\n\n" + text,
    "Excel's separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "blank rows": lambda text: text.replace("\n", "\n\n,,,\n  \n"),
    "no last line break": str.rstrip,
    "other headers": lambda text: text.replace("label,score", "Label , SCORE"),
    "spaces": lambda text: text.replace(",", ", "),
    "trailing separators": body(lambda line: line + ","),
    "booleans": body(lambda line: ("TRUE" if line[0] == "1" else "False") + line[1:]),
    "labels as floats": body(lambda line: line[0] + ".0" + line[1:]),
    "all quoted": lambda text: "\n".join('"' + line.replace(",", '","') + '"' for line in text.splitlines()),
    "line breaks in quotes": lambda text: body(lambda line: '"a\n""b"",\n",' + line)("note," + text),
    "an index column": lambda text: body(lambda line: "7," + line)("," + text),
    "repeated headers": lambda text: text.replace("\n1,0.9", "\nlabel,score,country,age\n1,0.9"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_csv_as_people_save_it_gives_the_clean_result(tmp_path, table, expected, save):
    (path := tmp_path / "a.csv").write_bytes(save(as_csv(table[::4])).encode())
    assert sf.scan(path, by=["country", "age"]) == expected(table[::4], ["country", "age"])


def test_all_formats_agree(tmp_path, table, expected):
    frame = pl.from_arrow(table)
    contents = {
        "a.csv": frame.write_csv().encode(),
        "a.jsonl": frame.write_ndjson().encode(),
        "a.arrows": frame.write_ipc_stream(None).getvalue(),
    }
    contents |= {f"{name}.gz": gzip.compress(content) for name, content in contents.items()} | {
        f"{name}.zst": pa.compress(content, "zstd", asbytes=True) for name, content in contents.items()
    }
    contents["a.arrow"] = frame.write_ipc(None, compression="lz4").getvalue()
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
        assert sf.scan(tmp_path / name, by=["country", "age"]) == expected(table, ["country", "age"]), name
        if not name.endswith(".csv"):
            (tmp_path / name).write_bytes(content[: len(content) // 2 + 3])
            with pytest.raises(sf.InputError, match=name):
                sf.scan(tmp_path / name)


@pytest.mark.parametrize(
    ("head", "row"),
    [("label,score\n", "{},{}\n"), ("", '{{"label": {}, "score": {}}}\n')],
    ids=["CSV", "JSON"],
)
def test_a_column_may_turn_from_whole_numbers_to_fractions(tmp_path, head, row):
    rows = 1_100_000 if lines._CHUNK_BYTES > 1500 else 2000
    (path := tmp_path / "rows").write_text(head + row.format(0, 0) * rows + row.format("1.0", 0.75))
    report = sf.evaluate(path)
    assert (report.rows, report.at(0.5).tp, report.roc_auc.value) == (rows + 1, 1, 1)


def test_gaps_are_counted_however_they_are_spelled(tmp_path):
    (tmp_path / "a.csv").write_text("label,score\n0,0.1\n1,0.9\n1,NA\n1,\n0,nan\nNULL,0.5\n,0.5\nNA,NA\n")
    (tmp_path / "b.jsonl").write_text(
        '{"score": 0.5}\n\n{"label": 0, "score": 0.1}\n{"label": true, "score": "0.9"}\n{"label": 1}\n'
        '{"label": 1, "score": null}\n{"label": 0, "score": NaN}\n{"label": null, "score": 0.5}\n{}\n'
    )
    for name in ("a.csv", "b.jsonl"):
        report = sf.evaluate(tmp_path / name)
        assert (report.rows, report.skipped, report.unlabeled, report.roc_auc.value) == (2, 4, 2, 1), name


def test_json_lines_may_nest_and_hold_lists(tmp_path):
    rows = [("cat", [1, 0, 0]), ("dog", [0.25, 0.5, 0.25]), ("eel", [0.5, 0.25, 0.25])]
    (path := tmp_path / "a.jsonl").write_text(
        "\n".join(json.dumps({"y": y, "out": {"p": p}}) for y, p in rows)
    )
    report = sf.evaluate(path, label="y", score="out.p", classes=["cat", "dog", "eel"])
    assert report.decisions.accuracy == 2 / 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"label,score\n" + b"0,0.1\n\n" * 400 + b"1,high\n", r'line 802, column "score": "high" is not'),
        (b"label,score\n" + b"0,0.1\n" * 400 + b"2,0.5\n", r'line 402, column "label": 2 is neither'),
        (b"label,score\n0,0.1\n1,0,9\n", "line 3: the row has 3 fields"),
        (b'label,score\n0,0.1\n1,"0.9\n0,0.2\n', "line 3: a quote is never closed"),
        (b'label,score\n0,"1,234"\n', '"1,234" is not a number'),
        (b"label;score\n0;0,5\n1;1.234,5\n", '"1.234,5" .* no thousands separators'),
        (b'# March\n{"label": 0, "score": 0.1}\n', "line 1: .* is not a JSON object"),
        (b"label,score,score\n0,0.1,0.2\n", '2 columns are called "score"'),
        (b"0,0.1\n1,0.9\n", 'no column "label"'),
        (b"label,score\n\xe9,0.1\n", "not UTF-8"),
        ("label,score\n0,0.1\n".encode("utf-16"), "UTF-8"),
        (b'{"label": 0, "score": 0.1}\n{"label": 1, "sco\n', "line 2: .* is not a JSON object"),
        (b'[{"label": 0, "score": 0.1}]', "one whole object on each line"),
        (
            b'{"label": 0, "score": 0.1}\n' * 200 + b'{"label": 0.5, "score": 0.1}\n',
            "line 201.*0.5.* is neither",
        ),
        (b'{"label": 0, "score": 0.1}\n' * 200 + b'{"label": 1, "score": "x"}\n', 'line 201.* "x" is not'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_name_their_line_and_cause(tmp_path, content, message):
    (path := tmp_path / "rows").write_bytes(content)
    with pytest.raises(sf.InputError, match=message):
        sf.scan(path)


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 1 << 22)
    (path := tmp_path / "a.csv").write_bytes(b"label,score\n0,0.1\n" + b"1" * (lines.LONGEST_LINE + 1))
    with pytest.raises(sf.InputError, match="line 3: a line is longer than the limit of 32 MiB"):
        sf.scan(path)
