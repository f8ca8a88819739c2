"""A real process is killed while it counts, or finds its disk full. It must end as if undisturbed."""

import gzip
import resource
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from monitor.simulated import (
    HOUR,
    START,
    Cluster,
    append,
    assert_windows_match,
    labeled,
    lines,
    once,
    rotate,
    until,
)

import scorefold as sf
from scorefold.monitor.status import read_status

OPTIONS = {
    "time": "t",
    "by": "country",
    "every": "2h",
    "label_wait": "6h",
    "roll_up_after": "8h",
    "default_label": 0,
}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]


class Logs:
    def __init__(self, folder, random):
        self.sources, self._random = [folder / "predictions.log", folder / "labels.log"], random
        for path in self.sources:
            path.touch()

    def write(self, source, frame):
        content = lines(frame) + b"junk\n"
        append(source, content[:50])
        append(source, content[50:])
        if self._random.random() < 0.1:
            rotate(source, self._random.choice(["rename", "copytruncate", "compress"]))


class Folders:
    def __init__(self, folder, random):
        self.sources, self._files = [folder / "predictions", folder / "labels"], 0
        for path in self.sources:
            path.mkdir()

    def write(self, source, frame):
        self._files += 1
        frame.write_parquet(source / f"{self._files:05}.parquet")


class Topics:
    def __init__(self, folder, random):
        self._cluster = Cluster()
        self.sources = [self._cluster.topic(), self._cluster.topic()]

    def write(self, source, frame):
        self._cluster.send(source, [*frame.to_dicts(), b"junk"])


def events_read(folder):
    with suppress(sf.StateError), read_status(folder) as status:
        return status.counters.events
    return 0


def wait_for_commit(process, folder, before):
    until(lambda: process.poll() is not None or events_read(folder) > before, 120)


@pytest.mark.parametrize(("place", "kills"), [(Logs, 17), (Folders, 17), (Topics, 16)])
def test_random_kills_change_no_count(cli, tmp_path, place, kills):
    random, hours = np.random.default_rng(kills), 4 * kills
    frame, place = labeled(400 * hours, hours).drop("label"), place(tmp_path, random)
    predictions = pl.concat([frame[100:], frame.sample(1000, seed=1)]).unique().sort("id")
    labels = frame.sample(fraction=0.9, seed=2).select("id", "t")
    labels = pl.concat([labels, labels.sample(2000, seed=3)])
    labels = labels.with_columns(pl.col("t") + random.integers(-HOUR, 3 * HOUR, len(labels)))
    labels = labels.with_columns(label=random.integers(0, 2, len(labels))).unique(["id", "t"]).sort("t")

    def write(hour):
        for source, own in ((place.sources[1], labels), (place.sources[0], predictions)):
            own = own.filter(((pl.col("t") - START) // HOUR).clip(0, hours - 1) == hour)
            place.write(source, pl.concat([own, own[:20]]))

    flags = (
        place.sources[0],
        "--labels",
        place.sources[1],
        *FLAGS,
        "--watch=score",
        "--checkpoint-seconds=0.01",
    )
    for kill in range(kills):
        before = events_read(tmp_path / "killed")
        write(4 * kill), write(4 * kill + 1)
        command = cli.command("monitor", *flags, "--state", tmp_path / "killed")
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                # Most kills come just after a first commit, when the monitor is busy with the next batches.
                if kill % 8 < 7:
                    wait_for_commit(process, tmp_path / "killed", before)
                write(4 * kill + 2), write(4 * kill + 3)
                time.sleep(random.exponential(0.03) if kill % 8 < 7 else random.random())
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
    options = OPTIONS | {"labels": place.sources[1], "watch": "score"}
    killed = once(place.sources[0], tmp_path / "killed", **options)
    if isinstance(place, Logs):  # A new monitor starts after the rotated files, so it gets them in one.
        for source in place.sources:
            files = sorted(tmp_path.glob(f"{source.name}.*"), key=lambda path: -int(path.name.split(".")[2]))
            parts = [
                gzip.decompress(own.read_bytes()) if own.suffix == ".gz" else own.read_bytes()
                for own in files
            ]
            source.write_bytes(b"".join([*parts, source.read_bytes()]))
    undisturbed = once(place.sources[0], tmp_path / "undisturbed", **options)
    assert killed.counters == undisturbed.counters
    assert min(killed.counters.expired, killed.counters.corrections, killed.counters.repeats) > 0
    assert [view.start for view in killed.windows] == [view.start for view in undisturbed.windows]
    assert all(a.state.same_as(b.state) for a, b in zip(killed.windows, undisturbed.windows, strict=True))
    assert killed.total.watched["score"].n == len(predictions)
    truth = predictions.join(labels.group_by("id").last().drop("t"), "id", "left").fill_null(0)
    settled = [view for view in killed.windows if not view.provisional]
    assert settled[0].rolled_up and not settled[-1].rolled_up
    assert_windows_match(killed, truth, settled, by="country")
    if rejected := sum(killed.counters.rejected.values()):
        assert len((tmp_path / "killed" / "rejects.jsonl").read_bytes().splitlines()) == rejected


def test_a_full_disk_stops_it_with_a_message_and_a_restart_loses_nothing(cli, tmp_path):
    frame = labeled(200_000)
    (log := tmp_path / "log").write_bytes(lines(frame))
    flags = "monitor", log, "--state=state", "--id=id", "--time=t", "--once", "--checkpoint-seconds=0"
    once(log, tmp_path / "warm", id="id", time="t")  # Compiled code is cached beforehand.
    for most in (20_000, 3_000_000):

        def limit(most=most):
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

        assert "cannot be written" in cli.error(*flags, preexec_fn=limit)
    assert 0 < events_read(tmp_path / "state") < len(frame)
    status = once(log, tmp_path / "state", id="id", time="t")
    assert (status.counters.events, status.counters.repeats) == (len(frame), 0)
    assert_windows_match(status, frame)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_and_meanwhile_its_folder_can_only_be_read(cli, tmp_path, number):
    command = cli.command("monitor", "-", "--state", tmp_path / "state")
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        try:
            process.stdin.write(lines(labeled(1)))
            process.stdin.flush()
            until(lambda: events_read(tmp_path / "state"))
            with pytest.raises(sf.StateError, match="in use by another monitor"):
                sf.Monitor(state=tmp_path / "state")
            assert cli.json("report", "state")["rows"] == 1
            process.send_signal(number)
            assert process.wait(60) == 0 and b"Stopped after 1 event" in process.stderr.read()
        finally:
            process.kill()
