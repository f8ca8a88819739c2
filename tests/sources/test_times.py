from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone

import awkward
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scorefold as sf

MOMENTS = [datetime(2026, 3, 14, 9, 30, tzinfo=UTC), datetime(2026, 3, 14, 10, tzinfo=UTC), None]


def windowed(time, every="1h", **settings):
    accumulator = sf.Accumulator(every=every, **settings)
    accumulator.update(*awkward.shape("balanced", len(time)), time=time)
    return accumulator


def sizes(time, every="1h", **settings):
    return {start: part.rows for start, part in windowed(time, every, **settings).finalize().windows.items()}


def each(spell):
    return [moment and spell(moment) for moment in MOMENTS]


SPELLINGS = {
    "datetimes": MOMENTS,
    "without a zone": each(lambda moment: moment.replace(tzinfo=None)),
    "NumPy": np.array(each(lambda moment: moment.replace(tzinfo=None)), "datetime64[ns]"),
    "pandas": pd.Series(MOMENTS).dt.tz_convert("Asia/Kolkata"),
    "Polars": pl.Series(MOMENTS),
    "ISO": each(lambda moment: f"{moment:%Y-%m-%dT%H:%M:%S}Z"),
    "an offset": each(lambda moment: moment.astimezone(timezone(timedelta(hours=-5.5))).isoformat()),
    "a space": each(lambda moment: f"{moment:%Y-%m-%d %H:%M:%S.%f}"),
    "slashes": each(lambda moment: f"{moment:%Y/%m/%d} {moment.hour}:{moment:%M} UTC"),
    "dots": each(lambda moment: f"{moment:%d.%m.%Y %H:%M}"),
    "seconds": each(datetime.timestamp),
    "milliseconds": each(lambda moment: int(moment.timestamp()) * 10**3),
    "nanoseconds": each(lambda moment: int(moment.timestamp()) * 10**9),
    "seconds as text": each(lambda moment: str(int(moment.timestamp()))),
}


@pytest.mark.parametrize("time", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_of_a_time_finds_its_window(time):
    expected = {MOMENTS[0].replace(minute=0): 1, MOMENTS[1]: 1, None: 1}
    assert sizes(time) == sizes(pa.array(time)) == expected


@pytest.mark.parametrize("day", [date(2026, 3, 14), "2026-03-14", "20260314", "14 Mar 2026", "14.3.2026"])
def test_a_date_is_that_day_in_the_windows_zone(day):
    for time in ([day], pa.array([day])):
        assert windowed(time, "1d", timezone="America/New_York").finalize().windows["2026-03-14"].rows == 1


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Asia/Kathmandu", "America/New_York"])
@pytest.mark.parametrize("every", ["15m", "1h", "1d", "1w", "1mo", "1y"])
def test_windows_are_those_of_polars_across_clock_changes(zone, every):
    days = [
        datetime.fromisoformat(f"2026-{day}T00:00Z").timestamp()
        for day in ("03-08", "03-29", "10-25", "11-01", "12-31")
    ]
    seconds = (np.array(days, int)[:, None] + np.arange(-20_000, 90_000, 700)).ravel()
    moments = pl.from_epoch(pl.Series(seconds)).dt.convert_time_zone(zone)
    found = {start.timestamp(): rows for start, rows in sizes(seconds, every, timezone=zone).items()}
    assert found == Counter(moments.dt.truncate(every).dt.epoch("s"))
    assert windowed(seconds, "15m", timezone=zone).select(every=every) == windowed(
        seconds, every, timezone=zone
    )


@pytest.mark.parametrize("time", ["03/04/2026", "yesterday", 20260314, "46095", "2026-02-30"])
def test_an_unclear_time_is_refused(time):
    with pytest.raises(sf.InputError, match=f"time, row 1 .*{time}"):
        windowed([time])


def test_windows_roll_up_only_to_multiples():
    with pytest.raises(sf.SettingsError, match="do not add up"):
        windowed(MOMENTS, "1w").select(every="1mo")


def test_the_int96_times_of_spark_do_not_wrap(tmp_path):
    table = pa.table({"label": [1], "score": [0.5], "at": [datetime(9999, 12, 31, 3)]})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert list(sf.evaluate(tmp_path, time="at", every="1d").windows) == [datetime(9999, 12, 31, tzinfo=UTC)]
