"""When two labels, or two slice values, are the same one."""

import datetime
import math
import re
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

Value: TypeAlias = str | int | float | None

MISSING_TEXT = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat", "\\n"})
"""How files spell a missing value, in lower case."""

_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
_BOOLEANS = {"true": True, "false": False}
_NUMERAL = re.compile(r"[+-]?(\d{1,40}(\.\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.ASCII)
_PLAIN_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,17})(\.0|\.\d{0,14}[1-9])?", re.ASCII)


def plain(value: Any) -> Value:
    """Turn a value of any library into one that JSON holds. Dates become ISO text, and NaN is None.

    >>> plain(np.float32(3)), plain(float("nan")), plain(datetime.date(2026, 3, 14))
    (3, None, '2026-03-14')
    """
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, np.datetime64) and np.datetime_data(value.dtype)[0] == "ns":
        value = value.astype("datetime64[us]")
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return None if value != value else str(float(value))
        return int(value) if value == int(value) else float(value)
    if isinstance(value, int):
        return value if isinstance(value, bool) else int(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def all_plain(values: list[Any]) -> list[Value]:
    return values if _PLAIN_TYPES.issuperset(map(type, values)) else list(map(plain, values))


def label_key(value: Any) -> Value:
    """Reduce a label to what it is matched by: no case, no outer spaces, and numerals as numbers.

    >>> [label_key(label) for label in (" Fraud", "1.0", "TRUE", False, "")]
    ['fraud', 1, 1, 0, None]
    """
    value = plain(value)
    if isinstance(value, str):
        value = value.strip().casefold()
        if _NUMERAL.fullmatch(value):
            return plain(Decimal(value))
        value = _BOOLEANS.get(value, value or None)
    return int(value) if isinstance(value, bool) else value


def from_text(text: str | None) -> Value:
    """Give a slice value from a text file or a folder name the type that it was written from.

    >>> [from_text(text) for text in ("7", "007", "1.5", "1.10", "TRUE", " de ", "NA", "")]
    [7, '007', 1.5, '1.10', True, 'de', 'NA', None]
    """
    text = (text or "").strip()
    if _PLAIN_NUMERAL.fullmatch(text):
        return plain(Decimal(text))
    return _BOOLEANS.get(text.lower(), text or None)


def sort_key(values: tuple[Value, ...]) -> list[tuple[int, Any]]:
    """Order keys of mixed types: numbers, then text, then null."""
    return [(2, 0) if value is None else (isinstance(value, str), value) for value in values]
