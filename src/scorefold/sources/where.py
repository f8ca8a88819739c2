"""Row filters: which rows pass, and which partitions and row groups cannot hold any that do."""

import operator
import re
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ..counting.bins import Array
from ..errors import SettingsError, option, quoted
from ..state.storage import reason
from ..state.values import MISSING_TEXT
from .columns import Categories, as_column, unpacked

_MIRRORED: dict[Any, Any] = {
    operator.lt: operator.gt,
    operator.le: operator.ge,
    operator.gt: operator.lt,
    operator.ge: operator.le,
    operator.eq: operator.eq,
    operator.ne: operator.ne,
}
_MOST_LISTED = 100
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_IN_LIST = re.compile(r'col\("[^"]*"\)\.(sql_)?is_in\([^()]*\)')
_WORDS = re.compile(r"""'[^']*'|"[^"]*"|[\w.]+|[<>=!]+|\S""")
_KEYWORDS = {"AND", "OR", "NOT", "IN", "IS", "NULL", "LIKE", "BETWEEN", "TRUE", "FALSE"}
_FAILURES = (pl.exceptions.PolarsError, pa.ArrowException, ValueError, TypeError)


@dataclass(frozen=True)
class _Comparison:
    """A column against a constant, which tells what type untyped text is to be read as."""

    column: str
    compare: Callable[[Any, Any], Any]
    value: Any

    def on(self, schema: Any, untyped: Collection[str]) -> pl.Expr:
        column, value, kind = pl.col(self.column), self.value, schema[self.column]
        moment = isinstance(value, date) or (isinstance(value, str) and _ISO_DATE.match(value))
        text = column.str.strip_chars()
        given = pl.when(~text.str.to_lowercase().is_in(sorted(MISSING_TEXT))).then(text)
        if kind == pl.Null:
            return column.cast(pl.Boolean)
        if self.column in untyped and kind == pl.String:
            column = text
            if isinstance(value, bool):
                column = given.str.to_lowercase().replace({"true": "1", "false": "0"}).cast(pl.Int8) != 0
            elif isinstance(value, int | float):
                column = given.cast(pl.Int64 if abs(value) >= 1 << 53 else pl.Float64)
        if kind == pl.String and moment and (self.column in untyped or isinstance(value, date)):
            column, kind = given.str.to_datetime(time_zone="UTC"), pl.Datetime("us", "UTC")
        if moment and kind.is_temporal():
            value = datetime.fromisoformat(value) if isinstance(value, str) else value
            value = value if isinstance(value, datetime) else datetime.combine(value, time())
            # Casting keeps the moment and reads a time without a zone as UTC.
            column, value = column.cast(pl.Datetime("us")), value.replace(tzinfo=value.tzinfo or UTC)
            value = value.astimezone(UTC).replace(tzinfo=None)
        return self.compare(column, value)


@dataclass(frozen=True)
class _Logic:
    join: Callable[..., Any]
    parts: list[Any]

    def over(self, value_of: Callable[[Any], Any]) -> Any:
        values = list(map(value_of, self.parts))
        return ~values[0] if self.join is operator.invert else reduce(self.join, values)


def _taken_apart(expression: pl.Expr) -> Any:
    """Turn an expression into `_Logic` over `_Comparison`s and whatever else it has."""
    parts: list[Any] = expression.meta.pop()[::-1]
    if len(parts) == 1 and expression.meta.eq(~parts[0]):
        return _Logic(operator.invert, [_taken_apart(parts[0])])
    if len(parts) == 1 and expression.meta.eq(parts[0].cast(pl.Boolean)):  # SQL puts this under NOT.
        inner = _taken_apart(parts[0])
        return expression if isinstance(inner, pl.Expr) else inner
    for join in (operator.and_, operator.or_) if len(parts) == 2 else ():
        if expression.meta.eq(join(*parts)):
            return _Logic(join, list(map(_taken_apart, parts)))
    if len(parts) == 2 and _IN_LIST.fullmatch(str(expression)):
        values = pl.select(parts[1].explode()).to_series()
        if 0 < len(values) <= _MOST_LISTED and not values.null_count():
            name = parts[0].meta.output_name()
            return _Logic(operator.or_, [_Comparison(name, operator.eq, value) for value in values])
    for compare, mirrored in _MIRRORED.items() if len(parts) == 2 else ():
        if expression.meta.eq(compare(*parts)):
            for column, constant, how in ((parts[0], parts[1], compare), (parts[1], parts[0], mirrored)):
                if column.meta.is_column() and not constant.meta.root_names():
                    return _Comparison(column.meta.output_name(), how, pl.select(constant).item())
    return expression


class Filter:
    """A condition in SQL or as a Polars expression. A row passes where it is true, not null."""

    def __init__(self, where: Any) -> None:
        self.text = " ".join(where.split()) if isinstance(where, str) else str(where)
        try:
            expression = pl.sql_expr(where) if isinstance(where, str) else where
            if not isinstance(expression, pl.Expr):
                raise TypeError("it is neither text nor a Polars expression")
            self.columns = list(dict.fromkeys(expression.meta.root_names()))
            if not self.columns:
                raise ValueError("it names no column")
            self._tree = _taken_apart(expression)
        except _FAILURES as error:
            raise self._refusal(error) from None
        if isinstance(where, str):
            words = _WORDS.findall(where)
            self.identity = " ".join(word.upper() if word.upper() in _KEYWORDS else word for word in words)
        else:  # Polars shortens long constants when it prints them.
            self.identity = f"{self.text} #{zlib.crc32(expression.meta.serialize()):08x}"

    def _refusal(self, error: Exception) -> SettingsError:
        return SettingsError(
            f"{option('where')} {quoted(self.text)} cannot be applied: {reason(error)}. "
            "Write a condition on each row in SQL, with text in single quotes: country = 'de' AND age > 30"
        )

    def rows(self, columns: Mapping[str, Any], untyped: Collection[str]) -> Array:
        """Tell which rows pass."""
        try:
            frame = pl.DataFrame([_series(name, columns[name]) for name in self.columns])
            passed = frame.select(self._expression(self._tree, frame, untyped)).to_series()
            if passed.dtype != pl.Boolean or len(passed) != len(frame):
                raise TypeError("it is not true or false for each row")
            bits = (passed.fill_null(False) if passed.null_count() else passed).to_arrow()
            return unpacked(bits.buffers()[1], bits)
        except _FAILURES as error:
            raise self._refusal(error) from None

    def narrowed(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Let Polars apply the filter, and so skip what it can."""
        try:
            return frame.filter(self._expression(self._tree, pl.DataFrame(schema=frame.collect_schema()), ()))
        except _FAILURES as error:
            raise self._refusal(error) from None

    def _expression(self, node: Any, frame: pl.DataFrame, untyped: Collection[str]) -> Any:
        if isinstance(node, _Logic):
            return node.over(lambda part: self._expression(part, frame, untyped))
        if isinstance(node, _Comparison):
            return node.on(frame.schema, untyped)
        own = frame.select(set(node.meta.root_names()))
        if own.is_empty() or not own.width:
            return _for_each_row(node, own)
        with suppress(*_FAILURES):
            typed = pl.DataFrame([_guessed(column) if column.name in untyped else column for column in own])
            return pl.lit(typed.select(_for_each_row(node, typed)).to_series())
        own = own.with_columns(pl.col(pl.Date, pl.Null).cast(pl.String))
        return pl.lit(own.select(_for_each_row(node, own)).to_series())

    def possible(
        self, lowest: Mapping[str, Any], highest: Mapping[str, Any], untyped: Collection[str] = ()
    ) -> Array:
        """Tell, for parts whose columns lie between these values, if any row could pass."""
        ends = [pl.DataFrame([_series(*item) for item in end.items()]) for end in (lowest, highest)]
        return self._possible(self._tree, ends[0], ends[1], untyped)

    def _possible(
        self, node: Any, lowest: pl.DataFrame, highest: pl.DataFrame, untyped: Collection[str]
    ) -> Array:
        def holds(part: Any, frame: pl.DataFrame, unknown: bool) -> Array:
            result = frame.select(self._expression(part, frame, untyped)).to_series()
            return result.cast(pl.Boolean).fill_null(unknown).to_numpy()

        def reachable(test: _Comparison) -> Array:
            if test.compare is not operator.eq:
                return holds(test, lowest, True) | holds(test, highest, True)
            below, above = replace(test, compare=operator.le), replace(test, compare=operator.ge)
            return holds(below, lowest, True) & holds(above, highest, True)

        if isinstance(node, _Logic) and node.join is not operator.invert:
            return node.over(lambda part: self._possible(part, lowest, highest, untyped))
        # Whatever fails here, such as a column without statistics, rules nothing out.
        with suppress(*_FAILURES, KeyError):
            if untyped:  # Partition keys, which have one value.
                return holds(node, lowest, False)
            if isinstance(node, _Comparison):
                return reachable(node)
        return np.ones(lowest.height, bool)


def _for_each_row(test: pl.Expr, frame: pl.DataFrame) -> pl.Expr:
    """Refuse a test that looks at other rows, since its result would depend on the batches."""
    if test.meta.root_names() and not test.meta.is_row_separable(schema=frame.schema):
        raise TypeError("it sums up rows")
    return test


def _series(name: str, values: Any) -> pl.Series:
    column = as_column(values, name)
    if isinstance(column, Categories):
        series = pl.Series(name, column.values, strict=False).gather(column.codes)
    elif isinstance(column, np.ndarray) and column.dtype.kind == "O":
        series = pl.Series(name, pa.array(column, from_pandas=True))
    else:
        series = pl.Series(name, column)
    # Polars would rank NaN above every number; as null it passes no comparison.
    return series.fill_nan(None) if series.dtype.is_float() else series


def _guessed(text: pl.Series) -> pl.Series:
    """Read untyped text as numbers or booleans, if all of it is."""
    if text.dtype != pl.String or text.str.contains(r"^0\d").any():
        return text
    lower = text.str.strip_chars().str.to_lowercase()
    given = lower.set(lower.is_in(sorted(MISSING_TEXT)), None)
    for kind in (pl.Int64, pl.Float64):
        with suppress(pl.exceptions.PolarsError):
            return given.cast(kind)
    return (given == "true") if given.is_in(["true", "false"]).all() else text
