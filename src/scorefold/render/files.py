"""The page and the tidy table as files. Each is replaced whole, and never takes the place of other data."""

import io
from contextlib import suppress
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import SettingsError
from ..state.file import check_target, write_to
from ..state.storage import Location

if TYPE_CHECKING:
    import polars as pl

PAGES, TABLES = (".html", ".htm"), (".parquet", ".csv")
_GENERATOR, _LAST_COLUMNS = b'name="generator" content="scorefold"', b"lower,upper,ci_low,ci_high"
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def check(path: str, suffixes: tuple[str, ...]) -> None:
    """Before a long run, refuse a place that cannot be written."""
    location = Location.of(path)
    if not location.path.lower().endswith(suffixes):
        raise SettingsError(f"{location.name} does not end in {' or '.join(suffixes)}. Name it so.")
    check_target(location, "report of scorefold", _is_ours)


def _is_ours(location: Location) -> bool:
    name = location.path.lower()
    with suppress(pa.ArrowException), location.system.open_input_file(location.path) as file:
        titles = (
            ",".join(pq.read_schema(file).names).encode() if name.endswith(".parquet") else file.read(1 << 16)
        )
        return (
            _GENERATOR in titles if name.endswith(PAGES) else titles.splitlines()[0].endswith(_LAST_COLUMNS)
        )
    return False


def write_page(page: str, path: str) -> None:
    write_to(Location.of(path), lambda sink: sink.write(page.encode()))


def write_table(frame: "pl.DataFrame", path: str) -> None:
    """In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import polars as pl

    location, content = Location.of(path), io.BytesIO()
    if location.path.lower().endswith(".parquet"):
        frame.write_parquet(content)
    else:
        titles = pl.Series(frame.columns).str.replace(_FORMULA, "'$1")
        frame = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
        frame.rename(dict(zip(frame.columns, titles, strict=True))).write_csv(content)
    write_to(location, lambda sink: sink.write(content.getvalue()))
