"""The errors that bad input raises. Each message gives the place, the value and the remedy."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice


class ScorefoldError(ValueError):
    """Input, a setting or a state that scorefold refuses."""


class SettingsError(ScorefoldError):
    """A setting or option that is invalid."""


class MissingExtraError(SettingsError, ImportError):
    """An optional library that is not installed."""


class InputError(ScorefoldError):
    """Rows or files that cannot be counted."""


class UnreadableFileError(InputError):
    """A file that is damaged, cut short or not in the format that its name says."""


class ChangedError(InputError):
    """Input that a second pass finds to be other than it was."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} has changed between the two passes. "
            "Evaluate rows that stay as they are, such as a copy in files."
        )


class StateError(ScorefoldError):
    """A state file that cannot be read or written."""


class MergeError(ScorefoldError):
    """States that do not belong together."""


class ColumnError(InputError):
    """A fault in one argument of a batch, kept in parts so that a scan can name file and column."""

    def __init__(self, role: str, problem: str, row: int | None = None) -> None:
        super().__init__(role, problem, row)
        self.role, self.problem, self.row = role, problem, None if row is None else int(row)

    def __str__(self) -> str:
        place = "" if self.row is None else f", {row_name(self.row)}"
        return f"{self.role}{place}: {self.problem}"


@contextmanager
def renumbered(original: Callable[[int], int]) -> Iterator[None]:
    """Make errors about filtered or flattened rows name the row as the user knows it."""
    try:
        yield
    except ColumnError as error:
        row = None if error.row is None else original(error.row)
        raise ColumnError(error.role, error.problem, row) from None


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into the command that installs it."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f'{purpose} needs the {extra} extra ({error}). In a clone of scorefold: pip install ".[{extra}]"'
        ) from None


def row_name(index: int) -> str:
    """Name a row so that it is found whether the reader counts from 0 or from 1."""
    return f"row {index + 1} (index {index})"


def option(name: str, flag: str | None = None) -> str:
    """Name an option as both Python and the command line spell it."""
    return f"{name}= (--{flag or name.replace('_', '-')})"


def quoted(value: object) -> str:
    """Show a user's value on one short line."""
    if not isinstance(value, str):
        return str(value)
    text = value if len(value) <= 80 else value[:77] + "..."
    return f'"{printable(text)}"'


def printable(text: str) -> str:
    """Escape the characters that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a question to append to a message, if a known name is close."""
    return "".join(f" Did you mean {quoted(close)}?" for close in get_close_matches(name, known, 1))


def listed(values: Iterable[object], most: int = 12) -> str:
    """Show the first few of a user's values."""
    shown = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
