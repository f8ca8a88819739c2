"""Classification metrics over more predictions than fit in memory.

Names are imported when they are first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError as InputError
from .errors import MergeError as MergeError
from .errors import ScorefoldError as ScorefoldError
from .errors import SettingsError as SettingsError
from .errors import StateError as StateError

if TYPE_CHECKING:
    from .accumulator import Accumulator as Accumulator
    from .accumulator import from_bytes as from_bytes
    from .accumulator import load as load
    from .comparing import compare as compare
    from .merging import merge as merge
    from .metrics.bounded import Bounded as Bounded
    from .metrics.comparison import Comparison as Comparison
    from .metrics.counts import Counts as Counts
    from .metrics.report import Report as Report
    from .metrics.sampling import Interval as Interval
    from .monitor.monitor import Monitor as Monitor
    from .scanning.scan import Options as Options
    from .scanning.scan import evaluate as evaluate
    from .scanning.scan import scan as scan
    from .state.settings import Settings as Settings

_HOMES = {
    "Accumulator": "accumulator",
    "from_bytes": "accumulator",
    "load": "accumulator",
    "compare": "comparing",
    "Comparison": "metrics.comparison",
    "Interval": "metrics.sampling",
    "merge": "merging",
    "Bounded": "metrics.bounded",
    "Counts": "metrics.counts",
    "Report": "metrics.report",
    "Monitor": "monitor.monitor",
    "Options": "scanning.scan",
    "evaluate": "scanning.scan",
    "scan": "scanning.scan",
    "Settings": "state.settings",
}
__all__ = ["InputError", "MergeError", "ScorefoldError", "SettingsError", "StateError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
