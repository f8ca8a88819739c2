"""The monitor, with its commits on. Events span 30 simulated days, in windows of an hour."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import scorefold as sf

from .process import measured
from .timing import against, race

_START, _SPAN, _STEP = 1_709_251_200, 30 * 86400, 1_000_000
_JOIN = {"time": "t", "label_wait": "31d"}


def _events(first, end, total):
    random, numbers = np.random.default_rng(first), np.arange(first, end)
    labels = (random.random(len(numbers)) < 0.1).astype(np.int64)
    scores = np.round(1 / (1 + np.exp(2 - random.normal(1.5 * labels))), 6)
    return pl.DataFrame(
        {"id": _ids(numbers), "t": _START + numbers * _SPAN // total, "label": labels, "score": scores}
    )


def _ids(numbers):
    return numbers * 6364136223846793005 & (1 << 53) - 1


def _batches(total):
    return (_events(first, min(first + _STEP, total), total) for first in range(0, total, _STEP))


def _write(path, frames):
    with open(path, "wb") as file:
        for frame in frames:
            frame.write_ndjson(file)


def _megabytes(folder):
    return sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6


def _run(source, state, **options):
    with sf.Monitor(source, state=state, **options) as monitor:
        return monitor.run(once=True)


def text(datasets):
    """Labeled JSON Lines, against Polars parsing the same columns and doing nothing else."""
    rows, schema = datasets.rows // 10, {"t": pl.Int64, "label": pl.Int64, "score": pl.Float64}
    stamp = pl.from_epoch("t").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    junk = pl.when(pl.col("id") % 1000 > 0).then("label").otherwise(7).alias("label")
    for title, change in (("epoch times", pl.col("t")), ("ISO times", stamp), ("0.1% bad labels", junk)):
        with tempfile.TemporaryDirectory() as folder:
            _write(log := f"{folder}/log.jsonl", (frame.with_columns(change) for frame in _batches(rows)))
            types = schema | ({"t": pl.String} if change is stamp else {})

            def ours(log=log, folder=folder):
                assert _run(log, tempfile.mkdtemp(dir=folder), time="t").counters.events == rows

            def polars(log=log, types=types):
                pl.read_ndjson(log, schema=types)

            yield against(title, rows, race(2, scorefold=ours, Polars=polars))


def join(datasets):
    """Predictions and labels from two logs. Each label is for a random one of those that wait."""
    pending, pairs = datasets.rows // 10, datasets.rows // 20
    for kind, name in (("integer", pl.col("id")), ("text", pl.format("tx-{}", "id").alias("id"))):
        with tempfile.TemporaryDirectory() as folder:
            log, labels, state = (f"{folder}/{own}" for own in ("log.jsonl", "labels.jsonl", "state"))
            _write(log, (frame.drop("label").with_columns(name) for frame in _batches(pending)))
            _write(labels, [])
            with sf.Monitor(log, state=state, labels=labels, **_JOIN) as monitor:
                begun = time.perf_counter()
                monitor.run(once=True)
                held = (time.perf_counter() - begun) / pending
                late = _ids(np.random.default_rng(0).permutation(pending)[:pairs])
                _write(labels, [pl.DataFrame({"id": late, "label": np.arange(pairs) % 2}).with_columns(name)])
                begun = time.perf_counter()
                status = monitor.run(once=True)
                joined = (time.perf_counter() - begun) / pairs
                assert status.counters.joined == pairs
                begun = time.perf_counter()
                assert status.total.report.rows == pairs
            yield (
                f"{kind} ids, {pending:,} pending: {1e-6 / held:.2f}M predictions/s, "
                f"{1e-6 / joined:.2f}M labels/s, so {1e-6 / (held + joined):.2f}M pairs/s; "
                f"all windows counted in {time.perf_counter() - begun:.1f} s"
            )


def pending(datasets):
    """Many predictions that wait: memory for each, disk, and the time of a restart."""
    with tempfile.TemporaryDirectory() as folder:
        (landing := Path(folder, "landing")).mkdir()
        flags = "monitor", landing, "--time=t", "--label-wait=31d", "--once", "--state"
        _events(0, _STEP, _STEP).drop("label").write_parquet(landing / "0.parquet")
        base = min(measured(*flags, f"{folder}/small{number}")[1] for number in range(2))
        for number, frame in enumerate(_batches(datasets.rows)):
            frame.drop("label").write_parquet(landing / f"{number}.parquet".zfill(12), compression="lz4")
        (landing / "0.parquet").unlink()
        seconds, peak = measured(*flags, f"{folder}/state")
        yield (
            f"{datasets.rows:,} pending, from Parquet: {seconds:.0f} s, peak {peak:.0f} MB, "
            f"{(peak - base) * 1e6 / (datasets.rows - _STEP):.0f} bytes an id, "
            f"{_megabytes(f'{folder}/state'):.0f} MB on disk"
        )
        yield "  restart: {:.1f} s, peak {:.0f} MB".format(*measured(*flags, f"{folder}/state"))


def memory(datasets):
    """Labeled JSON Lines through a pipe, with the monitor's memory after each quarter. It needs Linux."""
    with tempfile.TemporaryDirectory() as state:
        command = [sys.executable, "-m", "scorefold", "monitor", "-", "--time=t", "--state", state]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            peaks = []
            for frame in _batches(datasets.rows):
                process.stdin.write(frame.drop("id").write_ndjson().encode())
                peaks.append(
                    Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
                )
        quarters = ", ".join(f"{int(peaks[max(len(peaks) * n // 4 - 1, 0)]) / 1e3:.0f}" for n in (1, 2, 3, 4))
        yield f"{datasets.rows:,} events: peak by quarter {quarters} MB; {_megabytes(state):.0f} MB on disk"
