"""What each rank of test_torch.py runs: `ranks.py JOB FOLDER`, with RANK and WORLD_SIZE set."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

import scorefold as sf
from scorefold.torch import reduce

JOB, FOLDER, RANK = sys.argv[1], Path(sys.argv[2]), int(os.environ["RANK"])
LABELS, SCORES = torch.load(FOLDER / "rows.pt")


def plain():
    own = sf.Accumulator(max_bins=50)
    rows = [slice(0, 0), slice(0, 7), slice(7, None)][RANK - dist.get_world_size()]
    own.update(LABELS[rows], SCORES[rows])
    before = own.copy()
    reduce(own).save(FOLDER / f"{RANK}.state")
    assert own == before
    try:
        reduce(sf.Accumulator(thresholds=0.9 if dist.get_world_size() - 1 == RANK else 0.5))
    except sf.MergeError as error:
        (FOLDER / f"{RANK}.error").write_text(str(error))


def with_lightning():
    import lightning

    dataset = TensorDataset(SCORES, LABELS)
    exec((FOLDER / "example.py").read_text(), names := {"lightning": lightning, "sf": sf, "dataset": dataset})
    model = names["Model"]()
    model.forward, model.unused = lambda scores: scores, torch.nn.Linear(1, 1)
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False)
    (logged,) = trainer.validate(model, DataLoader(dataset, batch_size=16))
    total = reduce(model.metrics)
    assert abs(logged["roc_auc"] - total.finalize().roc_auc.value) < 1e-6
    total.save(FOLDER / f"{RANK}.state")


dist.init_process_group(
    "gloo", (FOLDER / "meeting").as_uri(), rank=RANK, world_size=int(os.environ["WORLD_SIZE"])
)
{"plain": plain, "lightning": with_lightning}[JOB]()
dist.destroy_process_group()  # Or a thread of gloo's may still be at work while Python exits.
