"""How long an event takes from a monitor's log to its /metrics."""

import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import urllib3

import scorefold as sf

from .datasets import binary

_COUNTED = r"\nscorefold_predictions_total (\S+)"
_IN_VIEW = r'scorefold_view_predictions\{view="1d"\} (\S+)'


def _events(rows):
    labels, scores = binary(rows)
    frame = pl.DataFrame({"label": labels, "score": scores, "slice": np.arange(rows) % 50})
    return frame.write_ndjson().encode()


@contextmanager
def _monitor():
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "events.jsonl")).touch()
        reference = sf.Accumulator(by="slice")
        reference.update(*binary(1_000_000), by={"slice": np.arange(1_000_000) % 50})
        reference.save(f"{folder}/reference.state")
        options = f"--state m --by slice --reference reference.state --listen 0 {log.name}".split()
        command = [sys.executable, "-m", "scorefold", "monitor", *options, "--alert", "roc_auc > 0.6 over 1h"]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            try:
                with open(log, "ab", 0) as file:
                    yield file, re.search(r"http://[\d.:]+", process.stderr.readline())[0]
            finally:
                process.terminate()


def _delay(url, pattern, rows, begun):
    while True:
        found = re.search(pattern, urllib3.request("GET", f"{url}/metrics", timeout=120).data.decode())
        if found and float(found[1]) >= rows:
            return time.perf_counter() - begun
        time.sleep(0.05)


def visible(datasets):
    with _monitor() as (log, url):
        log.write(_events(rows := 100_000))
        _delay(url, _IN_VIEW, rows, 0)
        for rate in (0, 100_000):
            batch, delays = _events(max(rate // 10, 1)), []
            stop, written = threading.Event(), [rows]

            def write(batch=batch, stop=stop, written=written, rate=rate):
                while not stop.wait(0.1 if rate else 0.7):
                    log.write(batch)
                    written.append(written[-1] + batch.count(b"\n"))

            (writer := threading.Thread(target=write)).start()
            for _ in range(10):
                count = len(written)
                while len(written) == count:
                    time.sleep(0.001)
                begun, rows = time.perf_counter(), written[-1]
                delays.append([_delay(url, pattern, rows, begun) for pattern in (_COUNTED, _IN_VIEW)])
            stop.set()
            writer.join()
            rows = written[-1]
            for name, own in zip(("counters", "views"), zip(*delays, strict=True), strict=True):
                load = f"{rate:,} events/s" if rate else "single events"
                yield f"{load}, {name}: median {statistics.median(own):.2f} s, at most {max(own):.2f} s"
