"""What the engines share. Tasks and results travel pickled, and a refusal travels as a result.

So no engine retries bad input or wraps its error, and the caller gets the error of a local run.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ...errors import InputError, ScorefoldError
from ...sources.frames import Frame
from ...sources.source import Source, top_columns
from ...state.storage import reason, without_credentials

FAN_IN = 16
Handle = TypeVar("Handle")
Task = Callable[[list[Source]], Any]
Combine = Callable[[Iterable[Any]], Any] | None


class Engine:
    def slots(self) -> int:
        """Tell how many tasks can run at once."""
        raise NotImplementedError

    def on_files(self, groups: list[list[Source]], task: Task, combine: Combine) -> Iterator[Any]:
        joiner = combine and pickle.dumps(combine)
        return _opened(self._files(list(map(pickle.dumps, groups)), pickle.dumps(task), joiner), combine)

    def on_frame(self, frame: Any, names: list[str], task: Task, combine: Combine) -> Iterator[Any]:
        columns, joiner = top_columns(names, self._columns(frame)), combine and pickle.dumps(combine)
        return _opened(self._frame(frame, columns, pickle.dumps(task), joiner), combine)

    def _columns(self, frame: Any) -> list[Any]:
        return list(frame.columns)

    def _files(self, groups: list[bytes], task: bytes, combine: bytes | None) -> Iterable[bytes]:
        """Call `run_files` on each group. With a `combine`, call `combined` on the results as a tree."""
        raise NotImplementedError

    def _frame(self, frame: Any, columns: list[Any], task: bytes, combine: bytes | None) -> Iterable[bytes]:
        """Do likewise with `run_partition`."""
        raise NotImplementedError


def run_files(task: bytes, group: bytes) -> bytes:
    return sealed(lambda: pickle.loads(task)(pickle.loads(group)))


def run_partition(task: bytes, batches: Iterable[Any], number: int | None = None) -> bytes:
    name = "a partition of the input" if number is None else f"partition {number} of the input"
    return sealed(lambda: pickle.loads(task)([Frame(batches, name)]))


def combined(combine: bytes, *results: bytes) -> bytes:
    return sealed(lambda: pickle.loads(combine)(map(unsealed, results)))


def sealed(call: Callable[[], Any]) -> bytes:
    try:
        return pickle.dumps(call(), pickle.HIGHEST_PROTOCOL)
    except ScorefoldError as error:
        return pickle.dumps(error)


def unsealed(content: bytes) -> Any:
    result = pickle.loads(content)
    if isinstance(result, ScorefoldError):
        raise result
    return result


def _opened(results: Iterable[bytes], combine: Combine) -> Iterator[Any]:
    yield from [combine(map(unsealed, results))] if combine else map(unsealed, results)


def tree(parts: list[Handle], join: Callable[..., Handle]) -> list[Handle]:
    """Join parts a few at a time, until few enough are left for the caller."""
    while len(parts) > FAN_IN:
        parts = [join(*parts[at : at + FAN_IN]) for at in range(0, len(parts), FAN_IN)]
    return parts


def unreachable(name: str, address: str | None, error: BaseException) -> InputError:
    shown, why = without_credentials(address or "this machine").partition(";")[0], reason(error)
    why = why.replace(address, shown) if address else why
    return InputError(f"{name} cannot be used at {shown}: {why}. Check the address, and that it runs.")
