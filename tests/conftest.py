import json
import os
import subprocess
import sys
from pathlib import Path

import awkward
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, settings

# Ray reads these when it is imported, which collecting the doctests already does.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def data():
    """The folder of real predictions, which lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/data beside the checkout")
    return folder


@pytest.fixture
def predictions(tmp_path):
    """A folder of 12,000 rows: Parquet in many row groups, Parquet in two, and CSV."""
    labels, scores = awkward.shape("balanced", 12_000)
    ids = np.arange(len(labels))
    table = pa.table(
        {"label": labels, "score": scores, "id": ids, "country": np.array(["de", "fr"])[ids % 2]}
    )
    (folder := tmp_path / "predictions").mkdir()
    pq.write_table(table[:8000], folder / "a.parquet", row_group_size=500)
    pq.write_table(table[8000:11_000], folder / "b.parquet", row_group_size=1500)
    pyarrow.csv.write_csv(table[11_000:], folder / "c.csv")
    return folder


class CommandLine:
    """Runs the real program in a process of its own."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments):
        return [sys.executable, "-m", "scorefold", *map(str, arguments)]

    def run(self, *arguments, stdin=b"", **options):
        done = subprocess.run(
            self.command(*arguments), input=stdin, capture_output=True, cwd=self.folder, **options
        )
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    def text(self, *arguments, **options):
        status, out, err = self.run(*arguments, **options)
        assert status == 0, err
        return out

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options), parse_constant=pytest.fail)

    def error(self, *arguments, **options):
        status, out, err = self.run(*arguments, **options)
        assert (status, out) == (2, "") and "Traceback" not in err, err
        return err


@pytest.fixture
def cli(tmp_path):
    return CommandLine(tmp_path)
