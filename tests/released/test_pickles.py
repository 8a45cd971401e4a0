"""Estimators that were pickled under each release load whole, and predict the same."""

import pickle

import pytest
from sklearn.base import clone

import cvx2
from tests.released import record

SAVED = record.stored_estimators()
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore:X does not have valid feature"
)


def test_every_estimator_is_among_them():
    assert len({type(pickle.loads(entry)[0]) for entry in SAVED.values()}) >= 25


def test_a_value_that_once_stood_for_not_set_becomes_auto():
    chosen = pickle.loads(SAVED["9fda357: auto"])[0]
    assert (chosen.alpha, chosen.gamma, chosen.keep_rows) == ("auto", "auto", "auto")
    for name in ("softmax", "regressor", "auto-encoder"):
        model = pickle.loads(SAVED[f"9fda357: {name}"])[0]
        assert model.alpha != "auto" and model.keep_rows == "auto"
        assert model.model_file().predictor.sharing is not None


@pytest.mark.parametrize("name", SAVED)
def test_it_predicts_the_same_and_its_certificate_still_holds(name):
    model, new, expected = pickle.loads(SAVED[name])
    for each in (model, pickle.loads(pickle.dumps(model))):
        record.assert_same_outputs(record.outputs(each, new), expected)
    assert repr(clone(model)) == repr(model)
    if (solution := getattr(model, "solution_", None)) is not None:
        again = solution.recheck()
        assert (again.lower, again.upper) == pytest.approx(
            (solution.lower_bound, solution.objective), rel=1e-6, abs=1e-9
        )
        assert isinstance(solution, cvx2.Solution)
        anew = cvx2.solve(solution.problem)
        assert anew.lower_bound <= again.upper and again.lower <= anew.objective
    if hasattr(model, "round") and solution is not None and not solution.problem.options:
        assert model.round().objective_ >= solution.lower_bound
