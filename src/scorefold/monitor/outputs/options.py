"""The options of a monitor's outputs, checked. They may change from one start to the next."""

import math
import re
from dataclasses import dataclass, field, fields
from typing import Any

from ...errors import SettingsError, listed, option, quoted, suggestion
from ...state.settings import several
from ..plan import MOST_SLICES, OPTIONS, RUN_OPTIONS

DISPLAYS = ("auto", "live", "log", "off")
_MOST_ALERTS = 200
_LISTEN = re.compile(r"(?:(?:\[(.+)\]|([^:]*)):)?(\d{1,5})")


@dataclass(frozen=True)
class Options:
    reference: Any = None
    alerts: tuple[str, ...] = ()
    webhook: Any = field(default=None, repr=False)
    min_rows: int = 100
    min_positives: int = 0
    listen: Any = None
    exported_slices: int = 20
    stall_seconds: float = 60
    display: str = "off"

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Options":
        given = dict(given)
        # The flag is --alert, and like any flag it replaces what the file says.
        alerts = several("alerts", given.pop("alerts", given.pop("alert", None)), _MOST_ALERTS)
        known = [*OPTIONS, *(own.name for own in fields(cls)), *RUN_OPTIONS]
        if unknown := sorted(given.keys() - known):
            raise SettingsError(
                f"There is no option {listed(unknown)}.{suggestion(unknown[0], known)} "
                f"Choose from {', '.join(known)}."
            )
        made = cls(**given, alerts=tuple(map(str, alerts)))
        for name, most in {
            "min_rows": 10**15,
            "min_positives": 10**15,
            "exported_slices": MOST_SLICES,
        }.items():
            if type(value := getattr(made, name)) is not int or not 0 <= value <= most:
                raise SettingsError(
                    f"{option(name)} is {quoted(value)}. Give a whole number from 0 to {most:,}."
                )
        if not isinstance(made.stall_seconds, int | float) or not 2 <= made.stall_seconds < math.inf:
            raise SettingsError(f"{option('stall_seconds')} is {quoted(made.stall_seconds)}. Give 2 or more.")
        if made.display not in DISPLAYS:
            raise SettingsError(
                f"{option('display')} is {quoted(made.display)}. Choose from {listed(DISPLAYS)}."
            )
        return made

    def address(self) -> tuple[str, int] | None:
        if self.listen is None:
            return None
        match = _LISTEN.fullmatch(str(self.listen).strip())
        if not match or int(match[3]) >= 1 << 16:
            raise SettingsError(
                f"{option('listen')} is {quoted(self.listen)}. Give a port such as 9477 for this machine "
                "alone, or HOST:PORT such as 0.0.0.0:9477."
            )
        return match[1] or match[2] or "127.0.0.1", int(match[3])
