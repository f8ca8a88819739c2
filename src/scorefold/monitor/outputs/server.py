"""The read-only HTTP server: the dashboard, its JSON, /metrics and /healthz."""

import errno
import json
import logging
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from waitress import create_server, wasyncore

from ...errors import SettingsError, option, quoted
from . import dashboard, exposition
from .pace import Latest
from .scene import Scene

_TEXT, _JSON = "text/plain; charset=utf-8", "application/json"
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Content-Security-Policy", "frame-ancestors 'self'"),
]
_THREADS = 8
"""Enough that /healthz gets one while the other pages wait for their first result."""


class Server:
    def __init__(self, host: str, port: int) -> None:
        """Take the port. Requests wait until `start`."""
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, ValueError, TypeError) as error:
            number = getattr(error, "errno", None) or 0
            why = os.strerror(number).lower() if number > 0 else "no such address"
            taken = number == errno.EADDRINUSE
            remedy = (
                "Stop what uses it, or choose another port" if taken else "Choose another address or port"
            )
            raise SettingsError(
                f"{option('listen')}: port {port} of {quoted(host)} cannot be used: {why}. {remedy}."
            ) from None
        host, port = self._socket.getsockname()[:2]
        self._private = _is_loopback(host)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self._channels: dict[int, Any] = {}
        self._thread: threading.Thread | None = None

    def start(self, scene: Scene) -> str:
        self._scene, self._page = scene, cache(dashboard.page)
        self._views = Latest(lambda: exposition.views(scene), lambda: scene.committed.last_commit, rest=5)
        self._documents = {
            "/dashboard.json": Latest(lambda: _encoded(dashboard.content(scene)), scene.version),
            "/status.json": Latest(lambda: _encoded(dashboard.numbers(scene)), scene.version),
        }
        self._server = create_server(
            self._application,
            self._channels,
            sockets=[self._socket],
            threads=_THREADS,
            ident="scorefold",
            max_request_body_size=1 << 12,
            asyncore_use_poll=True,  # A busy service has descriptors past the limit of select.
        )
        self._thread = threading.Thread(target=self._server.run, name="scorefold-server", daemon=True)
        self._thread.start()
        if not self._private:
            message = "Anyone who reaches %s can read the metrics and slice names. There is no login."
            logging.getLogger("scorefold").warning(message, self.url)
        return self.url

    def close(self) -> None:
        if self._thread:
            self._server.task_dispatcher.shutdown()
            # The loop closes its own sockets, and ends when it has none.
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
            self._thread.join(5)
            for latest in (self._views, *self._documents.values()):
                latest.wait()
        self._socket.close()

    def _application(self, request: dict[str, Any], respond: Callable[..., Any]) -> list[bytes]:
        code, kind, body = self._answer(request)
        headers = [("Content-Type", kind), ("Content-Length", str(len(body))), *_HEADERS]
        respond(f"{code} {HTTPStatus(code).phrase}", headers + [("Allow", "GET, HEAD")] * (code == 405))
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

    def _answer(self, request: dict[str, Any]) -> tuple[int, str, bytes]:
        path = request["PATH_INFO"]
        # A page of another site can point its own name at this machine, but cannot hide that name.
        if self._private and not _names_loopback(request.get("HTTP_HOST", "localhost")):
            return 403, _TEXT, b"This server answers only to localhost and loopback addresses.\n"
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return 405, _TEXT, b"This server is read-only.\n"
        if path == "/healthz":
            trouble = self._scene.trouble
            return 503 if trouble else 200, _TEXT, f"{trouble or 'ok'}\n".encode(errors="replace")
        if path == "/metrics":
            views = self._views.get() or b""
            return 200, "text/plain; version=0.0.4; charset=utf-8", exposition.counters(self._scene) + views
        if path == "/":
            return 200, "text/html; charset=utf-8", self._page().encode()
        if path not in self._documents:
            return 404, _TEXT, b"There are /, /dashboard.json, /status.json, /metrics and /healthz.\n"
        body = self._documents[path].get()
        return (200, _JSON, body) if body else (500, _TEXT, b"This failed. The monitor's log says why.\n")


def _encoded(data: Any) -> bytes:
    return json.dumps(data, separators=(",", ":"), allow_nan=False).encode()


def _is_loopback(host: str) -> bool:
    return host == "localhost" or ip_address(host).is_loopback


def _names_loopback(header: str) -> bool:
    with suppress(ValueError):
        return _is_loopback(urlsplit(f"//{header}").hostname or "")
    return False
