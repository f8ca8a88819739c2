"""The options of `scorefold compare` reach the comparison that it shows."""

import pytest

MODELS = ("compare", "rows.csv", "--score", "a", "--score", "b")


@pytest.fixture(autouse=True)
def rows(tmp_path):
    (tmp_path / "rows.csv").write_text("y,label,a,b\n0,x,0.1,0.3\n1,x,0.8,0.2\n0,z,0.4,0.5\n1,z,0.7,0.9\n")


def test_a_slice_column_may_be_named_label(cli):
    assert "ROC-AUC by label" in cli.text(*MODELS, "--label", "y", "--by", "label")


def test_a_zero_is_checked_like_any_other_value(cli):
    assert "--negative-rate" in cli.error(*MODELS, "--label", "y", "--negative-rate", "0")
