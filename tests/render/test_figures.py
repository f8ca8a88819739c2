import io
import subprocess
import sys

import numpy as np
import pytest
import subjects
from matplotlib.text import Text
from sklearn.metrics import roc_curve

import scorefold as sf


def titles(figure):
    return [panel.get_title("left") for panel in figure.axes]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["unlabeled", "infinities", "predictions", "coarse", "1,000 classes", "unpaired"]
)
def test_an_overview_draws_without_a_warning(name):
    figure = subjects.made(name).plot()
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert all(panel.has_data() for panel in figure.axes)


def test_an_overview_has_only_what_applies():
    assert titles(subjects.made("predictions").plot()) == ["Confusion matrix", "Accuracy by a, worst first"]


def test_the_roc_figure_draws_the_curve_chance_and_the_ideal():
    labels, scores = [0, 1, 0, 1, 1], [0.1, 0.3, 0.4, 0.4, 0.9]
    (panel,) = subjects.report(labels, scores).plot("roc").axes
    curve, chance, ideal = (np.unique(line.get_xydata(), axis=0).tolist() for line in panel.lines)
    assert curve == np.column_stack(roc_curve(labels, scores, drop_intermediate=False)[:2]).tolist()
    assert (chance, ideal) == ([[0, 0], [1, 1]], [[0, 0], [0, 1], [1, 1]])


@pytest.mark.parametrize("kind", ["thresholds", "confusion", "slices", "scores"])
def test_dollars_and_leading_underscores_stay_text(kind):
    figure = subjects.made("multiclass").plot(kind)
    figure.draw_without_rendering()  # Fails if a name is read as mathematics.
    texts = [text.get_text() for text in figure.findobj(Text)]
    assert all(any(name in text for text in texts) for name in subjects.HOSTILE)


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("coarse", "rock", 'no plot named "rock". Choose from "roc"'),
        ("coarse", "slices", "counted with by="),
        ("credit score", "calibration", "probabilities or declared logits"),
        ("only positives", "roc", "both positives and negatives"),
        ("empty", None, "labeled rows"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_the_remedy(name, kind, message):
    with pytest.raises(sf.SettingsError, match=message):
        subjects.made(name).plot(kind)


def run(code):
    start = (
        "import sys, scorefold as sf; a = sf.Accumulator(); a.update([0, 1], [0.2, 0.7]); r = a.finalize()\n"
    )
    return subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True)


def test_a_figure_shows_itself_in_a_notebook_without_pyplot():
    done = run("print(r.plot('roc')._repr_png_()[1:4], 'matplotlib.pyplot' in sys.modules)")
    assert done.stdout == "b'PNG' False\n", done.stderr


def test_without_matplotlib_the_page_works_and_a_figure_names_the_install_command():
    done = run("sys.modules['matplotlib'] = None; print(r.to_html()[:15]); r.plot()")
    assert done.stdout == "<!doctype html>\n" and 'pip install ".[plot]"' in done.stderr
