"""Dask, Spark and Ray. Each adapter is imported when it is used, and only ever moves bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ...errors import SettingsError, listed, needing, option, quoted
from .engine import Engine as Engine

_LIBRARIES = {"dask": "dask", "dask_expr": "dask", "distributed": "dask", "pyspark": "spark", "ray": "ray"}
_SCHEMES = {"tcp": "dask", "tls": "dask", "ray": "ray", "sc": "spark", "spark": "spark"}
NAMES = ("dask", "ray", "spark")


def _name_of(thing: Any) -> str | None:
    return _LIBRARIES.get(type(thing).__module__.partition(".")[0])


def name_of_frame(data: Any) -> str | None:
    return _name_of(data) if type(data).__name__.endswith(("DataFrame", "Dataset")) else None


@contextmanager
def connected(frame: Any, engine: Any, address: str | None) -> Iterator[Engine | None]:
    """`engine` is a name, an address that tells the engine, a Dask client or a Spark session."""
    if frame is None and engine is None and address is None:
        yield None
        return
    if isinstance(engine, str) and "://" in engine:
        engine, address = None, engine
    handle = None if isinstance(engine, str) else engine
    own = name_of_frame(frame)
    name = (
        _name_of(handle)
        or (engine and str(engine).lower())
        or own
        or _SCHEMES.get(str(address).partition("://")[0])
    )
    if name not in NAMES:
        given = f"is {quoted(engine)}" if engine else "is needed for this address"
        raise SettingsError(f"{option('engine')} {given}. Choose from {listed(NAMES)}.")
    if own not in (None, name):
        raise SettingsError(f"A frame of {own} cannot run on {name}. Leave out {option('engine')}.")
    with needing(name, "This engine"):
        adapter = import_module(f".{name}", __name__)
    with adapter.connected(frame, handle, address) as found:
        yield found
