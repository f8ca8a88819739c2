"""Posts messages in order from a thread of its own, and tries again until they are taken.

The address is a secret, so no message, log line or error holds any of it.
"""

import logging
import threading
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

import urllib3

from ...errors import SettingsError, option
from .alerts import Message

FIRST_PAUSE, LONGEST_PAUSE, TIMEOUT, MOST_UNSENT = 1.0, 300.0, 10.0, 1000
_LAST_CHANCE = 5.0
_THREAD = "scorefold-webhook"


def _of_other_threads(record: logging.LogRecord) -> bool:
    return threading.current_thread().name != _THREAD


for _name in ("connectionpool", "connection", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_name}").addFilter(_of_other_threads)  # They name the address.


class Webhook:
    def __init__(self, url: Any) -> None:
        try:
            parts = urllib3.util.parse_url(url.strip())
        except (ValueError, AttributeError, TypeError):
            parts = urllib3.util.Url()
        if parts.scheme not in ("http", "https") or not parts.host:
            raise SettingsError(f"{option('webhook')} is no address. Give one that starts with https://.")
        self._url = parts._replace(auth=None).url
        login = parts.auth and unquote(parts.auth)
        self._headers = urllib3.make_headers(
            user_agent="scorefold", basic_auth=login, basic_auth_encoding="utf-8"
        )
        self._queue: deque[Message] = deque()
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=_THREAD, daemon=True)
        self.outcomes = Counter(delivered=0, failed=0, dropped=0)

    @property
    def unsent(self) -> list[Message]:
        with self._changed:
            return list(self._queue)

    def start(self) -> None:
        self._thread.start()

    def send(self, messages: Iterable[Message]) -> None:
        """Never waits. Past `MOST_UNSENT`, the oldest messages are dropped."""
        with self._changed:
            self._queue.extend(messages)
            if (excess := len(self._queue) - MOST_UNSENT) > 0:
                self._queue = deque(list(self._queue)[excess:])
                self.outcomes["dropped"] += excess
                _warn(f"is too far behind, so its {excess:,} oldest messages are dropped")
            self._changed.notify()

    def close(self) -> None:
        """Try once more, for a few seconds."""
        self._closing.set()
        self.send([])
        if self._thread.is_alive():
            self._thread.join(_LAST_CHANCE)

    def _run(self) -> None:
        pause = FIRST_PAUSE
        with urllib3.PoolManager(retries=False, timeout=TIMEOUT, headers=self._headers) as pool:
            while message := self._next():
                last = self._closing.is_set()
                outcome, problem = self._post(pool, message)
                with self._changed:
                    self.outcomes[outcome] += 1
                    if outcome != "failed" and self._queue and self._queue[0] is message:
                        self._queue.popleft()
                if outcome != "failed":
                    pause = FIRST_PAUSE
                    if problem:
                        _warn(f"{problem}, so this message is dropped. Check the address")
                    continue
                _warn(f"{problem}. The next try is " + ("at the next start" if last else f"in {pause:g} s"))
                if last:
                    return
                self._closing.wait(pause)
                pause = min(2 * pause, LONGEST_PAUSE)

    def _next(self) -> Message | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing.is_set())
            return self._queue[0] if self._queue else None

    def _post(self, pool: urllib3.PoolManager, message: Message) -> tuple[str, str]:
        try:
            answer = pool.request("POST", self._url, json=message, redirect=False, preload_content=False)
            answer.close()  # Its body is of no use, and may be endless.
            answer.release_conn()
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            return "failed", f"cannot be reached ({type(error).__name__})"
        if 200 <= answer.status < 300:
            return "delivered", ""
        passing = answer.status >= 500 or answer.status in (408, 425, 429)
        return "failed" if passing else "dropped", f"answered with status {answer.status}"


def _warn(problem: str) -> None:
    logging.getLogger("scorefold").warning("The webhook %s.", problem)
