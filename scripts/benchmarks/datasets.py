"""Simulated predictions, written once."""

import os
import shutil

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

FILES = 10


def binary(rows, seed=0, kind="float32", share=0.3):
    random = np.random.default_rng(seed)
    labels = (random.random(rows) < share).astype(np.int64)
    return labels, (1 / (1 + np.exp(1 - random.normal(1.5 * labels)))).astype(kind)


def multiclass(rows, classes, seed=0):
    random = np.random.default_rng(seed)
    labels, scores = random.integers(0, classes, rows), random.standard_normal((rows, classes), np.float32)
    scores[np.arange(rows), labels] += 2
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return labels, scores


class Datasets:
    def __init__(self, folder, rows):
        self.folder, self.rows = folder / str(rows), rows

    def made(self, name, write):
        """Return a folder of data, which `write` fills unless an earlier run has."""
        path, draft = self.folder / name, self.folder / "draft"
        if not path.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            write(draft)
            draft.rename(path)
        return path

    def parquet(self, kind="float32", slices=0, ordered=False, share=0.3):
        """Ten files with pyarrow's defaults. Slices are text, and come at random or one after another."""

        def write(folder):
            size = self.rows // FILES
            for part in range(FILES):
                labels, scores = binary(size, part, kind, share)
                columns = {"label": labels, "score": scores}
                if slices:
                    in_turn = np.arange(part * size, (part + 1) * size) * slices // self.rows
                    codes = in_turn if ordered else np.random.default_rng(part + 99).integers(0, slices, size)
                    columns["slice"] = pa.array([f"slice-{i}" for i in range(slices)]).take(codes)
                pq.write_table(pa.table(columns), folder / f"part-{part}.parquet")

        return self.made(f"{kind}-{share}-{slices}{'-ordered' * ordered}", write)

    def text(self, suffix):
        """One file of a fifth of the rows."""

        def write(folder):
            frame = pl.scan_parquet(self.parquet()).head(self.rows // 5)
            (frame.sink_csv if suffix == "csv" else frame.sink_ndjson)(folder / f"rows.{suffix}")

        self.parquet()
        return self.made(suffix, write) / f"rows.{suffix}"

    def lists(self, classes):
        """Scores as a list column, with as many cells as the other data sets have rows."""

        def write(folder):
            for part in range(FILES):
                labels, scores = multiclass(self.rows // FILES // classes, classes, part)
                lists = pa.FixedSizeListArray.from_arrays(scores.ravel(), classes)
                pq.write_table(pa.table({"label": labels, "score": lists}), folder / f"part-{part}.parquet")

        return self.made(f"classes-{classes}", write)

    def repeated(self, times, layout):
        """The plain data set so many times over: as "many files", "one file" or "one row group"."""
        files = sorted(self.parquet().iterdir()) * times

        def write(folder):
            if layout == "many files":
                for number, file in enumerate(files):
                    os.link(file, folder / f"part-{number}.parquet")
            elif layout == "one file":
                with pq.ParquetWriter(folder / "all.parquet", pq.read_schema(files[0])) as writer:
                    for file in files:
                        writer.write_table(pq.read_table(file))
            else:
                rows = pl.scan_parquet(files).cast({"label": pl.Int8})
                rows.sink_parquet(
                    folder / "all.parquet", row_group_size=self.rows * times, compression="snappy"
                )
                assert pq.read_metadata(folder / "all.parquet").num_row_groups == 1

        return self.made(f"{layout.replace(' ', '-')}-{times}", write)
