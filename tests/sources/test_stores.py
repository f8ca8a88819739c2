"""Object stores, other file systems and table formats."""

from threading import Thread

import boto3
import deltalake
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import scorefold as sf


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """An S3 server on loopback with a bucket "preds". Yields a client, and the sizes of what was fetched."""
    application, fetched = DomainDispatcherApplication(create_backend_app), []

    def counting(environment, start):
        body = list(application(environment, start))
        fetched.append(sum(map(len, body)))
        return body

    server = make_server("127.0.0.1", 0, counting, threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    for name, value in {
        "ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "ACCESS_KEY_ID": "dummy",
        "SECRET_ACCESS_KEY": "dummy",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "none"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    client = boto3.client("s3")
    client.create_bucket(Bucket="preds")
    query = f"?endpoint_override=127.0.0.1:{server.port}&scheme=http&region=us-east-1"
    yield client, query, fetched
    server.shutdown()


def as_parquet(table):
    pq.write_table(table, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def test_s3_holds_input_and_states_and_only_needed_columns_are_fetched(s3, table, expected, cli):
    client, query, fetched = s3
    bulk = np.random.default_rng(0).bytes(3000 * len(table))
    wide = table.append_column("bulk", [[bulk[at : at + 3000] for at in range(0, len(bulk), 3000)]])
    client.put_object(Bucket="preds", Key="run/day=1/a.parquet", Body=as_parquet(wide))
    client.put_object(Bucket="preds", Key="run/_SUCCESS", Body=b"")
    cli.text("evaluate", f"s3://preds/run/{query}", "--save", f"s3://preds/states/a.state{query}")
    assert sum(fetched) < len(bulk) / 20
    assert sf.merge(f"s3://preds/states/*.state{query}") == expected(table)
    assert "does not exist" in cli.error("evaluate", f"s3://preds/other{query}")


def test_keys_in_a_url_reach_no_message_and_no_state(s3, table):
    client, query, _ = s3
    client.put_object(Bucket="preds", Key="a.parquet", Body=as_parquet(table))
    url = f"s3://dummy:hunter2@preds/a.parquet{query}"
    state = pq.read_table(pa.BufferReader(sf.scan(url).to_bytes()))
    assert "preds/a.parquet" in str(names := state["name"].to_pylist()) and "hunter2" not in str(names)
    with pytest.raises(sf.InputError) as refusal:
        sf.scan(url, score="other")
    assert "hunter2" not in str(refusal.value)


def test_fsspec_serves_by_url_and_as_an_object(table, expected):
    memory = fsspec.filesystem("memory")
    memory.pipe("/run/day=1/a.parquet", as_parquet(table))
    sf.scan("memory://run").save("memory://a.state")
    assert sf.load("/a.state", filesystem=memory) == sf.scan("/run", filesystem=memory) == expected(table)


def test_a_delta_table_is_read_without_its_deleted_rows(tmp_path, table, expected):
    deltalake.write_deltalake(tmp_path, table, partition_by=["country"])
    deltalake.DeltaTable(tmp_path).delete("age < 40")
    assert sf.scan(tmp_path, by="country") == expected(table.filter(pc.field("age") >= 40), ["country"])
    for part in (tmp_path / "country=de", f"{tmp_path}/**/*.parquet"):
        with pytest.raises(sf.InputError, match="Delta table, whose files also hold deleted rows"):
            sf.scan(part)


def test_an_iceberg_folder_is_refused_with_the_scan_that_serves(tmp_path, table):
    for name, content in {"data/a.parquet": as_parquet(table), "metadata/v1.metadata.json": b"{}"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(content)
    for path in (tmp_path, tmp_path / "data"):
        with pytest.raises(sf.InputError, match=r"polars\.scan_iceberg"):
            sf.scan(path)
