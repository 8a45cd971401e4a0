from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from cvx2 import CVX2Classifier, InputError, fast, plots

X = np.array([[-1.0, -1], [1, 1], [-1, 1], [1, -1], [0.9, 0.9], [-0.9, 0.9]])
NAMES = np.array(["$_a_$", "$_a_$", "b", "b", None, None], dtype=object)


@pytest.fixture(scope="module")
def model():
    return CVX2Classifier(tol=1e-6).fit(X, NAMES)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_region_has_the_colour_of_its_points(ax):
    y = np.array([0, 1, 0, 1, -1, -1])
    assert plots.decision_regions(lambda Z: (Z[:, 0] > 0).astype(int), X, y, ax=ax) is ax
    unlabelled, left, right = ax.collections
    assert np.array_equal(unlabelled.get_offsets(), X[4:])
    picture = np.asarray(ax.images[0].get_array())
    for column, points in [(0, left), (-1, right)]:
        assert np.allclose(picture[:, column], 0.75 + 0.25 * points.get_facecolor())


def test_class_names_stay_text(model, ax):
    plots.decision_regions(model, X, NAMES, ax=ax, resolution=20).legend()
    plots.latent_kernel(model.solution_, model.transduction_, ax=ax)
    ax.figure.draw_without_rendering()  # "$_a_$" is not valid as mathematics
    assert ax.get_xticklabels()[0].get_text() == r"\$_a_\$"


def test_the_kernel_is_sorted_by_group(model, ax):
    plots.latent_kernel(model.solution_, [5, 4, 3, 2, 1, 0], ax=ax)
    assert np.array_equal(ax.images[0].get_array(), model.solution_.N[::-1, ::-1])


def test_bounds_and_gap_draw_the_history(model, ax):
    history = model.solution_.history
    upper, lower, optimum = plots.bounds(model.solution_, optimum=1.5, ax=ax).lines
    assert list(upper.get_ydata()) == [row.objective for row in history]
    assert list(lower.get_ydata()) == [row.lower_bound for row in history]
    assert optimum.get_ydata()[0] == 1.5
    line = plots.gap(model.solution_, ax=ax, label="mine").lines[-1]
    assert line.get_ydata()[-1] == pytest.approx(history[-1].gap)


def test_restarts_are_sorted_and_a_figure_is_opened_without_ax():
    ax = plots.restarts([3, 1, 2], lower_bound=0.5, rounded=0.7)
    assert [line.get_ydata()[0] for line in ax.lines] == [1, 0.7, 0.5]
    assert pyplot.fignum_exists(ax.figure.number)
    pyplot.close(ax.figure)


def test_images_fill_lines_from_the_left(ax):
    sheet = plots.images([[1, 2], [3, 4], [5, 6]], (1, 2), columns=2, ax=ax).images[0].get_array()
    assert sheet.shape == (6, 8)
    assert sheet.compressed().tolist() == [1, 2, 3, 4, 5, 6]


def test_bad_input_is_explained(model, ax):
    calls = {
        "two features": lambda: plots.decision_regions(model, np.eye(3), ax=ax),
        "y has 2": lambda: plots.decision_regions(model, X, [0, 1], ax=ax),
        "each of 6 points": lambda: plots.latent_kernel(model.solution_, [0], ax=ax),
        "no history": lambda: plots.bounds(replace(model.solution_, history=()), ax=ax),
        "no iterates": lambda: plots.residuals([], ax=ax),
        "not pictures": lambda: plots.images(X, (8, 8), ax=ax),
    }
    for message, call in calls.items():
        with pytest.raises(InputError, match=message):
            call()


def test_a_class_that_starts_with_an_underscore_is_in_the_legend():
    X, y = np.eye(2), np.array(["_other", "cat"])
    ax = plots.decision_regions(lambda rows: y[(rows[:, 0] > 0.5) * 1], X, y, resolution=9)
    assert [text.get_text().strip("\u200b") for text in ax.legend().get_texts()] == [*y]


def test_both_residuals_are_drawn(model, ax):
    seen = list(islice(fast.admm_iterates(model.solution_.problem), 4))
    primal, dual = (
        np.ma.filled(line.get_ydata(), 0) for line in plots.residuals(seen, ax=ax).lines
    )
    assert list(primal) == [row.primal_residual for row in seen]
    assert list(dual) == [row.dual_residual for row in seen]
