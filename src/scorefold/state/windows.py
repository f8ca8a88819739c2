"""Time windows. Each is named by its start, in seconds since 1970."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from ..errors import SettingsError, option, quoted

HOUR, DAY = 3600, 86400
_SECONDS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": 60, "s": 1}
_MONTHS = {"y": 12, "mo": 1}
_ALIASES = {"min": "m", "minute": "m", "hour": "h", "day": "d", "week": "w", "month": "mo", "year": "y"}
_MONDAY = datetime(1970, 1, 5)
_ZONE_STEP = 900
"""Zones differ from UTC, and change their clocks, in whole quarters of an hour."""


@dataclass(frozen=True)
class Windows:
    """Windows of so many seconds or months on a zone's clock. Weeks start on Monday."""

    seconds: int
    months: int
    zone: tzinfo

    @classmethod
    def parse(cls, every: str, zone: str) -> "Windows":
        seconds = months = 0
        match = re.fullmatch(r"\s*([1-9]\d{0,4})?\s*([a-zA-Z]+)\s*", str(every))
        if match and match[2] != "M":  # That is a minute to some and a month to others.
            count, word = int(match[1] or 1), match[2].lower()
            unit = _ALIASES.get(word.removesuffix("s"), word)
            seconds, months = count * _SECONDS.get(unit, 0), count * _MONTHS.get(unit, 0)
        if not (0 < seconds <= 366 * DAY or 0 < months <= 120):
            raise SettingsError(
                f"{option('every')} is {quoted(every)}. "
                "Give a length such as 30s, 15m, 1h, 1d, 1w, 1mo or 1y."
            )
        try:
            return cls(seconds, months, UTC if zone == "UTC" else ZoneInfo(zone))
        except (KeyError, ValueError, TypeError, OSError):
            raise SettingsError(
                f"{option('timezone')} is {quoted(zone)}. Give a name such as UTC or Europe/Berlin."
            ) from None

    def __str__(self) -> str:
        length, units = (self.months, _MONTHS) if self.months else (self.seconds, _SECONDS)
        return next(f"{length // size}{unit}" for unit, size in units.items() if length % size == 0)

    @property
    def step(self) -> int:
        """A number of seconds such that windows only ever start at its multiples."""
        return math.gcd(self.seconds, DAY if self.zone is UTC else _ZONE_STEP)

    def fits_into(self, coarser: "Windows") -> bool:
        """Tell whether each of these windows lies inside one of the coarser ones."""
        if self.months:
            return coarser.months > 0 and coarser.months % self.months == 0
        return (coarser.seconds or DAY) % self.seconds == 0

    def start(self, moment: int) -> int:
        """Return the start of the window that holds a moment."""
        return _start(self.seconds, self.months, self.zone, moment)

    def moment(self, text: str) -> int:
        """Read ISO text. A date is that day in the windows' zone, and a time without an offset is UTC."""
        with suppress(ValueError):
            return int(datetime.combine(date.fromisoformat(text), time(), self.zone).timestamp())
        moment = datetime.fromisoformat(text)
        return int(moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC).timestamp())

    def show(self, start: int) -> datetime:
        """Give a start its offset from UTC, so that the two 02:00 of an autumn night stay apart."""
        moment = datetime.fromtimestamp(start, self.zone)
        return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()), fold=0)


@lru_cache(maxsize=1 << 16)
def _start(seconds: int, months: int, zone: tzinfo, moment: int) -> int:
    clock = datetime.fromtimestamp(moment, zone)
    if months:
        month = clock.year * 12 + clock.month - 1
        year, month = divmod(month - month % months, 12)
        start = datetime(year, month + 1, 1)
    else:
        start = clock.replace(tzinfo=None)
        start -= (start - _MONDAY) % timedelta(seconds=seconds)
    repeated = clock.fold and 0 < seconds <= HOUR
    return int(start.replace(tzinfo=zone, fold=1 if repeated else 0).timestamp())
