"""The hinge under a second name is the hinge, because nothing tests a loss's name."""

import numpy as np
import pytest

import cvx2
from cvx2 import CVX2Classifier, CVX2ClassifierCV, exchange, fast, rounding
from cvx2.two_layer.losses import LOSSES, Hinge
from tests.estimators.data import xor
from tests.two_layer.support import blobs

NAMES = ("hinge", "twin")
X, Y = xor(40)
NEW = np.random.default_rng(1).standard_normal((30, 2))


@pytest.fixture(autouse=True)
def _twin(monkeypatch):
    monkeypatch.setitem(LOSSES, "twin", Hinge())


@pytest.mark.parametrize(
    "solve", [fast.solve, lambda problem: fast.solve(problem, method="admm"), cvx2.oracle.solve]
)
def test_the_solutions_are_the_same(solve):
    one, other = (solve(blobs(9, m=3).replace(loss=name)) for name in NAMES)
    assert (one.lower_bound, one.objective) == (other.lower_bound, other.objective)
    np.testing.assert_array_equal(one.N, other.N)


def test_the_rounded_networks_are_the_same():
    solutions = (fast.solve(blobs(9, m=3).replace(loss=name)) for name in NAMES)
    one, other = map(rounding.round_solution, solutions)
    assert one.objective == other.objective


@pytest.mark.parametrize(
    "model",
    [
        CVX2Classifier(),
        CVX2Classifier(class_weight={0: 3}),
        CVX2Classifier(smoothness=0.3),
        CVX2ClassifierCV(alphas=[1, 0.1], cv=2),
    ],
    ids=repr,
)
def test_the_predictions_are_the_same_before_and_after_saving(model, tmp_path):
    scores = []
    for name in NAMES:
        model.set_params(loss=name).fit(X, Y).save(tmp_path / "model.npz")
        loaded = CVX2Classifier.load(tmp_path / "model.npz")
        scores.append([each.decision_function(NEW) for each in (model, loaded)])
        assert not hasattr(model, "predict_proba")
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize("form", ["standard", "lmi"])
def test_the_exports_are_the_same(form, tmp_path):
    paths = [tmp_path / f"{name}.dat-s" for name in NAMES]
    for name, path in zip(NAMES, paths, strict=True):
        exchange.write_problem(blobs(6).replace(loss=name), path, form=form)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_a_loss_that_the_interior_point_has_no_rows_for_is_solved_by_admm(monkeypatch):
    monkeypatch.setattr(LOSSES["twin"], "has_lifted_rows", False)
    solution = fast.solve(blobs(9, m=3).replace(loss="twin"))
    assert {row.phase for row in solution.history} == {"multipliers"}
