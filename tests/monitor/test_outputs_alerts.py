import base64
import logging
import re
import threading

import numpy as np
import pytest
from monitor.served import BAD, GOOD, SECRET, at, model, numbers, receiver, saved
from monitor.simulated import until

import scorefold as sf
from scorefold.monitor.outputs import webhook

AUC = "roc_auc >= 0.85"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(webhook, "LONGEST_PAUSE", 0.05)


@pytest.fixture
def told(caplog):
    """Lists the first word of each alert in the log."""
    return lambda: [text.split()[0] for text in caplog.messages if text.startswith(("FIRING", "RESOLVED"))]


def hours(monitor, first, *gaps, rows=2000):
    """Fill windows. Each ends the one before it."""
    for hour, gap in enumerate(gaps, first):
        monitor.update(*model(rows, gap, hour), time=at(hour, rows))


def state(monitor):
    return numbers(monitor)["alerts"][0]["state"]


def test_an_episode_is_told_once_and_resolved_once_across_restarts(tmp_path, told):
    with receiver() as hook:
        options = {"state": tmp_path, "alerts": AUC, "webhook": hook.url}
        for first, gaps, expected in [
            (0, [GOOD, BAD], []),  # The bad window has not ended.
            (2, [BAD, BAD], ["FIRING"]),
            (4, [], ["FIRING"]),
            (4, [BAD, GOOD, GOOD], ["FIRING", "RESOLVED"]),
            (7, [BAD, GOOD, GOOD], ["FIRING", "RESOLVED"] * 2),
        ]:
            with sf.Monitor(**options) as monitor:
                hours(monitor, first, *gaps)
            assert told() == [message["status"].upper() for message in hook.taken] == expected
    fired, resolved, again, _ = hook.taken
    assert fired["episode"] == resolved["episode"] != again["episode"]
    assert (fired["alert"], fired["start"], fired["estimate"]) == (AUC, "2024-03-01T01:00:00+00:00", False)
    assert fired["ci_low"] < fired["value"] < fired["ci_high"] < 0.85 < resolved["value"]


@pytest.mark.parametrize(
    "options, rows, gap, expected",
    [
        ({}, 2000, 1.2, "firing"),
        ({}, 110, 1.2, "unsure"),  # The confidence interval reaches the limit.
        ({"max_bins": 2}, 20_000, 1.2, "unsure"),  # The bounds do.
        ({}, 99, 0.1, "too little data"),
        ({"min_rows": 50}, 99, 0.1, "firing"),
        ({"min_positives": 1000}, 2000, BAD, "too little data"),
        ({}, 2000, GOOD, "holds"),
    ],
)
def test_only_a_sure_breach_fires(tmp_path, options, rows, gap, expected):
    with sf.Monitor(state=tmp_path, alerts=AUC, listen=0, **options) as monitor:
        hours(monitor, 0, gap, gap, rows=rows)
        assert until(lambda: state(monitor) != "waiting") and state(monitor) == expected


def test_a_value_that_wavers_at_the_limit_does_not_flap(tmp_path, told):
    for hour, (gap, rows) in enumerate([(BAD, 2000), (1.1, 150), (BAD, 2000), (BAD, 10)]):
        with sf.Monitor(state=tmp_path, alerts=AUC) as monitor:
            hours(monitor, hour, gap, rows=rows)
    assert told() == ["FIRING"]


def test_a_window_is_judged_only_when_its_last_label_has_come(tmp_path, told):
    (labels, scores), ids = model(2000, BAD), np.arange(2000)
    options = {"state": tmp_path, "alerts": AUC, "label_wait": "1d"}
    with sf.Monitor(**options) as monitor:
        monitor.update(scores=scores, ids=ids, time=at(0, 2000))
        monitor.update(scores=scores, ids=ids + 2000, time=at(1, 2000))
        monitor.update_labels(ids[1:], labels[1:])
    assert told() == []
    with sf.Monitor(**options) as monitor:
        monitor.update_labels(ids[:1], labels[:1])
    assert told() == ["FIRING"]


def test_with_a_default_label_even_the_last_window_of_a_day_is_judged_when_the_wait_ends(tmp_path, caplog):
    (labels, scores), ids = model(2000, BAD), np.arange(2000)
    options = {"alerts": AUC, "label_wait": "2d", "roll_up_after": "2d", "default_label": 0}
    with sf.Monitor(state=tmp_path, **options) as monitor:
        monitor.update(scores=scores, ids=ids, time=at(23, 2000))
        monitor.update_labels(ids[labels == 1], labels[labels == 1], time=at(24, labels.sum()))
        monitor.update(scores=scores, ids=ids + 2000, time=at(71, 2000))
    assert "FIRING" not in caplog.text
    with sf.Monitor(state=tmp_path, **options) as monitor:
        monitor.update(scores=scores, ids=ids + 4000, time=at(72, 2000))
    assert re.search("FIRING .* window of 2024-03-01 23:00", caplog.text)


def test_each_slice_has_its_own_episode_and_its_name_stays_text(tmp_path):
    bad = "<!channel>\x1b[2J"
    alerts = ["recall@0.5 >= 0.5 per c over 1h", "recall@0.5 >= 0.1 overall over 1d"]
    with receiver() as hook:
        with sf.Monitor(state=tmp_path, by="c", alerts=alerts, webhook=hook.url) as monitor:
            monitor.update(*model(2000, GOOD), by={"c": ["fine"] * 2000})
            monitor.update(*model(2000, BAD), by={"c": [bad] * 2000})
        sf.Monitor(state=tmp_path, by="c", webhook=hook.url).close()
    assert [(own["status"], own["slice"]) for own in hook.taken] == [
        ("firing", {"c": bad}),
        ("resolved", {"c": bad}),
    ]
    assert not {"<", "\x1b"} & set(hook.taken[0]["text"]) and "removed" in hook.taken[1]["text"]


def test_drift_and_estimates_fire_without_any_label(tmp_path):
    random = np.random.default_rng(0)
    with sf.Monitor(state=tmp_path / "r", watch=["x", "y"]) as monitor:
        monitor.update(*model(20_000), columns=dict(zip("xy", random.normal(size=(2, 20_000)), strict=True)))
    firing = ["psi < 0.25", "drift_ks <= 0.1 over 1h", "estimated_roc_auc >= 0.85", "psi(x) < 0.25"]
    quiet = ["psi(y) < 0.02", "estimated prevalence >= 0.25", AUC]
    options = {"reference": tmp_path / "r", "alerts": firing + quiet, "watch": ["x", "y"], "label_wait": "1d"}
    with receiver() as hook, sf.Monitor(state=tmp_path / "m", webhook=hook.url, **options) as monitor:
        for hour in range(2):
            columns = {"x": random.normal(1, size=3000), "y": random.normal(size=3000)}
            ids = np.arange(3000) + 3000 * hour
            monitor.update(scores=model(3000, 1)[1], ids=ids, time=at(hour, 3000), columns=columns)
    assert {own["alert"]: own["estimate"] for own in hook.taken} == {
        own: "estimated" in own for own in firing
    }


def test_silence_fires_though_labels_still_come_and_only_a_prediction_ends_it(tmp_path, told):
    options = {"state": tmp_path, "alerts": ["silence < 1s", "label_silence < 1h"], "label_wait": "1d"}
    with sf.Monitor(**options) as monitor:
        until(lambda: monitor.update_labels([1], [0]) or told())
    sf.Monitor(**options).close()
    assert told() == ["FIRING"]
    with sf.Monitor(**options) as monitor:
        monitor.update(scores=[0.5], ids=[1])
    assert told()[:2] == ["FIRING", "RESOLVED"]


def test_the_webhook_is_tried_again_in_order_and_its_address_is_kept_secret(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "urllib3")
    with receiver(lambda tries: {1: 500, 2: None, 3: 429}.get(tries, 200)) as hook:
        with sf.Monitor(state=tmp_path, alerts=AUC, webhook=hook.url) as monitor:
            hours(monitor, 0, BAD, GOOD)
            until(lambda: hook.tries)
            hours(monitor, 2, GOOD)
            until(lambda: len(hook.taken) == 2)
        sf.Monitor(state=tmp_path, alerts=AUC, webhook=hook.url).close()
    assert [message["status"] for *_, message in hook.tries] == ["firing"] * 4 + ["resolved"]
    assert hook.tries[0][:2] == (
        f"/hook/{SECRET}",
        "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode(),
    )
    assert "status 500" in caplog.text and SECRET not in caplog.text
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_a_message_waits_in_the_folder_for_the_next_start(tmp_path):
    with receiver(lambda _: 503) as down, sf.Monitor(state=tmp_path, alerts=AUC, webhook=down.url) as monitor:
        hours(monitor, 0, BAD, BAD)
    with receiver() as hook:
        for _ in range(2):
            sf.Monitor(state=tmp_path, alerts=AUC, webhook=hook.url).close()
    assert hook.taken == [down.tries[0][2]]


@pytest.mark.parametrize("status", [307, 404])
def test_a_refused_message_is_dropped_and_no_redirect_is_followed(tmp_path, caplog, status):
    with (
        receiver(lambda _: status) as hook,
        sf.Monitor(state=tmp_path, alerts=AUC, webhook=hook.url) as monitor,
    ):
        hours(monitor, 0, BAD, BAD)
    assert len(hook.tries) == 1 and "dropped" in caplog.text


def test_a_webhook_that_hangs_holds_up_neither_counting_nor_alerts(tmp_path, told, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT", 600)
    release = threading.Event()
    with (
        receiver(lambda _: release.wait(100) and 200) as hook,
        sf.Monitor(state=tmp_path, alerts=AUC, webhook=hook.url) as monitor,
    ):
        hours(monitor, 0, BAD, GOOD)
        until(lambda: hook.tries)
        hours(monitor, 2, GOOD)
        until(lambda: told() == ["FIRING", "RESOLVED"])
        assert hook.taken == []
        release.set()
    assert len(hook.taken) == 2


@pytest.mark.parametrize(
    "alert, options, expected",
    [
        ("roc_auc", {}, "is no requirement"),
        ("roc_auk >= 0.8", {}, "Did you mean .roc_auc"),
        ("log_loss <= 0.3", {}, "no confidence interval"),
        ("mcc >= 0.3", {}, "no confidence interval"),
        ("micro.f1 >= 0.3", {"classes": 3}, "no confidence interval"),
        ("top_2_accuracy >= 0.3", {}, "no metric of binary"),
        (AUC, {"weight": "w"}, "weighted rows"),
        (AUC, {"negative_rate": 0.1}, "weighted rows"),
        (AUC, {"prediction": "p"}, "needs scores"),
        ("roc_auc >= 85", {}, "from 0 to 1"),
        ("recall >= 0", {}, "from 0 to 1"),
        ("fpr <= 1", {}, "from 0 to 1"),
        (AUC + " per city", {"by": "country"}, 'not split by "city"'),
        (AUC + " per window", {}, "judged anyway"),
        (AUC + " over 2h", {}, 'Choose from "1h", "1d"'),
        (AUC + " over 1h", {"every": "1d"}, 'no view "1h"'),
        (AUC + " over 1h", {"label_wait": "1h"}, "always provisional"),
        (AUC, {"default_label": 0, "retention": "30d"}, "Lengthen retention"),
        ("psi < 0.2", {}, "Give reference="),
        ("estimated_roc_auc > 0.8", {}, "Give reference="),
        ("estimated_roc_auc > 0.8", {"reference": 50}, "30 final rows"),
        ("estimated_brier < 0.1", {"reference": 500}, "not estimated"),
        ("psi > 0.2", {"reference": 500}, "all is well"),
        ("drift_ks < 2", {"reference": 500}, "from 0 to 1"),
        ("psi < 0.2 per c", {"reference": 500, "by": "c"}, "reference is not split"),
        ("psi(x) < 0.2", {}, "not watched"),
        ("psi(x) < 0.2 per c", {"watch": "x", "by": "c"}, "not kept by slice"),
        ("silence < 10", {}, "needs just a length"),
        ("silence > 10m", {}, "all is well"),
        ("label_silence < 1d", {}, "Give labels="),
        (AUC, {"webhook": f"hooks/{SECRET}"}, "is no address"),
        (AUC, {"min_rows": "5"}, "whole number"),
        (AUC, {"webhok": SECRET}, "Did you mean .webhook"),
    ],
)
def test_what_could_never_fire_is_refused_before_a_folder_is_made(tmp_path, alert, options, expected):
    if "reference" in options:
        options = options | {"reference": saved(tmp_path / "r.state", *model(options["reference"]))}
    with pytest.raises(sf.SettingsError, match=expected) as caught:
        sf.Monitor(state=tmp_path / "m", alerts=[alert], **options)
    assert not (tmp_path / "m").exists() and SECRET not in str(caught.value)


def test_several_classes_are_judged_together_and_apart(tmp_path):
    labels = np.arange(900) % 3
    scores = np.eye(3)[np.minimum(labels, 1)] * 0.7 + 0.1
    alerts = ["accuracy >= 0.9 over 1h", "recall >= 0.9 per class over 1h", "macro.f1 >= 0.2 over 1h"]
    with (
        receiver() as hook,
        sf.Monitor(state=tmp_path, classes=3, alerts=alerts, webhook=hook.url) as monitor,
    ):
        monitor.update(labels, scores)
    assert [(own["alert"], own["slice"]) for own in hook.taken] == [
        (alerts[0], {}),
        (alerts[1], {"class": 2}),
    ]


def test_an_alert_that_is_written_the_wrong_way_round_gets_a_warning(tmp_path, caplog):
    sf.Monitor(state=tmp_path, alerts=["roc_auc < 0.8", "fpr < 0.1", AUC]).close()
    assert len(caplog.messages) == 1 and "does well" in caplog.text
