"""All that the outputs read from, and whether the monitor is alive."""

from time import monotonic
from typing import TYPE_CHECKING, Any

from ..status import Status
from .alerts import Alerts, Silence
from .digest import Digests

if TYPE_CHECKING:
    from ..monitor import Monitor
    from .webhook import Webhook


class Scene:
    """Any thread may read it, and none ever waits for the monitor's lock."""

    def __init__(
        self, monitor: "Monitor", digests: Digests, alerts: Alerts, webhook: "Webhook | None", patience: float
    ) -> None:
        self.monitor, self.digests, self.alerts, self.webhook = monitor, digests, alerts, webhook
        self.url: str | None = None
        self.details: tuple[Any, dict[str, Any]] = None, {}
        """The dashboard's curves with their view's version. A final view seldom changes."""
        self._seen = self._committed = monitor.last_status
        self._patience, self.silence = patience, Silence(self._seen)
        self._ticked = self._read = monotonic()

    @property
    def committed(self) -> Status:
        """One status for each commit, which keeps the views that it has made. Its `lags` may be old."""
        if (status := self.monitor.last_status).last_commit != self._committed.last_commit:
            self._committed = status
        return self._committed

    def version(self) -> Any:
        return self.committed.last_commit, self.alerts.standings, self.trouble

    def tick(self) -> None:
        status, self._ticked = self.monitor.last_status, monotonic()
        self.silence.see(status)
        # Each look at the sources makes a new status, also if it finds nothing.
        if status is not self._seen or not status.lags:
            self._seen, self._read = status, self._ticked

    @property
    def trouble(self) -> str | None:
        """Why the monitor is not healthy. A source that is quiet or out of reach is not its fault."""
        if failure := self.monitor.failure:
            return f"The monitor has stopped counting. {failure}"
        if monotonic() - self._ticked > self._patience:
            return f"The monitor has been stuck in one step for more than {self._patience:g} s."
        if monotonic() - self._read > self._patience:
            return f"The monitor has not looked at its sources for more than {self._patience:g} s."
        return None
