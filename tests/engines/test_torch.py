import os
import subprocess
import sys
from pathlib import Path

import awkward
import pytest
import torch
from manual import example

import scorefold as sf
from scorefold.torch import reduce

ROWS = awkward.shape("balanced", 301)


def run(job, ranks, folder, **settings):
    """Return each rank's total, and the one to expect."""
    torch.save(tuple(map(torch.from_numpy, ROWS)), folder / "rows.pt")
    shared = os.environ | {"WORLD_SIZE": str(ranks), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}
    command = [sys.executable, Path(__file__).with_name("ranks.py"), job, folder]
    running = [
        subprocess.Popen(command, cwd=folder, env=shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)})
        for rank in range(ranks)
    ]
    try:
        assert [rank.wait(200) for rank in running] == [0] * ranks
    finally:
        for rank in running:
            rank.kill()
    expected = sf.Accumulator(**settings)
    expected.update(*ROWS)
    return [sf.load(folder / f"{rank}.state") for rank in range(ranks)], expected


@pytest.mark.parametrize("ranks", [2, 3])
def test_uneven_and_empty_ranks_all_get_the_total_or_all_the_refusal(ranks, tmp_path):
    totals, expected = run("plain", ranks, tmp_path, max_bins=50)
    assert totals == [expected] * ranks
    assert all("differ in thresholds" in (tmp_path / f"{rank}.error").read_text() for rank in range(ranks))


def test_the_manuals_lightning_module_counts_no_padding_row(tmp_path):
    (tmp_path / "example.py").write_text(example("distributed.md", "python", "LightningModule"))
    totals, expected = run("lightning", 2, tmp_path, logits=True)
    for total in totals:
        assert total.finalize().ignored == 1
        assert total.finalize().roc_curve().equals(expected.finalize().roc_curve())


def test_without_a_process_group_the_result_is_a_copy():
    accumulator = sf.Accumulator()
    total = reduce(accumulator)
    accumulator.update(*ROWS)
    assert total == sf.Accumulator()
