"""What the tests of a monitor's outputs share: a model's rows, requests, and a webhook on loopback."""

import json
import os
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import urllib3
from monitor.simulated import HOUR, START, until
from prometheus_client.parser import text_string_to_metric_families

import scorefold as sf

GOOD, BAD = 2.0, 0.5
SECRET = "s3cr3t"


def model(rows, gap=GOOD, seed=0, prevalence=0.3):
    """Labels, and scores that are their true probabilities. A smaller gap makes a worse model."""
    random = np.random.default_rng(seed)
    labels = random.random(rows) < prevalence
    odds = np.exp(gap * random.normal(gap * labels) - gap**2 / 2) * prevalence / (1 - prevalence)
    return labels.astype(int), odds / (1 + odds)


def saved(path, labels, scores, by=None, weights=None, **settings):
    accumulator = sf.Accumulator(by=list(by or ()), **settings)
    accumulator.update(labels, scores, by=by, weights=weights)
    accumulator.save(path)
    return path


def at(hour, rows):
    return np.full(rows, START + hour * HOUR + 1)


def get(monitor, path, method="GET", **headers):
    url = monitor if isinstance(monitor, str) else monitor.url
    return urllib3.request(method, url + path, headers=headers, retries=False, timeout=60)


def samples(monitor):
    families = text_string_to_metric_families(get(monitor, "/metrics").data.decode())
    return [sample for family in families for sample in family.samples]


def value(found, name, **labels):
    """The value of the series with just these labels, or None."""
    return next((own.value for own in found if (own.name, own.labels) == (f"scorefold_{name}", labels)), None)


def numbers(monitor):
    """The JSON of the last commit."""
    commit = monitor.status().last_commit
    return until(lambda: (data := get(monitor, "/status.json").json())["last_commit"] >= commit and data)


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {name} on the PATH")
    return path


@contextmanager
def receiver(answer=lambda tries: 200):
    """A webhook with its `url`, all `tries`, and the messages that it has `taken`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.tries.append((self.path, self.headers["Authorization"], message))
            if (status := answer(len(server.tries))) == 200:
                server.taken.append(message)
            if status:  # Otherwise the connection just ends.
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tries, server.taken = [], []
        server.url = f"http://me:{SECRET}@127.0.0.1:{server.server_port}/hook/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
