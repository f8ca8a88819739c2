"""The page, in headless Chromium."""

import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import awkward
import numpy as np
import pytest
import subjects
from browser import chromium, tab  # noqa: F401
from sklearn.metrics import precision_recall_curve

from scorefold.render import words
from scorefold.render.advice import ADVICE
from scorefold.render.content import content
from scorefold.render.page import document


@pytest.fixture
def show(tab, tmp_path):  # noqa: F811
    """Opens a page from a file, and checks at the end that it has asked for nothing else."""
    file = tmp_path / "report.html"

    def show(subject):
        file.write_text(subject if isinstance(subject, str) else subject.to_html(), "ascii")
        tab.goto(file.as_uri())
        tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return tab

    yield show
    assert set(tab.requests) == {file.as_uri()}


def slider_shows(page):
    cells = [int(text.replace(",", "")) for text in page.locator(".slider .heat td").all_text_contents()]
    return float(page.locator("output").text_content()), cells


def recount(labels, scores, threshold):
    return [
        int(((labels == label) & ((scores >= threshold) == side)).sum())
        for label in (1, 0)
        for side in (1, 0)
    ]


def test_the_slider_gives_the_right_counts_by_key_mouse_and_button(show):
    labels, scores = awkward.shape("clicks", 100_000)
    page = show(subjects.report(labels, scores, settings={"thresholds": [0.1, 0.7], "max_bins": 5000}))
    slider, mark, seen = page.get_by_role("slider"), page.locator(".pr .marks circle"), []
    moves = [
        lambda key=key: slider.press(key) for key in ("Home", "PageUp", "ArrowRight", "End", "ArrowLeft")
    ]
    moves += [slider.click, *(page.get_by_role("button", name=name).click for name in ("0.1", "0.7"))]
    for move in moves:
        move()
        threshold, cells = slider_shows(page)
        assert cells == recount(labels, scores, threshold)
        seen.append(threshold)
    assert len(set(seen)) == len(moves) and seen[-2:] == [0.1, 0.7]
    before = float(mark.get_attribute("cx"))
    page.get_by_role("button", name="Best F1").click()
    precision, recall, _ = precision_recall_curve(labels, scores)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
    shown = page.locator(".slider tr", has_text="F1").locator("td").first.text_content()
    assert float(shown) == pytest.approx(best, abs=1e-3) and float(mark.get_attribute("cx")) > before


def test_choosing_a_class_gives_its_slider(show):
    labels, scores = subjects.class_rows(5)
    page = show(subjects.made("multiclass"))
    page.get_by_role("combobox").select_option(subjects.HOSTILE[1])
    assert slider_shows(page) == (0.5, recount(labels == 1, scores[:, 1], 0.5))


def test_hovering_shows_the_values_of_the_nearest_point(show):
    page = show(subjects.report([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]))
    page.locator(".roc .marks circle").hover(force=True)
    assert (
        page.get_by_role("tooltip").text_content()
        == "Threshold 0.5\nFalse positive rate 0.5000\nRecall 0.5000"
    )


def test_names_stay_text(show):
    report = subjects.hostile()
    page = show(report.to_html(report.check("roc_auc >= 0.99")))
    assert sorted(page.locator(".ranking tbody .name").all_text_contents()) == sorted(subjects.HOSTILE)
    assert page.locator(".bad", has_text=subjects.HOSTILE[0]).count() == 1
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_the_policy_forbids_requests(show):
    page = show(subjects.made("one score"))
    assert page.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"
    assert "Content Security Policy" in page.errors[0]
    page.errors.clear()


@pytest.mark.parametrize("name", subjects.NAMES)
def test_every_sort_of_report_fits_a_phone_and_shows_its_notes(show, tab, name):  # noqa: F811
    tab.set_viewport_size({"width": 360, "height": 700})
    page, subject = show(subjects.made(name)), subjects.made(name)
    assert set(subject.notes) <= set(page.locator(".notes li").all_text_contents())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not re.search(r"NaN|\bnan\b|Infinity|\[object|>(undefined|null)<", page.inner_html("main"))
    assert page.locator(".frame").count() == page.locator(".frame:has(path)").count()


def test_a_comparison_shows_its_tests_and_each_model_at_its_best(show):
    comparison = subjects.made("paired")
    page = show(comparison)
    rows = page.locator(".table", has_text="own best threshold").locator("tbody tr").all()
    for row, (name, report) in zip(rows, comparison.reports.items(), strict=True):
        threshold = report.choose.best_f().threshold
        assert row.locator("> *").all_text_contents()[:2] == [name, str(threshold)]
    assert page.get_by_text("DeLong, paired").count() == 1 and page.get_by_role("slider").count() == 2


def test_ten_thousand_slices_are_paged_and_searchable_in_a_small_document(show):
    report = subjects.sliced(10_000)
    page = show(report)
    names, worst = (
        page.locator(".ranking tbody .name"),
        [str(key) for key, _ in report.worst("shop", count=30)],
    )
    assert names.all_text_contents() == worst[:15] and page.locator("*").count() < 2000
    page.get_by_role("button", name="Next").click()
    assert names.all_text_contents() == worst[15:]
    page.get_by_role("searchbox").fill("9876")
    assert names.all_text_contents() == ["9876"]


def test_the_page_of_fifty_slices_is_under_two_megabytes():
    assert len(subjects.sliced(50, 200_000).to_html()) < 2e6


def test_two_reports_in_a_notebook_keep_to_themselves(show):
    twice = subjects.made("one score")._repr_html_() * 2
    page = show(f'<link rel="icon" href="data:,"><h1>Notebook</h1>{twice}')
    first, second = (page.frame_locator("iframe").nth(i) for i in range(2))
    first.get_by_role("button", name="Best F1").press("Enter")
    assert (slider_shows(first)[1], slider_shows(second)[1]) == ([4, 0, 4, 0], [0, 4, 0, 4])
    assert page.evaluate("[getComputedStyle(document.body).margin, 'scorefold' in window]") == ["8px", False]


def test_new_content_is_drawn_with_the_threshold_search_and_focus_kept(show):
    redraw = "globalThis.redraw = (content) => scorefold.draw(document.querySelector('main'), content);"
    page = show(document(content(subjects.sliced(30, 600)), redraw))
    page.get_by_role("slider").press("Home")
    page.get_by_role("searchbox").press("2")
    page.evaluate("redraw", content(subjects.sliced(30, 900)))
    page.keyboard.press("7")
    assert page.locator(".ranking tbody .name").all_text_contents() == ["27"]
    threshold, cells = slider_shows(page)
    assert threshold < 0.1 and cells == recount(*awkward.shape("balanced", 900), threshold)


def test_a_script_of_the_callers_may_fetch_new_content_from_the_pages_origin(tab, tmp_path):  # noqa: F811
    script = (
        "fetch('new.json').then(r => r.json()).then(c => scorefold.draw(document.querySelector('main'), c))"
    )
    (tmp_path / "index.html").write_text(document(content(subjects.made("empty")), script))
    (tmp_path / "new.json").write_text(json.dumps(content(subjects.made("one score")), allow_nan=False))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            tab.goto(f"http://127.0.0.1:{server.server_port}/")
            assert tab.locator("output").text_content() == "0.5"
        finally:
            server.shutdown()


def test_the_page_and_the_manual_give_the_same_advice(show):
    manual = (Path(__file__).parents[2] / "docs" / "choosing.md").read_text()
    listed = re.findall(r"^\| (.+?) \| `(\w+)` \| (.+) \|$", manual, re.MULTILINE)
    assert listed == [(words.TITLES[name], name, advice) for name, advice in ADVICE.items()]
    shown = show(subjects.made("coarse")).locator("td.prose").all_text_contents()
    assert shown == [advice for *_, advice in listed]
