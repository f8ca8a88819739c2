"""The reports of slices and windows, as a mapping that makes each one when it is asked for."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from ..errors import listed, quoted
from ..state.layout import WINDOW, Dimensions
from ..state.section import Key
from ..state.values import Value, plain
from ..state.windows import Windows

Item = TypeVar("Item")


class Groups(Mapping[Any, Item], Generic[Item]):
    """Keyed by a column's value, or by a tuple for several columns. A window's key is its start."""

    def __init__(
        self,
        dimensions: Dimensions,
        members: dict[Key, int],
        windows: Windows | None,
        make: Callable[[Key, int], Item],
    ) -> None:
        self._dimensions, self._members, self._windows, self._make = dimensions, members, windows, make

    def __getitem__(self, key: Any) -> Item:
        parts = key if isinstance(key, tuple) else (key,)
        try:
            stored = tuple(
                self._stored(name, part) for name, part in zip(self._dimensions, parts, strict=True)
            )
            number = self._members[stored]
        except (KeyError, ValueError):
            raise KeyError(f"{quoted(key)} is not among {listed(self)}") from None
        return self._make(stored, number)

    def __iter__(self) -> Iterator[Any]:
        for key in self._members:
            shown = tuple(map(self._shown, self._dimensions, key))
            yield shown if len(shown) > 1 else shown[0]

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"<{len(self):,} reports: {listed(self)}>"

    def _shown(self, dimension: str | None, value: Value) -> Any:
        return (
            self._windows.show(int(value))
            if self._windows and dimension is WINDOW and value is not None
            else value
        )

    def _stored(self, dimension: str | None, value: Any) -> Value:
        value = plain(value)
        if not (self._windows and dimension is WINDOW and isinstance(value, str)):
            return value
        return self._windows.moment(value)
