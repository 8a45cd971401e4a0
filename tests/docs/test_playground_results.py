"""What the playground computes and says, checked without a browser."""

import numpy as np
import pytest
from bokeh.document import Document

from cvx2.demos.base import SHAPES
from cvx2.playground import scene, wording
from cvx2.playground.controls import Controls
from cvx2.playground.experiments import EXPERIMENTS
from cvx2.playground.points import Points
from cvx2.playground.views import Codes, Models, Steps


def state_of(name):
    given = EXPERIMENTS[name]
    points = Points.of(given.shape)
    weights = 10**given.alpha, 10**given.beta, given.k, given.smoothness
    return scene.State(points.X, points.labels(given.hidden), *weights, stale=lambda: False)


def error(name, model):
    """The share of the shape's new points that fall in the wrong shade."""
    shown = scene.compared(state_of(name))
    X, y = SHAPES[EXPERIMENTS[name].shape].sample(900, 0.02, np.random.default_rng(1))
    across, up = ((X / scene.EDGE + 1) / 2 * scene.SIDE).astype(int).T
    return (getattr(shown, model)[up, across] != y).mean()


def test_the_experiments_show_what_they_say(monkeypatch):
    monkeypatch.setattr(scene, "_SECONDS", None)
    assert error("Local search sticks", "convex") < 0.03 < error("Local search sticks", "local") / 3
    assert error("A stiff first layer", "convex") > 0.1
    assert error("Few labels, smoothed", "convex") < error("Few labels", "convex") / 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", [Models, Codes])
@pytest.mark.parametrize("seconds", [0, None])
def test_a_view_says_when_its_solve_ran_out_of_time(kind, seconds, monkeypatch):
    monkeypatch.setattr(scene, "_SECONDS", seconds)
    said = []
    view = kind(Document(), said.append)
    state = state_of("Two cigars")
    view.show(state, view.compute(state))
    assert ("ran out of time" in said[-1]) == (seconds == 0)


def test_play_waits_for_training():
    said = []
    view = Steps(Document(), said.append)
    state = state_of("Watch ADMM")
    view.show_points(state)
    view.layout.select_one({"name": "play"}).active = True
    view._tick()
    view.show(state, view.compute(state))
    view._tick()
    assert said[-1].startswith("After iteration 2 of")


def test_a_slider_that_is_off_has_no_effect_and_keeps_its_value():
    controls = Controls()
    controls.sliders["smoothness"].value = 3
    controls.switch_off({"smoothness"})
    assert controls.value("smoothness") == 0
    controls.switch_off(set())
    assert controls.value("smoothness") == 3


@pytest.mark.parametrize(
    ("lower", "upper", "words"),
    [
        (0.9976, 1.0, "between 0.9976 and 1, a gap of 0.24%"),
        (1.99999, 2.00001, "between 1.999 and 2.001, a gap of 0.001%"),
        (4375.9, 12501.0, "between 4375 and 12510, a gap of 65%"),
        (0.0, 13.0, "between 0 and 13, a gap of 100%"),
    ],
)
def test_bounds_are_rounded_outwards_and_a_small_gap_keeps_its_digits(lower, upper, words):
    assert wording.bracket(lower, upper).endswith(words)
