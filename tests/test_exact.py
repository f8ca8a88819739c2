import tempfile
import tracemalloc

import awkward
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from drawn import Case, assert_averages_hold, seeds, tasks
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import AREAS, areas, assert_areas_hold, near

import scorefold as sf


def evaluated(case, **options):
    roles = {"label": "labels", "score": "scores", "weight": "weights", "mask": "mask"}
    named = {option: role for option, role in roles.items() if role in case.columns}
    return sf.evaluate(case.columns | case.by, **named, **case.settings, **options)


def assert_exact(report, labels, scores, weights=None):
    for name, exact in areas(labels, scores, weights).items():
        assert list(getattr(report, name)) == near([exact] * 3)
        assert not getattr(report, name).half_width > 0


@given(seeds, st.sampled_from(["1GB", "10kB"]))
@settings(max_examples=settings().max_examples * 2)
def test_a_second_pass_gives_the_exact_areas(seed, memory_limit):
    case = Case.draw(seed)
    assert_exact(*next(case.binary_views(evaluated(case, exact=True, memory_limit=memory_limit))))


@given(seeds, tasks, st.sampled_from(["1GB", "50kB"]))
@settings(max_examples=settings().max_examples // 4)
def test_every_class_and_slice_is_exact(seed, task, memory_limit):
    case = Case.draw(seed, task, sliced=True)
    for view in case.binary_views(evaluated(case, exact=True, memory_limit=memory_limit)):
        assert_exact(*view)


@given(seeds, st.sampled_from(["multiclass", "multilabel"]))
@settings(max_examples=settings().max_examples // 2)
def test_every_average_is_exact(seed, task):
    case = Case.draw(seed, task)
    report = evaluated(case, exact=True)
    assert_averages_hold(case, report)
    bounded = [
        getattr(average, name) for average in (report, report.micro, report.weighted) for name in AREAS
    ]
    assert not any(area.half_width > 0 for area in [*bounded, report.roc_auc_ovo])


@given(seeds, tasks, st.sampled_from([0.2, 1e-2, 1e-4]))
@settings(max_examples=settings().max_examples // 4)
def test_max_error_narrows_the_bounds_enough(seed, task, max_error):
    case = Case.draw(seed, task, sliced=True)
    for view in case.binary_views(evaluated(case, max_error=max_error)):
        assert_areas_hold(*view)
        assert not any(2 * getattr(view[0], name).half_width > max_error for name in AREAS)


@given(seeds, tasks)
@settings(max_examples=settings().max_examples // 3)
def test_rows_with_gaps_are_left_out_as_in_one_pass(seed, task):
    case = Case.draw(seed, task, sliced=True, gaps=True)
    exact = evaluated(case, exact=True).to_frame()
    case.settings |= {"max_bins": 1 << 16, "total_bins": 1 << 26}  # Enough to keep every score.
    settled = ~exact["metric"].is_in(["ks", "ece"])
    ends = [own.filter(settled)["value", "lower", "upper"] for own in (exact, evaluated(case).to_frame())]
    assert ends[0].to_numpy() == near(ends[1].to_numpy())


@pytest.mark.parametrize("name", awkward.SHAPES)
def test_real_shapes_are_exact_across_many_buckets(name):
    labels, scores = awkward.shape(name, 1_200_000 if name in ("balanced", "clicks") else 200_000)
    assert_exact(sf.evaluate({"label": labels, "score": scores}, exact=True), labels, scores)


class Counting(list):
    """Batches that tell how often they were read, and may differ the second time."""

    def __init__(self, *versions):
        super().__init__(versions[0])
        self.versions, self.passes = versions, 0

    def __iter__(self):
        for number, batch in enumerate(self.versions[min(self.passes, len(self.versions) - 1)], 1):
            yield batch
            self.passes += number == len(self)


def halves(labels, scores):
    return [(labels[:10], scores[:10]), (labels[10:], scores[10:])]


def test_bounds_that_are_tight_enough_need_no_second_pass():
    for max_error, passes in ((1e-3, 1), (1e-5, 2)):
        batches = Counting(halves(*awkward.shape("balanced", 200_000)))
        width = 2 * sf.evaluate(batches, max_error=max_error).average_precision.half_width
        assert batches.passes == passes and 0 < width <= max_error


@pytest.mark.parametrize("change", ["label", "score", "fewer"])
def test_rows_that_change_between_the_passes_are_refused(change):
    labels, scores = awkward.shape("balanced", 5000)
    second = {"label": (1 - labels, scores), "score": (labels, scores * 9), "fewer": (labels[1:], scores[1:])}
    with pytest.raises(sf.InputError, match="changed between the two passes"):
        sf.evaluate(Counting(halves(labels, scores), halves(*second[change])), exact=True, max_bins=50)


def test_a_file_that_is_replaced_between_the_passes_is_named(tmp_path):
    table = pa.table(awkward.shape("balanced", 5000), names=["label", "score"])
    pq.write_table(table, path := tmp_path / "day.parquet")

    def replace(rows, done):
        pq.write_table(table[::-1], tmp_path / "new")
        (tmp_path / "new").rename(path)

    with pytest.raises(sf.InputError, match=r"day.parquet has changed between"):
        sf.evaluate(path, exact=True, max_bins=50, progress=replace, threads=1)


def test_input_that_cannot_be_read_twice_is_refused_before_it_is_read(cli):
    batches = iter(halves(*awkward.shape("balanced", 100)))
    with pytest.raises(sf.InputError, match="only once"):
        sf.evaluate(batches, exact=True)
    assert len(list(batches)) >= 1
    assert "standard input can be read only once" in cli.error(
        "evaluate", "-", "--exact", stdin=b"label,score"
    )
    with pytest.raises(sf.SettingsError, match=r"sf\.evaluate"):
        sf.scan([], exact=True)


def test_a_query_can_be_read_twice():
    table = pa.table(awkward.shape("balanced", 3000), names=["label", "score"])
    assert_exact(sf.evaluate(duckdb.from_arrow(table), exact=True, max_bins=20), *table.columns)


def test_the_rows_held_stay_within_the_limit():
    labels, scores = awkward.shape("balanced", 6_000_000)
    batches = list(zip(np.split(labels, 60), np.split(scores, 60), strict=True))
    options = {"exact": True, "max_bins": 4, "threads": 1}
    free = sf.evaluate(batches, **options)
    tracemalloc.start()
    limited = sf.evaluate(batches, memory_limit="20MB", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 < scores.nbytes / 2
    assert limited.roc_auc.value == near(free.roc_auc.value) and limited.roc_auc.half_width == 0


def test_a_temporary_folder_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(sf.InputError, match=r"gone: No such file.*TMPDIR"):
        sf.evaluate([awkward.shape("balanced", 5000)], exact=True, max_bins=9, memory_limit="10kB")


def test_the_command_line_is_exact_and_saves_the_first_pass(cli):
    labels, scores = awkward.shape("logits", 100_000)
    pq.write_table(pa.table({"label": labels, "score": scores}), cli.folder / "a.parquet")
    (cli.folder / "README").write_text("Not data.")
    report = cli.json("evaluate", ".", "--exact", "--memory-limit", "1MB", "--save", "a.state")
    assert list(report["pr_auc"].values()) == near([areas(labels, scores)["pr_auc"]] * 3)
    assert sf.load(cli.folder / "a.state").finalize().pr_auc.half_width > 0
    assert "such as 500MB" in cli.error("evaluate", ".", "--exact", "--memory-limit", "2")


@given(seeds, st.sampled_from([(np.uint32, 1), (np.uint64, 1), (np.uint64, 2)]))
def test_records_sort_however_their_codes_crowd(seed, form):
    from scorefold.counting.radix import sort_by_code

    random, (dtype, width) = np.random.default_rng(seed), form
    highest, size = np.iinfo(dtype).max, int(random.choice([0, 1, 5, 300, 20_000]))
    centres = random.integers(0, highest, int(random.choice([1, 3, 200])), dtype, endpoint=True)
    records = random.integers(0, highest, (size, width), dtype, endpoint=True)
    records[:, 0] = random.choice(centres, size) ^ records[:, 0] >> dtype(
        random.integers(highest.bit_length())
    )
    expected = sorted(records.tolist())
    sort_by_code(records)
    assert (
        records[:, 0].tolist() == [record[0] for record in expected] and sorted(records.tolist()) == expected
    )
