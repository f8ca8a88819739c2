"""Events for the monitor's tests, the places where they land, and a comparison with `sf.evaluate`."""

import gzip
import json
import os
import secrets
import shutil
import time
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import scorefold as sf

HOUR, DAY = 3600, 86400
START = int(datetime(2024, 3, 1, tzinfo=UTC).timestamp())
BINS = {"max_bins": 4096, "total_bins": 1 << 18}


def labeled(rows, hours=6, seed=0, first=0):
    """Events in order of time, each with its label."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, 2, rows)
    return pl.DataFrame(
        {
            "id": np.arange(first, first + rows),
            "t": START + np.sort(random.integers(0, hours * HOUR, rows)),
            "label": labels,
            "score": np.round(1 / (1 + np.exp(0.75 - random.normal(1.5 * labels))), 3),
            "country": random.choice(["de", "fr", "us"], rows),
        }
    )


def lines(frame):
    return frame.write_ndjson().encode()


def append(path, content):
    with open(path, "ab") as file:
        file.write(content)


def once(source, state, **options):
    """Run a monitor to the end of its input, and return its status."""
    with sf.Monitor(source, state=state, **options) as monitor:
        return monitor.run(once=True)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def assert_same(report, expected):
    """Compare every metric of two reports, and of their slices and classes."""
    ours, theirs = (own.to_frame().filter(pl.col("metric") != "ignored") for own in (report, expected))
    keys = [name for name in ours.columns if name != "window" and not ours[name].dtype.is_float()]
    ours, theirs = (own.sort(keys).select(pl.col(pl.Float64)).to_numpy() for own in (ours, theirs))
    assert (report.rows, report.unlabeled, report.skipped) == (
        expected.rows,
        expected.unlabeled,
        expected.skipped,
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def assert_windows_match(status, frame, views=None, **options):
    """Each window must be what `evaluate` makes of the rows of its span, and no row may be without one."""
    for view in views or status.windows:
        rows = frame.filter(pl.col("t").is_between(view.start.timestamp(), view.end.timestamp(), "left"))
        assert view.predictions == len(rows)
        assert_same(view.report, sf.evaluate(rows, **BINS | options))
    assert status.total.predictions == len(frame)


def rotate(path, how):
    """Do what logrotate does: `how` is "rename", "copytruncate" or "compress"."""
    numbered = [own for own in path.parent.iterdir() if own.name.startswith(f"{path.name}.")]
    for own in sorted(numbered, key=lambda own: -int(own.name.split(".")[2])):
        parts = own.name.split(".")
        own.rename(own.with_name(".".join([*parts[:2], str(int(parts[2]) + 1), *parts[3:]])))
    old = path.with_name(f"{path.name}.1")
    if how == "copytruncate":
        shutil.copyfile(path, old)
        os.truncate(path, 0)
        return
    path.rename(old)
    path.touch()
    if how == "compress":
        old.with_name(f"{old.name}.gz").write_bytes(gzip.compress(old.read_bytes()))
        old.unlink()


class Cluster:
    """librdkafka's mock cluster on loopback, or the broker that SCOREFOLD_TEST_KAFKA names as HOST:PORT."""

    def __init__(self):
        self.library = pytest.importorskip("confluent_kafka")
        named = os.environ.get("SCOREFOLD_TEST_KAFKA")
        self.mock = not named
        own = {"bootstrap.servers": named} if named else {"test.mock.num.brokers": 1}
        self.producer = self.library.Producer(own | {"log_level": 0, "linger.ms": 1})
        brokers = self.producer.list_topics(timeout=30).brokers.values()
        self.address = named or ",".join(f"{broker.host}:{broker.port}" for broker in brokers)

    def topic(self):
        """Make a topic of four partitions, and return its address as a source."""
        name = f"scorefold-test-{secrets.token_hex(4)}"
        if not self.mock:
            from confluent_kafka.admin import AdminClient, NewTopic

            admin = AdminClient({"bootstrap.servers": self.address})
            admin.create_topics([NewTopic(name, 4)])[name].result()
        until(lambda: len(self.producer.list_topics(name, 30).topics[name].partitions) == 4)
        return f"kafka://{self.address}/{name}"

    def send(self, source, values, partition=None):
        """Events go to the partition of their id, as a key would make them."""
        for value in values:
            own = value["id"] % 4 if partition is None and isinstance(value, dict) else partition or 0
            content = json.dumps(value).encode() if isinstance(value, dict) else value
            self.producer.produce(source.rpartition("/")[2], content, partition=own)
        assert self.producer.flush(30) == 0
