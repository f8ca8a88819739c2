"""What every reader is asked for, and what it hands back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..errors import InputError, listed, quoted, row_name, suggestion
from ..state.coverage import Segment

if TYPE_CHECKING:
    from .where import Filter

Path: TypeAlias = tuple[str, ...]
"""A column, and the fields that lead into it."""


@dataclass(frozen=True)
class Wanted:
    """The columns to read, by the names the user gave."""

    numbers: tuple[str, ...]
    labels: tuple[str, ...]
    slices: tuple[str, ...]
    varied: tuple[str, ...]
    """Times and ids, which have too many values to be read as dictionary codes."""
    where: "Filter | None" = None
    lenient: bool = False
    """Whether columns may be absent, as long as not all are."""
    needed: tuple[str, ...] = ()
    """Those that a source with a header or schema must have all the same."""
    memory: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)
    """What a reader has worked out for one source, and may use for the next."""

    def among(self, paths: Iterable[Path]) -> list[str]:
        """Return the names that a source with these columns has to have."""
        found = [name for name, own in matches(self.names, paths).items() if own] if self.lenient else []
        return list(dict.fromkeys([*self.needed, *found])) or self.names

    @cached_property
    def counted(self) -> list[str]:
        return list(dict.fromkeys(self.labels + self.numbers + self.slices + self.varied))

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.counted + (self.where.columns if self.where else [])))


class Piece(NamedTuple):
    """Some rows of a source."""

    source: "Source"
    columns: dict[str, Any]
    place: Callable[[int], str]
    """Names one of these rows as the user would find it."""
    size: float = 0
    """About how many of the source's bytes this was."""
    untyped: frozenset[str] = frozenset()
    """The columns that are text only because their source has no types."""


Stream: TypeAlias = Iterator[Callable[[], Piece]]
"""Advanced by one thread at a time. The work that can be done side by side is left to the call."""


class Source:
    """A file or a frame."""

    name = "the input"
    identity = ""
    """Where a file or table lies, the same for every spelling. Other sources have none."""
    size = 0
    """In bytes, or 0 where it is unknown."""
    repeatable = True
    shareable = True
    """Whether threads other than the caller's may read it."""
    divisible = False

    @property
    def extent(self) -> int:
        """The bytes that are this source's to read."""
        return self.size

    def portion(self, first: int, end: int) -> "Source":
        """Return a source of the rows that belong to these bytes of the extent, if it is `divisible`."""
        raise NotImplementedError

    def stream(self, wanted: Wanted, share: Callable[[Iterable[Stream]], None]) -> Stream:
        """Yield rows, and hand any further streams that can be read beside this one to `share`."""
        raise NotImplementedError

    def segments(self) -> list[Segment] | None:
        """After reading, tell which rows these were, if they can be known again."""
        return None


def row_place(first: int) -> Callable[[int], str]:
    return lambda row: row_name(first + row)


def paths_of(fields: Iterable[tuple[str, Any]], above: Path = ()) -> Iterator[Path]:
    """List the columns of an Arrow or Polars schema, and all fields inside them."""
    for name, kind in fields:
        yield (*above, name)
        inner = getattr(kind, "fields", None) or ()
        yield from paths_of(
            ((f.name, f.type if hasattr(f, "type") else f.dtype) for f in inner), (*above, name)
        )


def _loose(name: str) -> str:
    return name.strip().casefold()


def matches(names: Iterable[str], paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Find the columns that each name may mean: those spelled so, or else so but for case and spaces."""
    exact: dict[str, list[Path]] = {}
    loose: dict[str, list[Path]] = {}
    for path in paths:
        exact.setdefault(".".join(path), []).append(path)
        loose.setdefault(_loose(".".join(path)), []).append(path)
    return {name: exact.get(name) or loose.get(_loose(name), []) for name in names}


def resolve(
    source: str, names: Iterable[str], paths: Iterable[Path], partitions: Mapping[str, Any] | None = None
) -> dict[str, Path]:
    """Find each name's column. Names that only a partition key has are left out."""
    paths, partitions, found = list(paths), partitions or {}, {}
    for name, candidates in matches(names, paths).items():
        if len(candidates) > 1:
            raise InputError(
                f"{source}: {len(candidates)} columns are called {quoted(name)}. Rename all but one."
            )
        if candidates:
            found[name] = candidates[0]
        elif not matches([name], zip(partitions))[name]:
            known = [*(".".join(path) for path in paths), *partitions]
            raise InputError(
                f"{source}: there is no column {quoted(name)}. It has {listed(known, 40)}."
                f"{suggestion(name, known)}"
            )
    return found


def top_columns(names: list[str], columns: list[Any]) -> list[Any]:
    """Choose the columns that these names mean or lead into, or refuse a name that has none."""
    paths: list[Path] = [(str(column),) for column in columns]
    found: set[Path] = set()
    for name in names:
        heads = matches(accumulate(name.split("."), "{}.{}".format), paths)
        own = [path for candidates in heads.values() for path in candidates]
        found.update(own or resolve("the input", [name], paths).values())
    return [column for column in columns if (str(column),) in found]


def descend(column: Any, path: Path) -> Any:
    """Return a field of an Arrow struct array, null wherever the struct is."""
    for name in path[1:]:
        column = column.flatten()[column.type.get_field_index(name)]
    return column
