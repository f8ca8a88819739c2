"""From timestamps, dates, ISO text and epoch numbers to the start of each row's window.

A time without an offset is UTC. A date is that day in the windows' own zone.
"""

import re
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..counting.bins import Array
from ..errors import ColumnError, quoted
from ..state.values import MISSING_TEXT, all_plain, plain
from ..state.windows import Windows
from .columns import Categories, Column, categories, length, one_dimensional, take
from .numbers import is_text, numbers

_ROLE = "time"
_NO_TIME = np.iinfo(np.int64).min
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH_LIMITS = np.array([10**11, 10**14, 10**17])
"""Below these, epoch numbers are seconds, milliseconds and microseconds; all are right from 1974 on."""
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d\d?)[/.-](\d\d?)(.*)")
_DAY_FIRST = re.compile(r"(\d\d?)\.(\d\d?)\.(\d{4})(.*)")
_SERIAL_DAY = re.compile(r"\s*4\d{4}(\.\d*)?\s*")
"""How spreadsheets count the days of 2009 to 2036."""
_CLOCK = r"^(19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?"
_USUAL = (_CLOCK + r"(Z|[+-]\d\d:\d\d)$", _CLOCK + "$", r"^\d{10,18}(\.\d+)?$")
_NAMED_MONTHS = ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y")


def window_starts(column: Column, windows: Windows) -> Categories:
    column = _typed(column)
    seconds = _seconds(column) if isinstance(column, pa.Array) else None
    if seconds is None:
        found = categories(column, _ROLE)
        _refuse_serial_days(found)
    elif (
        len(seconds)
        and (first := seconds.min()) > _NO_TIME
        and seconds.max() // windows.step == first // windows.step
    ):
        found = Categories(np.zeros(len(seconds), np.int32), [_Moment(first // windows.step * windows.step)])
    else:
        timeless = seconds == _NO_TIME
        steps = seconds // windows.step
        # Keeps the range of the steps small, which makes their distinct values quick to find.
        spare = int(steps.max(initial=_NO_TIME // windows.step)) + 1
        steps[timeless] = spare
        found = categories(steps, _ROLE).mapped(
            lambda step: None if step == spare else _Moment(step * windows.step)
        )
    starts = []
    for number, value in enumerate(found.values):
        try:
            moment = value if isinstance(value, _Moment) else _moment(value, windows)
            starts.append(None if moment is None else windows.start(moment))
        except (ValueError, OverflowError, OSError):
            row = found.first_row(number)
            shown = f"{value} seconds from 1970" if isinstance(value, _Moment) else quoted(plain(value))
            problem = (
                f"{shown} is not a time of the years 1 to 9999, or its day and month are ambiguous. "
                "Write it as 2026-03-14T09:30:00Z, or as an epoch number."
            )
            raise ColumnError(_ROLE, problem, row) from None
    return Categories(found.codes, starts)


def moments(column: Column, windows: Windows) -> tuple[Array, Array]:
    """Return seconds since 1970, and which times are missing. One that cannot be read is negative."""
    column = _typed(column)
    if isinstance(column, np.ndarray):
        column = pa.array([None if value is None else str(value) for value in all_plain(column.tolist())])
    with suppress(ColumnError):
        if isinstance(column, pa.Array) and (seconds := _seconds(column)) is not None:
            return seconds, seconds == _NO_TIME
    seconds, left = np.full(length(column), _NO_TIME), np.ones(length(column), bool)
    # A few odd values must not send all the others through Python.
    for spelling in _USUAL if isinstance(column, pa.Array) and is_text(column.type) else ():
        text = column.cast(pa.large_string())
        alike = pc.match_substring_regex(text, spelling).fill_null(False).to_numpy(zero_copy_only=False)
        if alike.any() and (read := _seconds(text.filter(alike))) is not None:
            seconds[alike], left[alike] = read, False
    found = categories(take(column, np.flatnonzero(left)), _ROLE)
    values = np.full(len(found.values), -1)
    for number, value in enumerate(found.values):
        with suppress(ValueError, OverflowError, OSError):
            values[number] = _NO_TIME if (moment := _moment(value, windows)) is None else moment
    seconds[left] = values[found.codes]
    return seconds, seconds == _NO_TIME


def _typed(column: Column) -> Column:
    column = one_dimensional(column, _ROLE)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        unit = np.datetime_data(column.dtype)[0]
        return pa.array(column.astype("datetime64[D]" if unit in "YMWD" else "datetime64[s]"))
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return pa.array(column, from_pandas=True)
    return column


def _refuse_serial_days(found: Categories) -> None:
    texts = (value for value in found.values if value is not None)
    first = next(texts, None)
    if all(isinstance(text, str) and _SERIAL_DAY.fullmatch(text) for text in chain([first], texts)):
        problem = f"{first} may be a spreadsheet's day number, or seconds. Save the column as dates."
        raise ColumnError(_ROLE, problem, found.first_row(found.values.index(first)))


class _Moment(int):
    """Seconds since 1970, as opposed to an epoch number whose unit is still open."""


def _seconds(column: Any) -> Array | None:
    """Convert a whole column at once, or return None where its values must be read one by one."""
    kind = column.type
    if pa.types.is_timestamp(kind):
        if not column.null_count:
            return column.view(pa.int64()).to_numpy() // _PER_SECOND[kind.unit]
        ticks = column.view(pa.int64()).fill_null(_NO_TIME).to_numpy()
        return np.where(ticks == _NO_TIME, _NO_TIME, ticks // _PER_SECOND[kind.unit])
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _epoch_seconds(column)
    if is_text(kind):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.large_string())
            shortest = pc.min(pc.binary_length(column)).as_py() or 0
            # Dates alone are 8 or 10 characters long, and belong to the windows' zone.
            targets = [pa.timestamp("ns", "UTC"), pa.timestamp("ns")] * (shortest > 10)
            numeric = shortest > 8 and not pc.all(pc.match_substring_regex(column[:9], r"^4\d{4}\.")).as_py()
            for target in targets + [pa.int64(), pa.float64()] * numeric:
                with suppress(pa.ArrowInvalid):
                    column[:1].cast(target)
                    return _seconds(column.cast(target))
    return None


def _epoch_seconds(column: Any) -> Array | None:
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        ticks = column.cast(pa.int64()).fill_null(_NO_TIME).to_numpy()
    else:
        with np.errstate(invalid="ignore"):
            floats = np.floor(numbers(column, _ROLE).astype(np.float64))
        if (np.abs(floats) > 9e18).any():
            return None
        ticks = np.where(np.isnan(floats), _NO_TIME, floats).astype(np.int64)
    given = ticks[ticks != _NO_TIME] if (ticks == _NO_TIME).any() else ticks
    if not len(given):
        return ticks.copy()
    lowest, highest = int(given.min()), int(given.max())
    if (
        19000101 <= lowest <= highest <= 20991231
        and (given % 100 <= 31).all()
        and (given % 10000 <= 1231).all()
    ):
        problem = f"{lowest} may be a date or a number of seconds. Give dates as dates, or as text."
        raise ColumnError(_ROLE, problem, int(np.argmax(ticks == lowest)))
    units = np.searchsorted(_EPOCH_LIMITS, [lowest, highest], "right")
    unit = (
        units[0]
        if lowest >= 0 and units[0] == units[1]
        else np.searchsorted(_EPOCH_LIMITS, np.abs(ticks), "right")
    )
    return np.where(ticks == _NO_TIME, _NO_TIME, ticks // 1000**unit)


def _moment(value: Any, windows: Windows) -> int | None:
    text = str(plain(value)).strip()
    if text.lower() in MISSING_TEXT:
        return None
    if match := _DAY_FIRST.fullmatch(text):
        text = f"{match[3]}-{match[2]}-{match[1]}{match[4]}"
    if match := _YEAR_FIRST.fullmatch(text):
        clock = re.sub(r"^[ tT]+(\d:)", r"T0\1", match[4]).upper().removesuffix("UTC").rstrip()
        text = f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}{clock}"
    elif re.fullmatch(r"-?\d+(\.\d*)?", text) and not re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
        ticks = int(text.partition(".")[0])
        return ticks // 1000 ** int((abs(ticks) >= _EPOCH_LIMITS).sum())
    elif re.search(r"[a-zA-Z]{3}", text):
        for spelling in _NAMED_MONTHS:
            with suppress(ValueError):
                text = datetime.strptime(text, spelling).date().isoformat()
    return windows.moment(text)
