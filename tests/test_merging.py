"""Overlaps, parts, shards, tags, selections and ids."""

import itertools
import pickle
import shutil
import uuid

import awkward
import datasketches
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from drawn import Case, seeds, tasks
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from oracle import assert_areas_hold, cells, cells_of, near

import scorefold as sf


def counted(rows=100, seed=0, **options):
    accumulator = sf.Accumulator(**options)
    accumulator.update(*awkward.shape("balanced", rows, seed))
    return accumulator


def test_a_part_that_ran_twice_is_refused_naming_both(tmp_path):
    for name in ("first", "again"):
        counted(part="2026-03-14").save(tmp_path / f"{name}.state")
    with pytest.raises(sf.MergeError, match=r'again.state and .*first.state: both.*the part "2026-03-14"'):
        sf.merge(tmp_path)
    assert sf.merge(tmp_path, duplicates="skip") == counted()
    assert sf.merge(tmp_path, duplicates="count").finalize().rows == 200


def test_of_two_runs_of_a_part_the_fuller_one_is_kept():
    for sizes in itertools.permutations([0, 60, 100]):
        assert sf.merge((counted(size, part="a") for size in sizes), duplicates="skip") == counted(100)


def test_a_part_name_lasts_through_copies_and_ends_at_a_reset():
    later = pickle.loads(pickle.dumps(sf.Accumulator(part="a").copy()))
    later.update([1], [0.5])
    with pytest.raises(sf.MergeError, match="the part"):
        later + counted(part="a")
    later.reset()
    later.update([1], [0.5])
    assert (later + counted(part="a")).finalize().rows == 101


def test_skip_drops_what_the_others_cover_in_any_order():
    a, b, c, d = (counted(seed=seed) for seed in range(4))
    for states in (
        [a, b, a + b, c, d],
        [a + b, c + d, b + c],
        [a + b + c, d, c, d],
        [a, b, c + d, a + b, b + c + d],
    ):
        for order in itertools.permutations(states):
            assert sf.merge(order, duplicates="skip") == a + b + c + d
    with pytest.raises(sf.MergeError, match="both have counted"):
        sf.merge(a + b, b + c, duplicates="skip")
    for mine, theirs in ((a.copy(), a + b), (a + b, a)):
        mine.merge(theirs, duplicates="skip")
        assert mine == a + b


def test_the_last_total_under_a_glob_is_refused_or_skipped(cli):
    for day in range(3):
        counted(seed=day).save(cli.folder / f"day-{day}.state")
        if day == 1:
            cli.text("merge", "*.state", "--save", "total.state")
    assert "day-0.state and total.state" in cli.error("merge", "*.state", "--save", "total.state")
    status, out, err = cli.run("merge", "*.state", "--save", "total.state", "--duplicates", "skip")
    assert status == 0 and out.startswith("300 rows") and "Skipped day-1.state" in err


def test_expected_parts_that_are_missing_are_named(cli):
    counted(part="mon").save(cli.folder / "mon.state")
    sf.Accumulator(part="tue").save(cli.folder / "tue.state")
    command = "merge", "mon.state", "tue.state", "--save", "all", "--expect"
    assert 'the part "wed", "thu".' in cli.error(*command, "mon,tue,wed,thu")
    assert not (cli.folder / "all").exists()
    assert cli.json(*command, "mon,tue")["rows"] == 100
    with pytest.raises(sf.MergeError, match=r'"tue" with the tags .*v2'):
        days = [("v1", "mon"), ("v1", "tue"), ("v2", "mon")]
        sf.merge((counted(part=day, tags={"model": model}) for model, day in days), expect=["mon", "tue"])


@pytest.mark.parametrize("count", [1, 2, 5, 40])
@pytest.mark.parametrize("skip", [False, True])
def test_shards_add_up_to_the_whole(predictions, count, skip):
    options = {"by": "country", "skip_bad_files": skip}
    shards = [sf.scan(predictions, shard=(number + 1, count), **options) for number in range(count)]
    total = sf.merge(shards)
    assert total == sf.scan(predictions, **options) and not total.finalize().notes
    with pytest.raises(sf.MergeError, match="both have counted the rows of"):
        total + sf.scan(predictions, **options)
    assert sf.merge(*shards, *shards[-2:], duplicates="skip") == total


def test_shards_split_a_single_file_evenly(predictions):
    sizes = [sf.evaluate(predictions / "a.parquet", shard=f"{number}/4").rows for number in range(1, 5)]
    assert sizes == [2000] * 4


def test_empty_shards_know_the_classes(tmp_path):
    pq.write_table(pa.table({"label": list("abc"), "guess": list("abb")}), tmp_path / "a.parquet")
    total = sf.merge(sf.scan(tmp_path, prediction="guess", shard=(number, 3)) for number in (1, 2, 3))
    assert total.finalize().decisions.accuracy == 2 / 3


def test_missing_shards_are_named(cli, predictions):
    for number in (1, 3):
        cli.text("evaluate", predictions, "--shard", f"{number}/4", "--save", f"{number}.state")
    assert "shard 2/4, 4/4." in cli.error("merge", "*.state", "--save", "all")
    assert (
        "Missing: shard 2/4, 4/4."
        in cli.json("merge", "*.state", "--save", "all", "--allow-missing")["notes"]
    )
    assert "Missing: shard 2/4, 4/4." in cli.text("report", "all")
    assert "count from 1" in cli.error("evaluate", predictions, "--shard", "0/4")


def test_shards_of_a_folder_that_grew_meanwhile_do_not_pass_for_complete(predictions):
    first = sf.scan(predictions, shard="1/2")
    shutil.copy(predictions / "a.parquet", predictions / "z.parquet")
    with pytest.raises(sf.MergeError, match="jobs differ in files"):
        sf.merge(first, sf.scan(predictions, shard="2/2"))


def test_shards_of_a_look_alike_folder_do_not_fill_a_gap(predictions):
    other = shutil.copytree(predictions, predictions.with_name("other"))
    with pytest.raises(sf.MergeError, match="jobs differ in files"):
        sf.merge(sf.scan(predictions, shard="1/2"), sf.scan(other, shard="2/2"))


def test_shards_and_parts_may_each_have_tags_of_their_own(predictions):
    shards = [sf.scan(predictions, shard=(n, 3), part=f"p{n}", tags={"host": n}) for n in (1, 2, 3)]
    assert sf.merge(shards, expect=["p1", "p2", "p3"]).finalize().rows == 12_000


@pytest.mark.parametrize("count", [3, 4, 9])
def test_an_old_total_gives_way_to_the_shards_of_a_grown_folder(predictions, count):
    old = sf.merge(sf.scan(predictions, shard=(n + 1, 4)) for n in range(4))
    shutil.copy(predictions / "b.parquet", predictions / "z.parquet")
    shards = [sf.scan(predictions, shard=(n + 1, count)) for n in range(count)]
    total = sf.merge(old, shards, duplicates="skip")
    assert total == sf.scan(predictions) and not total.finalize().notes


def test_of_two_equally_full_runs_the_newer_is_kept():
    stale, fresh = counted(seed=1, part="a"), counted(seed=2, part="a")
    assert sf.merge(stale, fresh, duplicates="skip") == sf.merge(fresh, stale, duplicates="skip") == fresh


def test_a_log_that_has_grown_overlaps_its_past(predictions):
    before = sf.scan(log := predictions / "c.csv")
    log.write_text(log.read_text() + "1,0.5,99999,de\n")
    with pytest.raises(sf.MergeError, match="both have counted"):
        before + sf.scan(log)
    assert sf.merge(before, sf.scan(log), duplicates="skip") == sf.scan(log)


def test_filters_overlap_if_they_are_alike_or_pass_a_whole_file(predictions):
    (predictions / "day=2").mkdir()
    shutil.copy(predictions / "c.csv", predictions / "day=2")
    for path, one, other in (
        (predictions, "country='de' and id>5", "country = 'de' AND id > 5"),
        (predictions / "day=2", "day <= 2", "day >= 2"),
        (predictions / "b.parquet", "id > 0", "country = 'de'"),
    ):
        with pytest.raises(sf.MergeError, match="both have counted"):
            sf.scan(path, where=one) + sf.scan(path, where=other)


def test_a_selection_by_tag_keeps_track_of_later_rows():
    first = counted(tags={"model": "1"})
    total = first + counted(tags={"model": "2"})
    total.update([1], [0.5], by={"model": ["1"]})
    chosen = total.select(where={"model": 1})
    assert sf.merge(first, chosen, duplicates="skip").finalize().rows == 101
    with pytest.raises(sf.SettingsError, match=r'No row has 3 in "model"\. Choose from "1", "2"'):
        total.select(where={"model": 3})


def test_states_with_different_tags_merge_as_slices_and_lead_the_report():
    models = {name: sf.Accumulator(tags={"model": name, "site": "x"}, part="mon") for name in ("v1", "v2")}
    models["v1"].update([0, 1], [0.1, 0.2])
    models["v2"].update([0, 1], [0.7, 0.8])
    report = sf.from_bytes(sf.merge(sf.Accumulator(), *models.values()).to_bytes()).finalize()
    assert [part.roc_auc.value for part in report.by("model").values()] == [1, 1]
    assert report.roc_auc.value == 0.75 and report.tags == {"site": "x"} and "pool" in report.notes[0]
    assert str(report).index("v2") < str(report).index("Overall")
    assert models["v1"].finalize().by("model")["v1"].rows == report.by("site", "model")["x", "v1"].rows == 2
    assert list((models["v1"] + counted()).finalize().by("model")) == ["v1", None]


@given(seeds, tasks, st.booleans())
@settings(max_examples=settings().max_examples // 4)
def test_tags_give_the_state_of_slice_columns_in_any_merge_order(seed, task, sliced):
    case, random = Case.draw(seed, task, sliced), np.random.default_rng(seed)
    tags = {"model": random.integers(0, 2, len(case)), "run": random.integers(0, 2, len(case))}
    parts = [
        case.feed(
            sf.Accumulator(tags={"model": model, "run": run}, **case.settings),
            (tags["model"] == model) & (tags["run"] == run),
        )
        for model, run in itertools.product((0, 1), repeat=2)
    ]
    total = sf.merge(parts)
    assert (
        total == (parts[3] + parts[2]) + (parts[0] + parts[1]) == parts[1] + (parts[2] + parts[0] + parts[3])
    )
    if len(set(zip(*tags.values(), strict=True))) == 4:
        case.by = tags | case.by
        case.settings["by"] = list(case.by)
        assert total == case.whole()


@given(seeds, tasks)
@settings(max_examples=settings().max_examples // 4)
def test_a_selection_has_the_counts_and_bounds_of_its_rows(seed, task):
    case = Case.draw(seed, task, sliced=True)
    rows = (case.by["a"] != "y") & (case.by["b"] < 3)
    assume(rows.any())
    chosen = case.whole().select(thresholds=[0.25, 0.7], where={"a": ["x", None], "b": [0, 1, 2]})
    kept = Case({}, *({name: c[rows] for name, c in own.items()} for own in (case.columns, case.by)))
    for report, labels, scores, weights in kept.binary_views(sf.from_bytes(chosen.to_bytes()).finalize()):
        assert_areas_hold(report, labels, scores, weights)
        for threshold in (0.25, 0.7):
            assert cells_of(report.at(threshold)) == near(cells(labels, scores >= threshold, weights))
    assert np.isnan((chosen + kept_alike(case, chosen)).finalize().roc_auc_ovo.value)


def kept_alike(case, model):
    return case.feed(sf.Accumulator(**model.settings.to_dict()), slice(None))


def hourly(seed, **options):
    labels, scores = awkward.shape("rounded", 480, seed)
    columns = {"label": labels, "score": scores, "at": 1_773_446_400 + 360 * np.arange(480)}
    columns |= {"country": np.array(["de", "fr", "us"])[np.arange(480) % 3], "app": np.arange(480) % 2}
    return sf.scan(columns, **({"time": "at"} if "every" in options else {}), **options)


def test_states_with_different_settings_merge_once_narrowed():
    one = hourly(0, thresholds=[0.1, 0.5], by=["country", "app"], every="1h")
    other = hourly(1, thresholds=[0.5, 0.9], by="country", every="1d")
    with pytest.raises(sf.MergeError, match=r"select\(\)"):
        one + other
    for shared in ({"by": "country", "every": "1d"}, {"by": [], "every": None}):
        direct = [hourly(seed, **{name: v for name, v in shared.items() if v}) for seed in (0, 1)]
        assert sf.merge(own.select(thresholds=0.5, **shared) for own in (one, other)) == sf.merge(direct)
    with pytest.raises(sf.SettingsError, match=r"not counted with 0.9.*Choose from \[0.1, 0.5\]"):
        one.select(thresholds=0.9)


def test_selections_merge_only_where_they_are_apart():
    whole = hourly(0, by="country", every="1h")
    assert whole.select(until="2026-03-15") + whole.select(since="2026-03-15") == whole
    assert whole.select(where={"country": "de"}) + whole.select(where={"country": ["fr", "us"]}) == whole
    assert whole.select(since="2026-03-14T03:00", until="2026-03-14T05:00Z").finalize().rows == 20
    for other in (whole, whole.select(where={"country": ["de", "fr"]}), whole.select(since="2026-03-15")):
        with pytest.raises(sf.MergeError, match="both have counted"):
            whole.select(where={"country": "de"}) + other
    with pytest.raises(sf.SettingsError, match="inside a window"):
        whole.select(since="2026-03-14T03:30")


def test_the_command_line_tags_and_selects(cli, predictions):
    for model, name in (("v1", "a.parquet"), ("v2", "b.parquet")):
        cli.text(
            "evaluate", predictions / name, "--tag", f"model={model}", "--by", "country", "--save", model
        )
    groups = cli.json("merge", "v1", "v2", "--save", "both")["by"]["model"]
    assert [(group["key"], group["report"]["rows"]) for group in groups] == [("v1", 8000), ("v2", 3000)]
    narrowed = cli.json("select", "both", "--only", "model=v2", "--by", "", "--save", "second")
    assert narrowed["rows"] == 3000 and list(narrowed["by"]) == ["model"]
    cli.text("select", "v1", "--by", "", "--save", "first")
    assert cli.json("report", "first", "second")["rows"] == 11_000
    assert "NAME=VALUE" in cli.error("evaluate", predictions, "--tag", "v1")


def with_ids(ids, **options):
    accumulator = sf.Accumulator(**options)
    accumulator.update(*awkward.shape("rounded", len(ids)), ids=ids)
    return accumulator


@pytest.mark.parametrize("size", [1000, 2_000_000])
def test_more_rows_than_ids_are_reported(size):
    halves = [with_ids(ids) for ids in np.split(np.arange(size), 2)]
    report = sf.merge(halves).finalize()
    assert report.distinct_ids == pytest.approx(size, rel=0.012 * (size > 1000)) and not report.notes
    again = sf.merge(*halves, with_ids(np.arange(size // 20)).to_bytes()).finalize()
    assert f"{size + size // 20:,} rows have only about" in again.notes[0]


def test_skipping_high_hashes_gives_the_sketch_that_all_ids_would():
    from scorefold.state.ids import LG_K
    from scorefold.tally.ids import IdTally

    tally, plain, ids = (
        IdTally({}),
        datasketches.update_theta_sketch(LG_K),
        np.arange(-200_000, 200_000) * 977,
    )
    for part in np.split(ids, 4):
        tally.add(part)
    for number in (ids ^ tally._salt).tolist():
        plain.update(number)
    assert sorted(tally._sketch)[: 1 << LG_K] == sorted(plain)[: 1 << LG_K]


def test_an_id_is_the_same_in_any_type():
    spellings = [
        [7, -3, 0],
        ["7", "-3", "0"],
        np.array([7.0, -3, 0]),
        pa.array(["7", "-3", "0"]).dictionary_encode(),
    ]
    assert sf.merge(map(with_ids, spellings)).finalize().distinct_ids == 3
    others = ["07", "7 ", "-0", "-", "é", None, "", uuid.UUID(int=7), 7]
    assert with_ids(others).finalize().distinct_ids == 7 and not with_ids(others).finalize().notes


def test_masked_rows_and_other_models_repeat_no_id():
    first = sf.Accumulator(tags={"model": 1})
    first.update([0, 1, 1], [0.2, 0.9, 0.9], ids=["a", "b", "b"], mask=[True, True, False])
    notes = (first + with_ids(["a", "b"], tags={"model": 2})).finalize().notes
    assert not any("distinct" in note for note in notes)


def test_a_copied_file_is_no_duplicate_but_its_ids_show_it(cli, predictions):
    shutil.copy(predictions / "b.parquet", predictions / "copy.parquet")
    assert (
        sf.scan(predictions / "b.parquet") + sf.scan(predictions / "copy.parquet")
    ).finalize().rows == 6000
    report = cli.json("evaluate", predictions, "--id", "id")
    assert (report["rows"], report["distinct_ids"]) == (15_000, 12_000)
