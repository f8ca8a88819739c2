"""Against librdkafka's mock cluster, or the broker that SCOREFOLD_TEST_KAFKA names."""

import json
import logging

import polars as pl
import pytest
from monitor.simulated import BINS, Cluster, assert_same, assert_windows_match, labeled, once, until

import scorefold as sf
from scorefold.monitor.reading import gathered

SECRET = "correct-horse-battery"


@pytest.fixture(scope="module")
def cluster():
    return Cluster()


def test_two_topics_join_and_the_group_offsets_follow_the_commit(tmp_path, cluster):
    frame, source, labels = labeled(2000), cluster.topic(), cluster.topic()
    for part in frame.iter_slices(1000):
        cluster.send(source, part.drop("label").to_dicts())
        cluster.send(labels, [json.dumps(own, indent=1) for own in part.select("id", "label").to_dicts()])
        cluster.send(labels, [None, b"\xff\x00"], 1)
        status = once(source, tmp_path, labels=labels, time="t", kafka={"group.id": "shown"})
    assert_windows_match(status, frame)
    assert status.counters.rejected == {"line": 4} and [lag.behind for lag in status.lags] == [0, 0]
    group = cluster.library.Consumer({"bootstrap.servers": cluster.address, "group.id": "shown"})
    places = [cluster.library.TopicPartition(source.rpartition("/")[2], own) for own in range(4)]
    until(lambda: [place.offset for place in group.committed(places, 30)] == [500] * 4)
    group.close()


def test_monitors_with_their_own_partitions_add_up_and_those_that_share_one_are_refused(tmp_path, cluster):
    frame, source = labeled(2000), cluster.topic()
    cluster.send(source, frame.to_dicts())
    for name, partitions in {"a": "0,1", "b": "2,3", "c": "1"}.items():
        status = once(f"{source}?partitions={partitions}", tmp_path / name, time="t")
    assert_windows_match(status, frame.filter(pl.col("id") % 4 == 1))
    total = gathered([tmp_path / "a", tmp_path / "b"]).finalize()
    assert_same(total, sf.evaluate(frame, time="t", every="1h", **BINS))
    with pytest.raises(sf.MergeError, match="partition 1"):
        gathered([tmp_path / "a", tmp_path / "c"])
    with pytest.raises(sf.SettingsError, match="partitions 0,1 of"):
        once(source, tmp_path / "a", time="t")
    with pytest.raises(sf.InputError, match="no partition 9"):
        once(f"{source}?partitions=9", tmp_path / "d")


def test_offsets_that_the_broker_deleted_are_counted(tmp_path, cluster):
    source, event = cluster.topic(), json.dumps({"label": 1, "score": 0.5, "padding": "x" * 100_000})
    cluster.send(source, [event] * 3)
    assert once(source, tmp_path).counters.offsets_lost == 0
    for _ in range(80):  # The mock cluster keeps 5 MiB of a partition.
        cluster.send(source, [event])
    if not cluster.mock:
        from confluent_kafka.admin import AdminClient

        admin = AdminClient({"bootstrap.servers": cluster.address})
        place = cluster.library.TopicPartition(source.rpartition("/")[2], 0, 30)
        next(iter(admin.delete_records([place]).values())).result()
    counters = once(source, tmp_path).counters
    assert counters.offsets_lost > 20 and counters.predictions + counters.offsets_lost == 83


def test_secrets_reach_neither_messages_nor_the_folder(tmp_path, cluster, caplog, capfd, monkeypatch):
    source = cluster.topic()
    cluster.send(source, labeled(10).to_dicts())
    caplog.set_level(logging.DEBUG)
    settings = {"sasl": {"username": SECRET, "password": SECRET}, "client.id": SECRET, "debug": "all"}
    assert once(source, tmp_path, kafka=settings).counters.predictions == 10
    told = ""
    for address, wrong in (
        (source, {"isolation.level": SECRET}),
        (source.replace("//", f"//me:{SECRET}@"), {}),
    ):
        with pytest.raises(sf.SettingsError) as refusal:
            once(address, tmp_path, kafka=wrong)
        told += str(refusal.value)
    assert "isolation.level" in told and "***" in caplog.text
    assert SECRET not in told + caplog.text + "".join(capfd.readouterr())
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_no_wait_ends_while_the_labels_cannot_be_read(tmp_path, cluster, monkeypatch):
    gone = Cluster() if cluster.mock else pytest.skip("only a cluster of the test's own can be stopped")
    source, labels = cluster.topic(), gone.topic()
    cluster.send(source, labeled(500).drop("label").to_dicts())
    gone.producer.close()
    del gone
    monkeypatch.setattr("scorefold.monitor.feeds.kafka._PATIENCE", 3)
    with sf.Monitor(source, state=tmp_path, labels=labels, time="t", label_wait="1h") as monitor:
        with pytest.raises(sf.InputError, match="cannot be read"):
            monitor.run(once=True)
        status = monitor.status()
    assert (status.counters.pending, status.counters.expired, status.lags[1].behind) == (500, 0, None)


def test_a_kafka_flag_adds_to_the_settings_of_the_file(cli, tmp_path, cluster):
    source = cluster.topic()
    cluster.send(source, labeled(8).to_dicts())
    (tmp_path / "m.toml").write_text('[kafka]\n"group.id" = "filed"\n"isolation.level" = "mistaken"')
    flags = ["--config", "m.toml", "--kafka", "isolation.level=read_committed"]
    cli.text("monitor", source, "--state", "s", "--once", *flags)
    group = cluster.library.Consumer({"bootstrap.servers": cluster.address, "group.id": "filed"})
    places = [cluster.library.TopicPartition(source.rpartition("/")[2], own) for own in range(4)]
    until(lambda: [place.offset for place in group.committed(places, 30)] == [2] * 4, 15)
    group.close()
