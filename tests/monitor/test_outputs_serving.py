import json
import os
import pty
import re
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest
import urllib3
from browser import chromium, tab  # noqa: F401
from monitor.served import (
    BAD,
    GOOD,
    SECRET,
    at,
    get,
    model,
    numbers,
    program,
    receiver,
    samples,
    saved,
    value,
)
from monitor.simulated import append, lines, until
from sklearn import metrics

import scorefold as sf
from scorefold.monitor.outputs import dashboard, display, exposition

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
AWKWARD = [
    'a"} 1\nscorefold_evil{x="',
    "<img src=x onerror=alert(1)>",
    "[red]\\\x1b[2J",
    "(null)",
    None,
    "",
    "日本",
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def answers(url, path):
    with suppress(urllib3.exceptions.HTTPError):
        return get(url, path).status == 200


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def promtool(*arguments, stdin=b""):
    done = subprocess.run([program("promtool"), *arguments], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_metrics_are_scikit_learns_within_their_bounds(tmp_path):
    labels, scores = model(20_000)
    countries = np.array(["de", "fr"])[np.arange(20_000) % 2]
    with sf.Monitor(state=tmp_path, by="country", listen=0) as monitor:
        assert value(samples(monitor), "predictions_total") == 0
        monitor.update(labels, scores, by={"country": countries})
        monitor.update(["maybe"], [0.5], by={"country": ["de"]})
        until(lambda: value(samples(monitor), "rejected_total", reason="labels") == 1)
        until(lambda: value(samples(monitor), "view_predictions", view="1h") == 20_000)
        found = samples(monitor)
    auc = {"view": "1h", "provisional": "false", "metric": "roc_auc"}
    low, lower, upper, high = (
        value(found, f"metric_{end}", **auc) for end in ("ci_low", "lower", "upper", "ci_high")
    )
    assert low < lower < metrics.roc_auc_score(labels, scores) < upper < high
    recall = value(found, "metric", **auc | {"metric": "recall@0.5", "column": "country", "slice": "fr"})
    assert recall == metrics.recall_score(labels[1::2], scores[1::2] >= 0.5)


def test_every_output_marks_what_is_provisional_and_withholds_a_precision_of_one(tmp_path):
    (labels, scores), ids = model(2000), np.arange(2000)
    with sf.Monitor(state=tmp_path, label_wait="1d", listen=0) as monitor:
        scene = monitor._outputs.scene

        def outputs(coverage):
            until(lambda: value(samples(monitor), "view_label_coverage", view="current") == coverage)
            console = display.Console(width=150)
            with console.capture() as screen:
                console.print(display.screen(scene, 150, 40))
            texts = screen.get(), display.line(scene), json.dumps(dashboard.content(scene))
            return [own for own in samples(monitor) if own.name.startswith("scorefold_metric")], texts

        monitor.update(scores=scores, ids=ids)
        monitor.update_labels(ids[labels == 1], labels[labels == 1])
        found, texts = outputs(labels.mean())
        assert found == [] and all("withheld" in text and "1.0000" not in text for text in texts)
        assert numbers(monitor)["views"]["1h"]["whole"]["metrics"] == {}
        monitor.update_labels(ids[1:], labels[1:])
        found, texts = outputs(1999 / 2000)
        assert {own.labels["provisional"] for own in found} == {"true"}
        assert all("provisional" in text and "99%" in text for text in texts)


def test_slices_are_capped_and_their_names_stay_text(tmp_path):
    names = [*AWKWARD, *map(str, range(200))]
    with sf.Monitor(state=tmp_path, by="c", max_slices=100, exported_slices=10, listen=0) as monitor:
        monitor.update(*model(20 * len(names)), by={"c": names * 20})
        until(lambda: value(samples(monitor), "view_predictions", view="1h"))
        found, text = samples(monitor), get(monitor, "/metrics").data
    assert value(found, "slices_omitted", column="c") == 90
    assert {own.labels.get("slice") for own in found} == {*names[:10], "(null)'", "(other)"}
    assert len({(own.name, *sorted(own.labels.items())) for own in found}) == len(found)
    promtool("check", "metrics", stdin=text)


LABELS, SCORES = model(600)
SEVERAL = np.random.default_rng(0).dirichlet([1, 1, 1], 600)


@pytest.mark.parametrize(
    "settings, rows",
    [
        ({"weight": "w"}, {"labels": LABELS, "scores": SCORES, "weights": SCORES + 1}),
        ({"prediction": "p"}, {"labels": LABELS, "predictions": SCORES > 0.5}),
        ({"every": "1w"}, {"labels": LABELS, "scores": np.where(SCORES > 0.9, np.inf, 900 * SCORES)}),
        ({"every": "1s"}, {"labels": LABELS * 0, "scores": SCORES * 0}),
        ({"classes": 3, "top_k": 2}, {"labels": SEVERAL.argmin(axis=1), "scores": SEVERAL}),
        ({"classes": 3, "multilabel": True}, {"labels": SEVERAL > 0.4, "scores": SEVERAL}),
    ],
)
def test_every_kind_of_model_has_every_output(tmp_path, settings, rows):
    options, by = {"by": ["a", "b"], **settings}, {"a": LABELS, "b": ["x"] * 600}
    with sf.Monitor(state=tmp_path / "r", **options) as monitor:
        monitor.update(**rows, by=by)
    options |= {"reference": tmp_path / "r" if "scores" in rows else None, "watch": "x"}
    with sf.Monitor(state=tmp_path / "m", listen=0, **options) as monitor:
        for hour in (0, 200, 400):
            monitor.update(**rows, by=by, time=at(hour, 600), columns={"x": [None] * 600})
        assert numbers(monitor)["views"]["final"]["whole"]["metrics"]
        assert "Last final, in detail" in get(monitor, "/dashboard.json").data.decode()
        assert value(samples(monitor), "rows", view="final", labeled="true") == 600
        assert "(final)" in display.line(monitor._outputs.scene)
        display.Console().print(display.screen(monitor._outputs.scene, 140, 30))


def test_views_are_worked_out_once_for_each_commit(tmp_path, monkeypatch):
    calls, views = [], exposition.views
    monkeypatch.setattr(exposition, "views", lambda scene: calls.append(1) or views(scene))
    with sf.Monitor(state=tmp_path, listen=0) as monitor:
        for _ in range(5):
            get(monitor, "/metrics")
    assert calls == [1]


def test_the_server_is_private_and_read_only_and_frees_its_port(tmp_path):
    port = free_port()
    for _ in range(2):
        with sf.Monitor(state=tmp_path / "a", listen=port) as monitor:
            assert monitor.url == f"http://127.0.0.1:{port}"
            for host in ("localhost", "127.0.0.1:8000", "[::1]:80"):
                assert get(monitor, "/metrics", Host=host).status == 200
            for host in ("example.com", f"localhost.example.com:{port}", "127.0.0.1.example.com"):
                assert {get(monitor, path, Host=host).status for path in ("/", "/status.json")} == {403}
            assert [get(monitor, "/", method).status for method in ("HEAD", "POST")] == [200, 405]
            assert get(monitor, "/monitor.sqlite").status == 404
            with pytest.raises(sf.SettingsError, match=f"port {port} .* in use. Stop what uses it"):
                sf.Monitor(state=tmp_path / "b", listen=port)
    with pytest.raises(sf.SettingsError, match="Give a port"):
        sf.Monitor(state=tmp_path / "b", listen=70_000)


def test_health_fails_while_a_commit_is_stuck_and_for_good_once_one_fails(tmp_path, monkeypatch):
    release = threading.Event()
    with sf.Monitor(state=tmp_path, listen=0, stall_seconds=2) as monitor:
        commit = monitor._store.commit
        assert get(monitor, "/healthz").data == b"ok\n"
        monkeypatch.setattr(monitor._store, "commit", lambda: release.wait(100) and commit())
        threading.Thread(target=monitor.update, args=model(10)).start()
        until(lambda: b"stuck" in get(monitor, "/healthz").data)
        assert get(monitor, "/healthz").status == 503 and value(samples(monitor), "healthy") == 0
        release.set()
        until(lambda: answers(monitor, "/healthz"))
        monitor._store._writer.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sf.StateError):
            monitor.update(*model(20_000))
            monitor.commit()
        assert (answer := get(monitor, "/healthz")).status == 503 and b"free space" in answer.data


def test_health_fails_while_the_sources_are_not_read_but_not_while_they_are_quiet(tmp_path):
    (log := tmp_path / "a.jsonl").touch()
    with sf.Monitor(log, state=tmp_path / "m", listen=0, stall_seconds=2) as monitor:
        until(lambda: b"has not looked at its sources" in get(monitor, "/healthz").data)
        threading.Thread(target=monitor.run).start()
        until(lambda: answers(monitor, "/healthz"))


def test_prometheus_scrapes_the_example_and_every_example_query_finds_its_series(cli, tmp_path):
    def hour(number, gap):
        (labels, scores), ids = model(2000, gap, number), np.arange(2000) + 2000 * number
        frame = pl.DataFrame({"id": ids, "time": at(number, 2000), "score": scores, "label": labels})
        frame = frame.with_columns(country=pl.lit("de"), amount=pl.col("id") % 2000)
        append(tmp_path / "predictions.jsonl", lines(frame.drop("label")))
        append(tmp_path / "labels.jsonl", lines(frame.select("id", "time", "label")))

    saved(tmp_path / "reference.state", *model(20_000), by={"country": ["de"] * 20_000})
    for number in range(26):
        hour(number, GOOD if number < 24 else BAD)
    ports = free_port(), free_port()
    ours, theirs = (f"http://127.0.0.1:{port}" for port in ports)
    job = {"job_name": "scorefold", "static_configs": [{"targets": [f"127.0.0.1:{ports[0]}"]}]}
    rules = str(EXAMPLES / "prometheus-rules.yml")
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (tmp_path / "p.yml").write_text(
        json.dumps({"global": every, "rule_files": [rules], "scrape_configs": [job]})
    )
    promtool("check", "rules", rules)

    def query(text):
        answer = get(theirs, "/api/v1/query?" + urlencode({"query": text})).json()
        assert answer["status"] == "success", text
        return answer["data"]["result"]

    scraper = [program("prometheus"), "--config.file=p.yml", f"--web.listen-address=127.0.0.1:{ports[1]}"]
    command = cli.command("monitor", "--config", EXAMPLES / "monitor.toml", "--listen", ports[0])
    with (
        receiver() as hook,
        open(tmp_path / "log", "wb") as log,
        running(
            command, cwd=tmp_path, stderr=log, env=os.environ | {"SCOREFOLD_WEBHOOK": hook.url}
        ) as process,
        running(scraper, cwd=tmp_path, stderr=subprocess.DEVNULL),
    ):
        until(lambda: answers(ours, "/healthz") and answers(theirs, "/-/ready"))
        expected = {
            "ModelBelowRequirement",
            "ModelEstimatedBelowRequirement",
            "ModelScoresDrift",
            "ModelAlertFiring",
        }
        until(
            lambda: {own["metric"]["alertname"] for own in query('ALERTS{alertstate="firing"}')} == expected
        )
        promtool("check", "metrics", stdin=get(ours, "/metrics").data)
        hour(26, BAD)
        until(lambda: query("scorefold_predictions_total == 54000"))
        grafana = json.loads((EXAMPLES / "grafana-dashboard.json").read_text())
        texts = [target["expr"] for panel in grafana["panels"] for target in panel["targets"]]
        texts += re.findall(r"scorefold_\w+(?:\{.*?\})?", Path(rules).read_text())
        variables = {"instance": f"127.0.0.1:{ports[0]}", "metric": "roc_auc", "__rate_interval": "1m"}
        for text in texts:
            until(lambda text=text: query(re.sub(r"\$(\w+)", lambda name: variables[name[1]], text)), 10)
    told = (tmp_path / "log").read_text()
    assert process.returncode == 0 and "FIRING roc_auc >= 0.85" in told and hook.taken
    assert SECRET not in told and "\x1b" not in told and "leaked" not in told


def test_the_manual_lists_every_metric():
    manual = (ROOT / "docs" / "serving.md").read_text()
    names = {re.sub("_(lower|upper|ci_low|ci_high)$", "", name) for name in exposition.HELP}
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_dashboard_updates_by_itself_and_says_when_it_cannot(tmp_path, tab):  # noqa: F811
    reference = saved(tmp_path / "r.state", *model(5000))
    options = {"by": "c", "watch": "x", "alerts": "roc_auc >= 0.85 per c", "reference": reference}
    with sf.Monitor(state=tmp_path / "m", listen=0, **options) as monitor:
        tab.goto(monitor.url)
        tab.get_by_text("No prediction has come yet.").wait_for()
        for hour in range(3):
            labels, scores = model(7000, BAD, hour)
            monitor.update(
                labels, scores, time=at(hour, 7000), by={"c": AWKWARD * 1000}, columns={"x": scores}
            )
        tab.get_by_text("21,000 predictions").wait_for()
        tab.locator("tr.bad", has_text="img src=x").wait_for()
        labels, scores = model(7000, BAD, 1)
        tiles = tab.locator(".tiles").inner_text()
        assert f"{metrics.recall_score(labels, scores >= 0.5):.4f}" in tiles and "Estimated ROC-AUC" in tiles
        assert tab.locator("img").count() == 0 and tab.locator(".plot svg circle").count() > 6
        tab.set_viewport_size({"width": 390, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        assert all(url.startswith(monitor.url) for url in tab.requests) and tab.errors == []
    tab.get_by_text("The monitor does not answer. This is from").wait_for()
    tab.goto("about:blank")
    tab.errors.clear()


def test_the_demo_shows_drift_then_the_estimate_then_the_labels_on_a_terminal(cli):
    ours, theirs = pty.openpty()
    command, shown = cli.command("demo", "--live", "--hours", 20, "--speed", 4), b""
    screen = {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "TTY_INTERACTIVE": "1"}
    with running(command, stderr=theirs, env=os.environ | screen) as process:
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", 0) as terminal:
            while part := terminal.read(1 << 16):
                shown += part
        assert process.wait() == 0
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert [*dict.fromkeys(re.findall(r"FIRING (\w+)", text))] == ["psi", "estimated_roc_auc", "roc_auc"]
    last = text[text.rindex("scorefold: fraud-model") :]
    assert "400,000 predictions" in last and len(last.splitlines()) <= 24
    assert all(word in last for word in ("final", "provisional", "Estimate", "amount", "Firing  roc_auc"))
    assert text.count("scorefold: fraud-model") > 2 and "leaked" not in text and "Traceback" not in text
