"""A table for the terminal."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> Table:
    """The first `left` columns hold words, and the others numbers."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for position, title in enumerate(titles):
        made.add_column(Text(title), justify="right" if position >= left else "left", overflow="fold")
    for row in rows:
        made.add_row(*map(Text, row))  # As Text, so that nothing in a user's values is read as markup.
    return made
