"""A monitor's options, checked. Those that decide how rows are counted are frozen into its folder."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np

from ..accumulator import make_settings
from ..counting.bins import Array
from ..errors import ColumnError, InputError, SettingsError, option, quoted
from ..scanning.roles import Roles, names_of
from ..scanning.scan import checked
from ..sources.batch import slice_role
from ..sources.columns import as_column
from ..sources.labels import LabelCoder, missing_code
from ..sources.source import Wanted
from ..state import layout
from ..state.ids import library
from ..state.settings import Settings, flag
from ..state.values import Value, label_key, plain
from ..state.windows import DAY, HOUR, Windows

MOST_WINDOWS = 50_000
MOST_SLICES = 10_000
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": 60, "s": 1}
_COLUMNS = ("label", "score", "weight", "prediction", "time", "mask", "id")
_JOINING = ("id", "labels", "label_wait", "label_time", "default_label")
_DEFAULTS: dict[str, Any] = {"every": "1h", "max_bins": 1 << 12, "total_bins": 1 << 18}
_OWN = (*_JOINING, "where", "strict", "watch", "retention", "roll_up_after", "max_slices")
OPTIONS = (*dict.fromkeys(_COLUMNS + _OWN), *(field.name for field in fields(Settings)))
RUN_OPTIONS = ("source", "state", "kafka", "checkpoint_seconds")
"""The monitor's further options, which are no part of a plan."""


@dataclass(frozen=True)
class Plan:
    """Lengths of time are in seconds."""

    settings: Settings
    columns: dict[str, tuple[str, ...]]
    """The names of the columns for each argument of an update."""
    where: Any
    strict: bool
    watch: tuple[str, ...]
    label_wait: int
    """It is 0 where there is no join, and each event brings its own label."""
    label_time: str | None
    default_label: Value
    max_slices: int
    roll_up_after: int
    retention: int

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Plan":
        """Check the options that are named in `OPTIONS`."""
        given = _DEFAULTS | dict(given)
        joins = any(name in given for name in _JOINING)
        scanned = {name: value for name, value in given.items() if name not in _OWN}
        extra = {"where": given.get("where"), "id": given.get("id", "id") if joins else None}
        roles = checked({"time": "time"} | scanned | extra)[1].roles
        settings = _settings({name: scanned[name] for name in scanned.keys() - _COLUMNS}, roles)
        wait = _duration("label_wait", given.get("label_wait", "30d")) if joins else 0
        default = plain(given.get("default_label"))
        usual = settings.task == "multiclass" or settings.positive_key in (0, 1)
        if not (usual or settings.negative or label_key(default) in (None, settings.positive_key)):
            settings = replace(settings, negative=(default,))
        if not (usual or settings.negative):
            raise SettingsError(
                f"With {option('positive')}, a monitor also needs {option('negative')}. Otherwise a stray "
                "label among the first events would be taken for the negative one."
            )
        seconds = (settings.windows and settings.windows.seconds) or DAY  # Months have no length in seconds.
        roll_up = "1h" if seconds < 10 else "2d" if seconds < HOUR else "30d"
        plan = cls(
            settings,
            roles.columns | ({} if "time" in given else {"time": ()}),
            roles.where,
            flag("strict", given.get("strict")),
            tuple(dict.fromkeys(names_of(given.get("watch")))),
            wait,
            given.get("label_time", given.get("time")) if joins else None,
            default,
            given.get("max_slices", 1000),
            _duration("roll_up_after", given.get("roll_up_after", roll_up)),
            _duration("retention", given.get("retention", "400d")),
        )
        plan._check()
        return plan

    def _check(self) -> None:
        if self.watch:
            library("Watching columns")
        if self.retention < self.label_wait:
            raise SettingsError(
                f"{option('retention')} is {spelled(self.retention)}, shorter than {option('label_wait')} of "
                f"{spelled(self.label_wait)}, so windows would go before their labels come. Lengthen it."
            )
        if not isinstance(self.max_slices, int) or not 1 <= self.max_slices <= MOST_SLICES:
            raise SettingsError(
                f"{option('max_slices')} is {quoted(self.max_slices)}. Give 1 to {MOST_SLICES:,}."
            )
        try:
            layout.check_size(
                self.window_settings, self.settings.by, self.max_slices + 1 if self.settings.by else 1
            )
        except InputError as error:
            raise SettingsError(f"{error} Or lower {option('max_slices')}.") from None
        kept = min(max(self.roll_up_after, self.label_wait), self.retention) if self.days else self.retention
        if kept // self.length > MOST_WINDOWS:
            raise SettingsError(
                f"Windows of {self.windows} that are kept for {spelled(kept)} are more than the limit of "
                f"{MOST_WINDOWS:,}. Lengthen {option('every')}, or shorten {option('label_wait')}, "
                f"{option('roll_up_after')} or {option('retention')}."
            )
        if self.default_label is not None and (self.default_codes >= self.missing).any():
            raise SettingsError(f"{option('default_label')} is {quoted(self.default_label)}. Give a label.")

    @cached_property
    def windows(self) -> Windows:
        assert self.settings.windows
        return self.settings.windows

    @cached_property
    def length(self) -> int:
        """The usual length of a window; for months, the shortest."""
        return self.windows.seconds or self.windows.months * 28 * DAY

    @cached_property
    def days(self) -> Windows | None:
        """What old windows are rolled up to, if they add up to days."""
        days = Windows.parse("1d", self.settings.timezone)
        return days if self.length < DAY and self.windows.fits_into(days) else None

    @cached_property
    def window_settings(self) -> Settings:
        """The settings of one window's own state."""
        return replace(self.settings, every=None, timezone="UTC")

    @cached_property
    def negative(self) -> Value:
        """The negative label where none is declared. It is fixed, so that no batch has a say in it."""
        free = self.settings.task != "multiclass" and not self.settings.negative
        return int(self.settings.positive_key == 0) if free else None

    @cached_property
    def missing(self) -> int:
        return missing_code(self.settings)

    @cached_property
    def label_type(self) -> np.dtype[Any]:
        """One row's label codes: one for each class if it is multilabel, and otherwise just one."""
        lanes = self.settings.width if self.settings.multilabel else 1
        return np.dtype(("u1" if self.missing < 255 else "<u2", (lanes,)))

    @cached_property
    def row_type(self) -> np.dtype[Any]:
        """How a prediction is stored until it is counted for good."""
        parts = {
            "scores": (self.columns["scores"], np.dtype(("<f8", (self.settings.width,)))),
            "weights": (self.columns["weights"], "<f8"),
            "slice": (self.settings.by, "<u2"),
            "labels": (True, self.label_type),
            "predictions": (self.columns["predictions"], self.label_type),
            "score_type": (True, "u1"),
        }
        return np.dtype([(name, kind) for name, (used, kind) in parts.items() if used])

    @cached_property
    def default_codes(self) -> Array:
        one = self.window_settings
        one = replace(one, multilabel=False, classes=None) if one.multilabel else one
        try:
            return LabelCoder(one, self.negative).code(as_column([self.default_label], ""), "")
        except ColumnError as error:
            raise SettingsError(f"{option('default_label')}: {error.problem}") from None

    def roles(self, only_labels: bool) -> dict[str, tuple[str, ...]]:
        """Name the columns behind each part of an event."""
        roles = self.columns | {"label time": names_of(self.label_time)}
        if only_labels:
            return {role: roles[role] for role in ("ids", "labels", "label time") if roles[role]}
        roles |= {slice_role(name): (name,) for name in self.settings.by}
        roles |= {f"watch {name}": (name,) for name in self.watch}
        roles |= {f"where {name}": (name,) for name in (self.where.columns if self.where else ())}
        return {role: names for role, names in roles.items() if names}

    def wanted(self, only_labels: bool) -> Wanted:
        of, times = self.columns, names_of(self.label_time)
        own = Roles(of, self.settings.by, self.where).wanted()
        own = replace(own, numbers=own.numbers + self.watch)
        own = Wanted((), of["labels"], (), of["ids"]) if only_labels else own
        unlabeled = not only_labels and (self.label_wait or of["labels"] == ("label",))
        needed = tuple(name for name in own.names if not (unlabeled and name in of["labels"]))
        return replace(own, varied=own.varied + times, lenient=True, needed=needed)

    def to_dict(self) -> dict[str, Any]:
        plain_fields = {field.name: getattr(self, field.name) for field in fields(self)}
        special = {"settings": asdict(self.settings), "where": self.where and self.where.identity}
        return json.loads(json.dumps(plain_fields | special))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Plan":
        """Rebuild enough of a plan to read a folder."""
        columns = {role: tuple(names) for role, names in saved["columns"].items()}
        changes: dict[str, Any] = {
            "settings": Settings(**saved["settings"]),
            "columns": columns,
            "watch": tuple(saved["watch"]),
            "where": None,
        }
        return cls(**saved | changes)

    def differences(self, saved: dict[str, Any]) -> list[str]:
        """Describe the changes that would make new counts mean something else than the saved ones."""
        now, settings = self.to_dict(), Settings(**saved["settings"])
        pairs = {
            name: (saved["settings"][name], now["settings"][name])
            for name in self.settings.differences(settings)
        }
        for role, names in now["columns"].items():
            pairs[f"the column for {role}"] = saved["columns"][role], names
        for name in now.keys() - {"settings", "columns", "retention", "roll_up_after", "max_slices"}:
            pairs[name] = saved[name], now[name]
        pairs["default_label"] = label_key(saved["default_label"]), label_key(self.default_label)
        pairs["label_wait"] = spelled(saved["label_wait"]), spelled(self.label_wait)
        return [
            f"{name} was {json.dumps(old)} and is now {json.dumps(new)}"
            for name, (old, new) in sorted(pairs.items())
            if old != new
        ]


def _settings(given: dict[str, Any], roles: Roles) -> Settings:
    if given.get("classes") is None:
        if len(roles.columns["labels"]) > 1:
            given |= {"classes": roles.columns["labels"]}
        elif len(roles.columns["scores"]) > 2:
            raise SettingsError(
                f"A monitor cannot learn the classes from its first events. Name them in {option('classes')}."
            )
    return make_settings(**given | ({"multilabel": True} if len(roles.columns["labels"]) > 1 else {}))


def _duration(name: str, given: Any) -> int:
    match = re.fullmatch(r"\s*(\d{1,9})\s*([wdhms])\s*", str(given))
    seconds = int(match[1]) * _UNITS[match[2]] if match else 0
    seconds = int(given.total_seconds()) if isinstance(given, timedelta) else seconds
    if not 0 < seconds <= 36_500 * DAY:
        raise SettingsError(f"{option(name)} is {quoted(given)}. Give a length such as 90s, 15m, 12h or 30d.")
    return seconds


def spelled(seconds: int) -> str:
    return next(f"{seconds // _UNITS[unit]}{unit}" for unit in "dhms" if seconds % _UNITS[unit] == 0)
