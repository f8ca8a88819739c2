"""What a monitor shows and sends. All of it is read from `Monitor.status`."""

from typing import TYPE_CHECKING, Any

from ...errors import SettingsError, listed
from ..plan import OPTIONS

if TYPE_CHECKING:
    from ..monitor import Monitor


class Outputs:
    def __init__(self, monitor: "Monitor", options: dict[str, Any]) -> None:
        """Check the options that the monitor does not know. So far, only `monitor.plan` can be used."""
        if options:
            raise SettingsError(
                f"There is no option {listed(sorted(options))}. Choose from {', '.join(OPTIONS)}."
            )

    def start(self) -> None:
        """The folder is open, and the whole monitor can be used."""

    def tick(self) -> None:
        """Called four times a second from the monitor's own thread, and once more after the last commit."""

    def close(self) -> None:
        """Called once, before the folder is closed, and also if `start` has failed."""
