"""A simulated fraud model that grows unsure and recovers, with labels that come hours late."""

from collections import defaultdict
from pathlib import Path
from threading import Event
from time import monotonic, time
from typing import Any

import numpy as np

from ..state.windows import HOUR
from .monitor import Monitor

STORY = """A simulated fraud model, whose traffic changes after a few hours. Watch for
drift (PSI), then the estimate, then the alert that the late labels bring.
Ctrl-C stops it."""
_ALERTS = ["psi < 0.1 overall", "estimated_roc_auc >= 0.85 overall", "roc_auc >= 0.85 per country"]
_COUNTRIES = np.array(["de", "fr", "us", "br"])
_HIT = np.array([0.8, 0.8, 0.9, 1.2])
"""How hard the change hits each."""
_STEPS, _ROWS, _PREVALENCE = 4, 5000, 0.05
_COURSE = ((0, 4, 13, 26, 30, 48), (0, 0, 1, 1, 0, 0))
"""Hours, and how far the change has gone by then. It starts over after the last."""


def run(folder: Path, hours: int, speed: float, listen: Any, stop: Event) -> None:
    """Monitor so many simulated hours up to now, `speed` of them in a second."""
    random, start = np.random.default_rng(0), (int(time()) // HOUR - hours) * HOUR
    common: dict[str, Any] = {"by": "country", "watch": "amount", "thresholds": [0.2]}
    with Monitor(state=folder / "reference", **common) as reference:
        reference.update(**_rows(random, 40 * _ROWS, 0))
    late: dict[int, list[tuple[Any, Any]]] = defaultdict(list)
    with Monitor(
        state=folder / "fraud-model",
        label_wait="1d",
        reference=folder / "reference",
        alerts=_ALERTS,
        listen=listen,
        display="auto",
        **common,
    ) as monitor:
        for step in range(hours * _STEPS):
            due, now = monotonic() + 1 / (speed * _STEPS), start + step * HOUR // _STEPS
            rows = _rows(random, _ROWS, float(np.interp(step / _STEPS % _COURSE[0][-1], *_COURSE)))
            ids, labels = np.arange(_ROWS) + step * _ROWS, rows.pop("labels")
            monitor.update(ids=ids, time=now + random.integers(HOUR // _STEPS, size=_ROWS), **rows)
            delays = random.integers(2 * _STEPS, 5 * _STEPS, size=_ROWS)
            for delay in np.unique(delays).tolist():
                late[step + delay].append((ids[delays == delay], labels[delays == delay]))
            if arrived := late.pop(step, None):
                ids, labels = map(np.concatenate, zip(*arrived, strict=True))
                monitor.update_labels(ids, labels, time=np.full(len(ids), now))
            if stop.wait(max(due - monotonic(), 0)):
                break


def _rows(random: np.random.Generator, count: int, change: float) -> dict[str, Any]:
    """The scores stay true probabilities, while the signal that they rest on fades."""
    country, fraud = random.integers(len(_COUNTRIES), size=count), random.random(count) < _PREVALENCE
    gap = 2.1 - change * _HIT[country]
    odds = np.exp(gap * random.normal(gap * fraud) - gap**2 / 2) * _PREVALENCE / (1 - _PREVALENCE)
    return {
        "labels": fraud,
        "scores": odds / (1 + odds),
        "by": {"country": _COUNTRIES[country]},
        "columns": {"amount": random.lognormal(3.5 + 0.7 * change, 1, count).round(2)},
    }
