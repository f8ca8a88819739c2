"""The time and peak memory of the whole command, in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time

import pyarrow as pa
import pyarrow.parquet as pq

from .datasets import binary

# A child's peak starts at its parent's size, so a small process in between starts the command.
_MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "scorefold", *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def measured(*arguments, **environment):
    begun = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", _MEASURE, *map(str, arguments)], env=os.environ | environment
    )
    return time.perf_counter() - begun, int(peak) / 1e6


def described(*arguments):
    return "{:.1f} s, {:.0f} MB".format(*measured(*arguments))


def start(datasets):
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/small.parquet"
        pq.write_table(pa.table(binary(1000), names=["label", "score"]), path)
        times = [measured("evaluate", path, NUMBA_CACHE_DIR=f"{folder}/cache")[0] for _ in range(4)]
    yield f"1,000 rows: {min(times):.2f} s, and {times[0]:.1f} s the first time"
    yield f"--help: {min(measured('--help')[0] for _ in range(3)):.2f} s"


def memory(datasets):
    for count in (50, 10_000):
        folder = datasets.parquet(slices=count)
        options = "--by", "slice", "--json", "--save", folder.parent / "out.state"
        yield f"{count:,} slices: {described('evaluate', folder, *options)}"
    for count in (10, 100, 1000):
        yield f"{count:,} classes: {described('evaluate', datasets.lists(count), '--json')}"
    for suffix in ("csv", "jsonl"):
        yield f"{suffix}: {described('evaluate', datasets.text(suffix))}"


def billion(datasets):
    measured("evaluate", datasets.parquet())  # Compiling would count towards the first peak.
    for layout in ("many files", "one file", "one row group"):
        for times in (1, 10):
            folder = datasets.repeated(times, layout)
            yield f"{layout}, {datasets.rows * times:,} rows: {described('evaluate', folder)}"
