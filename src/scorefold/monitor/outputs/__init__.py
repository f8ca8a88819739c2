"""What a monitor shows and sends. All of it is read from its last commit, and none of it delays the next."""

import logging
import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from ...errors import SettingsError, option
from .alerts import Alerts
from .digest import Digests
from .options import Options
from .pace import Pace
from .reference import Baselines, Reference
from .rules import Judge, Rule
from .scene import Scene

if TYPE_CHECKING:
    from ..monitor import Monitor


class Outputs:
    def __init__(self, monitor: "Monitor", given: dict[str, Any]) -> None:
        """Check the options that the monitor does not know. So far, only `monitor.plan` can be used."""
        self._monitor, self._options = monitor, (options := Options.of(given))
        self._address, self._webhook = options.address(), None
        if options.webhook is not None:
            from .webhook import Webhook

            self._webhook = Webhook(options.webhook)
        self._rules = list({rule.text: rule for rule in map(Rule.parse, options.alerts)}.values())
        self._reference = None if options.reference is None else Reference(options.reference, monitor.plan)
        for rule in self._rules:
            rule.check(monitor.plan, self._reference)
        self._pace, self._undo = Pace(), ExitStack()
        self._judged: float | None = None

    def start(self) -> None:
        """The folder is open, and the whole monitor can be used."""
        monitor, options, reference = self._monitor, self._options, self._reference
        given = options.reference
        if isinstance(given, str | os.PathLike) and os.path.isdir(given) and monitor.folder.samefile(given):
            raise SettingsError(
                f"{option('reference')} is this monitor's own folder, so it would follow the drift. "
                "Save the good days with scorefold report DIR --until TIME --save FILE, and give that."
            )
        server = None
        if self._address:
            from .server import Server

            server = Server(*self._address)
            self._undo.callback(server.close)
        self._baselines = Baselines(monitor, reference)
        judge = Judge(reference, self._baselines, options.min_rows, options.min_positives)
        digests = Digests(monitor.plan, reference, self._baselines, options.exported_slices)
        alerts = Alerts(monitor, self._rules, judge, self._webhook)
        self.scene = Scene(monitor, digests, alerts, self._webhook, options.stall_seconds)
        if options.display != "off":
            from .display import Display

            self._undo.callback(Display(self.scene, options.display).close)
        if server:
            self.scene.url = server.start(self.scene)
            logging.getLogger("scorefold").info(
                "The dashboard is at %s, with /metrics and /healthz.", server.url
            )
        if self._webhook:
            self._webhook.start()
            self._undo.callback(alerts.tell)
            self._undo.callback(self._webhook.close)
        self._undo.callback(self._judge)

    def tick(self) -> None:
        """Called four times a second from the monitor's own thread, and once more after the last commit."""
        self.scene.tick()
        self.scene.alerts.judge_silence(self.scene.silence)
        if self._pace.due:
            self._judge()
        self.scene.alerts.tell()

    def close(self) -> None:
        """Called once, before the folder is closed, and also if `start` has failed."""
        self._undo.close()

    def _judge(self) -> None:
        status = self.scene.committed
        if status.last_commit != self._judged and not self._monitor.failure:
            self._judged = status.last_commit
            with self._pace.working():
                self._baselines.learn(status)
                self.scene.alerts.judge(status)
            self.scene.alerts.tell()
