"""The monitor's numbers in Prometheus' text format. Users' text appears only as the values of labels."""

import math
from collections.abc import Iterable
from dataclasses import asdict

from prometheus_client import generate_latest
from prometheus_client.metrics_core import Metric

from .digest import Digest, views_of
from .figure import Figure
from .scene import Scene

_REASONS = ("line", "file", "time", "scores", "labels", "ids")
_ENDS = {
    "value": "",
    "lower": "Lower binning bound of: ",
    "upper": "Upper binning bound of: ",
    "ci_low": "Low end of the 95% confidence interval of: ",
    "ci_high": "High end of the 95% confidence interval of: ",
}
_FIGURES = {
    "metric": "A metric of the rows that have labels.",
    "estimate": "A metric as estimated from the scores and the reference, without labels.",
    "score_drift": "The distance of the scores from the reference.",
    "column_drift": "The distance of a watched column from its reference.",
}
HELP = {
    "healthy": "1 while /healthz passes.",
    "events_total": "Predictions and labels read.",
    "predictions_total": "Predictions that entered a window.",
    "unscored_total": "Predictions that lack a score.",
    "rejected_total": "Malformed events, by reason.",
    "filtered_total": "Predictions left out by the filter.",
    "ignored_total": "Predictions left out by the mask or an ignored label.",
    "repeats_total": "Predictions whose id had come before.",
    "joined_total": "Predictions that have met a label.",
    "repeated_labels_total": "Labels that changed nothing.",
    "corrections_total": "Labels that replaced another.",
    "expired_total": "Predictions whose wait ended without a label.",
    "orphans_total": "Labels whose wait ended without a prediction.",
    "other_total": "Predictions in the slice that takes those past the limit.",
    "future_total": "Predictions dated more than a day ahead.",
    "aged_out_total": "Predictions whose windows have passed the retention.",
    "offsets_lost_total": "Kafka offsets deleted before they were read.",
    "gaps_total": "Times that a source was replaced before its end was read.",
    "pending": "Predictions that wait for a label.",
    "unmatched": "Labels that wait for their prediction.",
    "lag": "What a source holds that has not been read.",
    "caught_up": "1 if the last read reached the end of a source.",
    "silence_seconds": "Time since an event last came, or since the monitor started.",
    "watermark_timestamp_seconds": "The latest time of a prediction that is believed.",
    "last_commit_timestamp_seconds": "When counts were last made safe.",
    "label_delay_seconds": "Time from a prediction to its first label, at a share of all labels.",
    "alert_firing": "Slices for which an alert fires, with all rows together as one.",
    "webhook_posts_total": "Tries to deliver a message, by outcome.",
    "webhook_unsent": "Messages that wait for the webhook.",
    "views_timestamp_seconds": "The commit that the views are of.",
    "slices_omitted": "Slices past the limit of those exported.",
    "view_start_timestamp_seconds": "The start of a view's first window.",
    "view_end_timestamp_seconds": "The end of a view's last window.",
    "view_predictions": "Predictions in a view.",
    "view_pending": "Predictions in a view that wait for a label.",
    "view_label_coverage": "The share of a view's predictions that have a label.",
    "view_provisional": "1 while a view waits for labels.",
    "view_withheld": "1 if labels in a view are left out because they would mislead.",
    "rows": "Rows in a view or slice, by whether a label of theirs is counted.",
    "column_rows": "Rows in which a watched column is a finite number.",
    "column_value": "The value of a watched column at a share of its rows.",
}
for _name, _text in _FIGURES.items():
    for _end in _ENDS if _name == "metric" else ("value", "ci_low", "ci_high"):
        HELP[f"{_name}_{_end}".removesuffix("_value")] = _ENDS[_end] + _text


class _Samples:
    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def add(self, name: str, value: float | None, **labels: str) -> None:
        """What is undefined is absent, so that no rule takes it for a number."""
        if value is None or math.isnan(value):
            return
        full = f"scorefold_{name}"
        if name not in self._families:
            kind = "counter" if name.endswith("_total") else "gauge"
            self._families[name] = Metric(full.removesuffix("_total"), HELP[name], kind)
        self._families[name].add_sample(full, labels, value)

    def figures(self, name: str, label: str, figures: dict[str, Figure], **labels: str) -> None:
        for key, figure in figures.items():
            for end, value in zip(Figure._fields, figure, strict=True):
                self.add(f"{name}_{end}".removesuffix("_value"), value, **labels, **{label: key})

    def collect(self) -> Iterable[Metric]:
        return self._families.values()


def counters(scene: Scene) -> bytes:
    """Return what costs nothing to read, and so is always of the last commit."""
    samples, status = _Samples(), scene.monitor.last_status
    samples.add("healthy", scene.trouble is None)
    for name, count in asdict(status.counters).items():
        if name == "rejected":  # From 0, so that a rule on its increase sees the first one.
            for reason, own in (dict.fromkeys(_REASONS, 0) | count).items():
                samples.add("rejected_total", own, reason=reason)
        elif known := HELP.keys() & {name, f"{name}_total"}:
            samples.add(known.pop(), count)
    for lag in status.lags:
        samples.add("lag", lag.behind, source=lag.role, unit=lag.unit)
        samples.add("caught_up", lag.caught_up, source=lag.role)
    samples.add("silence_seconds", scene.silence.seconds("silence"), source="predictions")
    if status.plan.label_wait:
        samples.add("silence_seconds", scene.silence.seconds("label_silence"), source="labels")
    samples.add("watermark_timestamp_seconds", status.watermark.timestamp() if status.watermark else None)
    samples.add("last_commit_timestamp_seconds", status.last_commit)
    for share, seconds in status.label_delays().items():
        samples.add("label_delay_seconds", seconds, share=str(share))
    for standing in scene.alerts.standings:
        samples.add("alert_firing", len(standing.firing), alert=standing.alert)
    if scene.webhook:
        samples.add("webhook_unsent", len(scene.webhook.unsent))
        for outcome, count in scene.webhook.outcomes.items():
            samples.add("webhook_posts_total", count, outcome=outcome)
    return generate_latest(samples)


def views(scene: Scene) -> bytes:
    samples, status = _Samples(), scene.committed
    samples.add("views_timestamp_seconds", status.last_commit)
    for column, count in scene.digests.omitted(status).items():
        samples.add("slices_omitted", count, column=column)
    for name, view in views_of(status).items():
        _add_view(samples, scene.digests.of(view, sliced=True), name)
    return generate_latest(samples)


def _add_view(samples: _Samples, digest: Digest, view: str) -> None:
    facts = {
        "start_timestamp_seconds": digest.start.timestamp(),
        "end_timestamp_seconds": digest.end.timestamp(),
        "predictions": digest.predictions,
        "pending": digest.pending,
        "label_coverage": digest.coverage,
        "provisional": digest.provisional,
        "withheld": bool(digest.withheld),
    }
    for name, value in facts.items():
        samples.add(f"view_{name}", value, view=view)
    for part in (digest.whole, *digest.slices):
        place = {"view": view} | ({"column": part.by, "slice": part.slice} if part.by else {})
        samples.add("rows", part.labeled, labeled="true", **place)
        samples.add("rows", part.unlabeled, labeled="false", **place)
        samples.figures(
            "metric", "metric", part.metrics, provisional=str(digest.provisional).lower(), **place
        )
        samples.figures("score_drift", "measure", part.drift, **place)
    samples.figures("estimate", "metric", digest.estimates, view=view)
    for name, column in digest.columns.items():
        samples.add("column_rows", column.rows, view=view, column=name)
        for share, value in column.quantiles.items():
            samples.add("column_value", value, view=view, column=name, share=str(share))
        samples.figures("column_drift", "measure", column.drift, view=view, column=name)
