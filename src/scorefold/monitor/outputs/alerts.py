"""Episodes of alerts: each is told once when it starts and once when it ends, whatever restarts lie between.

A message is in the folder before it is sent, and stays there until the webhook has taken it.
"""

import json
import logging
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ...errors import printable
from ...metrics.export import strict
from ...render import words
from ..status import Status, View
from .digest import is_final
from .figure import Figure
from .rules import SILENCES, Finding, Judge, Rule

if TYPE_CHECKING:
    from ..monitor import Monitor
    from .webhook import Webhook

Message: TypeAlias = dict[str, Any]
_NOTE = "alerts"


class Standing(NamedTuple):
    alert: str
    state: str
    """"firing", "holds", "unsure", "too little data", or "waiting" before anything has been judged."""
    firing: list[Message]


class Silence:
    """The seconds since a score, and since a label, last came, or else since the monitor started."""

    def __init__(self, status: Status) -> None:
        self._counts, self._since = self._counted(status), dict.fromkeys(SILENCES, monotonic())
        self.heard: set[str] = set()

    def see(self, status: Status) -> None:
        for name, count in self._counted(status).items():
            if count > self._counts[name]:
                self._counts[name], self._since[name] = count, monotonic()
                self.heard.add(name)

    def seconds(self, name: str) -> float:
        return monotonic() - self._since[name]

    @staticmethod
    def _counted(status: Status) -> dict[str, int]:
        own = status.counters
        labels = own.joined + own.repeated_labels + own.corrections + own.unmatched + own.orphans
        return {"silence": own.predictions - own.unscored, "label_silence": labels}


class Alerts:
    """One thread at a time changes it. Any may read `standings`."""

    def __init__(
        self, monitor: "Monitor", rules: Sequence[Rule], judge: Judge, webhook: "Webhook | None"
    ) -> None:
        self._monitor, self._rules, self._judge, self._webhook = monitor, rules, judge, webhook
        self._saved = monitor.note(_NOTE) or {"firing": {}, "judged": {}, "unsent": []}
        texts = {rule.text for rule in rules}
        self._firing: dict[str, Message] = dict(self._saved["firing"])
        self._judged = {text: end for text, end in self._saved["judged"].items() if text in texts}
        """The end of the latest window that gave each rule a verdict."""
        self._awaited = {text: own for text, own in self._saved.get("awaited", {}).items() if text in texts}
        """The starts of the windows before that one which still waited for labels."""
        self._versions: dict[str, set[Any]] = {}
        self._states = dict.fromkeys(texts, "waiting")
        self._new: list[Message] = []
        if webhook:
            webhook.send(self._saved["unsent"])
        for key, message in list(self._firing.items()):
            if message["alert"] not in texts:
                text = f"RESOLVED {printable(message['alert'])}: the alert has been removed"
                self._new.append(self._firing.pop(key) | {"status": "resolved", "text": text, "time": _now()})
        self.tell()

    def judge_silence(self, silence: Silence) -> None:
        for rule in (rule for rule in self._rules if rule.kind == "silence"):
            figure = Figure(silence.seconds(rule.name))
            if not rule.condition.holds(figure.value):
                self._apply(rule, [Finding((), figure, "broken")], None)
            elif rule.name in silence.heard:  # A restart alone ends no silence.
                self._apply(rule, [Finding((), figure, "holds")], None)

    def judge(self, status: Status) -> None:
        for rule in (rule for rule in self._rules if rule.kind != "silence"):
            seen, versions = self._versions.get(rule.text, ()), set()
            awaited = set(self._awaited.get(rule.text, ()))
            for view in status.windows if awaited else ():
                if view.start.timestamp() in awaited and is_final(view):
                    self._apply(rule, [*self._judge.findings(rule, view)], view, late=True)
            for view in self._views(rule, status):
                versions.add(version := (view.version, len(self._judge.baselines.known)))
                if version not in seen and self._apply(rule, [*self._judge.findings(rule, view)], view):
                    self._judged |= {} if rule.over else {rule.text: view.end.timestamp()}
            self._versions[rule.text] = versions
            if rule.kind == "metric" and (last := self._judged.get(rule.text)):
                waiting = (
                    view for view in status.windows if view.end.timestamp() < last and view.provisional
                )
                self._awaited[rule.text] = [view.start.timestamp() for view in waiting]

    def tell(self) -> None:
        """Save what has changed, and then send it. A monitor that cannot save any more still sends."""
        new, self._new = self._new, []
        unsent = self._webhook.unsent + new if self._webhook else []
        note = {"firing": dict(self._firing), "judged": dict(self._judged), "unsent": unsent}
        note["awaited"] = dict(self._awaited)
        try:
            if note != self._saved and not self._monitor.failure:
                self._monitor.set_note(_NOTE, note)
                self._saved = note
        finally:
            if self._webhook:
                self._webhook.send(new)
            for message in new:
                logging.getLogger("scorefold").warning("%s", message["text"])
            firing: dict[str, list[Message]] = {rule.text: [] for rule in self._rules}
            for message in self._firing.values():
                firing[message["alert"]].append(message)
            self.standings = [
                Standing(text, "firing" if own else self._states[text], own) for text, own in firing.items()
            ]

    def _views(self, rule: Rule, status: Status) -> Iterator[View]:
        if rule.over:
            view = status.rolling.get(rule.over)
            if view and not (rule.kind == "metric" and (view.provisional or view.withheld)):
                yield view
            return
        since = self._judged.get(rule.text)
        ready = [
            view for view in status.windows if (is_final(view) if rule.kind == "metric" else view.closed)
        ]
        if since is None:  # A new alert does not tell the episodes of all history.
            yield from [view for view in ready if view.predictions >= self._judge.min_rows][-1:] or ready[-1:]
        else:
            # A day that old windows were rolled up to must not overrule what they have said.
            later = (view for view in ready if view.end.timestamp() >= since)
            yield from (view for view in later if view.start.timestamp() >= since or not view.rolled_up)

    def _apply(self, rule: Rule, findings: Sequence[Finding], view: View | None, late: bool = False) -> bool:
        """Start and end episodes. Tell if there was enough data for any verdict."""
        for finding in findings:
            key = json.dumps([rule.text, finding.place])
            if finding.outcome == "broken" and key not in self._firing:
                episode = {"episode": secrets.token_hex(8), "since": _now(), "late": late}
                self._firing[key] = self._message("firing", rule, finding, view) | episode
                self._new.append(self._firing[key])
            elif (
                finding.outcome == "holds"
                and key in self._firing
                and self._ends(self._firing[key], view, late)
            ):
                self._new.append(self._firing.pop(key) | self._message("resolved", rule, finding, view))
        outcomes = Counter(finding.outcome for finding in findings)
        judged = outcomes["too little data"] < len(findings)
        self._states[rule.text] = "unsure" if outcomes["unsure"] else "holds" if judged else "too little data"
        return judged

    def _ends(self, episode: Message, view: View | None, late: bool) -> bool:
        """A good window ends no later episode, nor a late one whose further windows are still awaited."""
        if late and view:
            return view.start > datetime.fromisoformat(episode["start"])
        return not (episode.get("late") and self._awaited.get(episode["alert"]))

    def _message(self, status: str, rule: Rule, finding: Finding, view: View | None) -> Message:
        figure, place = finding.figure, dict(finding.place)
        if view:
            when = (
                f"over the last {rule.over}" if rule.over else f"in the window of {words.name_of(view.start)}"
            )
            detail = f"{'estimated at ' * (rule.kind == 'estimate')}{figure.text}"
            detail += f" (95% CI {words.interval(figure.interval)}) for {words.place(place)} {when}"
        else:
            detail = f"nothing for {figure.value:,.0f} s" if status == "firing" else "events are coming again"
        # Chat services read <...> as mentions and links, and slices are named by whoever sends events.
        detail = detail.replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}")
        message = {
            "status": status,
            "text": f"{status.upper()} {printable(rule.text)}: {detail}",
            "alert": rule.text,
            "detail": detail,
            "slice": place,
            "estimate": rule.kind == "estimate",
            **figure._asdict(),
            "start": view and view.start,
            "end": view and view.end,
            "time": _now(),
            "monitor": self._monitor.folder.name,
        }
        return dict(strict(message))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
