import numpy as np
import pytest
from matplotlib.image import imread

from cvx2 import InputError, SizeError, demos
from cvx2.cli import main
from cvx2.demos.base import SHAPES
from cvx2.demos.regions import best_line_error

TWO_LAYER = [*SHAPES, "lemmas", "local-minima", "convergence", "boosting", "digits"]


@pytest.mark.slow
@pytest.mark.parametrize("name", TWO_LAYER)
def test_a_demo_bears_out_its_claim_and_draws_it(name, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert main(["demo", name, "--out", str(tmp_path / "new")]) == 0
    text = capsys.readouterr().out
    assert all(word in text for word in ("expected", "computed", " ok", "<= optimum <="))
    assert "NOT MET" not in text
    assert ("linear SVM" in text) == (name in (*SHAPES, "digits"))
    assert "tolerance" in text and (tmp_path / "new" / f"{name}.gif").exists() == (
        name == "boosting"
    )
    assert imread(tmp_path / "new" / f"{name}.png")[..., :3].std() > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cigars", "direction", "cut", "softmax", "pairs"])
def test_the_demos_that_go_past_the_paper_hold_too(name, tmp_path, capsys):
    assert main(["demo", name, "--out", str(tmp_path)]) == 0
    assert " ok" in capsys.readouterr().out
    assert imread(tmp_path / f"{name}.png")[..., :3].std() > 0.05


def test_a_seed_fixes_the_result_and_each_parameter_changes_it():
    usual = repr(demos.run("lemmas", size=2))
    assert repr(demos.run("lemmas", size=2)) == usual
    for change in (
        {"seed": 1},
        {"alpha": 1.0},
        {"beta": 3.0},
        {"k": 1},
        {"size": 3},
        {"solver": "admm"},
    ):
        assert repr(demos.run("lemmas", **{"size": 2} | change)) != usual


def test_a_claim_that_fails_is_reported(tmp_path, capsys):
    words = ["--size", "16", "--alpha", "100", "--solver", "oracle", "--format", "svg"]
    assert main(["demo", "boxes", "--out", str(tmp_path), *words]) == 3
    assert "NOT MET" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "boxes.svg").read_text(encoding="utf-8")


def test_a_wide_figure_is_16_by_9(tmp_path):
    demos.run("lemmas", size=2).save(tmp_path / "wide.png", wide=True)
    assert imread(tmp_path / "wide.png").shape[:2] == (1080, 1920)


def test_a_notebook_shows_the_checks_and_the_figure():
    html = demos.run("lemmas", size=2)._repr_html_()
    assert "<td>&lt;= " in html
    assert "data:image/png;base64,iVBOR" in html


def test_with_no_argument_the_demos_are_listed(capsys):
    assert main(["demo"]) == 0
    text = capsys.readouterr().out
    assert all(name in text for name in TWO_LAYER)


@pytest.mark.parametrize("name", TWO_LAYER)
@pytest.mark.parametrize(
    "bad",
    [
        {"size": 1},
        {"noise": -1},
        {"alpha": 0},
        {"beta": 0},
        {"k": 0},
        {"seed": -1},
        {"solver": "x"},
        {"colour": 1},
    ],
)
def test_a_bad_parameter_is_named(name, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        demos.run(name, **bad)


def test_sizes_past_a_limit_are_refused():
    with pytest.raises(SizeError, match="from 2 to 8"):
        demos.run("lemmas", size=30)
    with pytest.raises(SizeError, match="too many for the oracle"):
        demos.run("xor", solver="oracle")


@pytest.mark.parametrize("name", SHAPES)
def test_no_line_separates_a_shape_and_noise_moves_its_points(name):
    X, y = SHAPES[name].sample(360, 0.0, np.random.default_rng(0))
    assert best_line_error(X, y) > 0.2
    assert best_line_error(X, (X[:, 0] < X[:, 1]).astype(int)) == 0
    noisy, same = SHAPES[name].sample(360, 0.3, np.random.default_rng(0))
    assert np.array_equal(same, y)
    assert (noisy - X).std() == pytest.approx(0.3, rel=0.1)
