"""A NumPy scalar gives exactly the result of the Python number that it equals."""

import numpy as np
import pytest
from sklearn.base import clone

import cvx2
from cvx2 import checking, rounding
from cvx2.testing.sampling import MODELS, sibling
from tests.released import record

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
PROBLEM = cvx2.Problem(record.X[:6], record.CLASSES[:6], k=2)


def narrow(settings):
    """The numbers among them, in types that round or overflow at once; and those as Python's."""
    kinds = {float: np.float16, int: np.int8}
    given = {
        name: kinds[type(value)](value)
        for name, value in settings.items()
        if type(value) in kinds and (value < 128 or type(value) is float)
    }
    return given, {name: value.item() for name, value in given.items()}


@pytest.mark.parametrize("model", MODELS)
def test_in_a_problem(model):
    problem = PROBLEM if model == MODELS[0] else sibling(model, record.X, record.CLASSES, 0.3)
    one, other = (problem.replace(**settings) for settings in narrow(problem.arguments()))
    for name, value in vars(other).items():
        if np.isscalar(value):
            assert (type(vars(one)[name]), vars(one)[name]) == (type(value), value)


@pytest.mark.parametrize(("estimator", "y"), record.estimators(), ids=lambda x: type(x).__name__)
def test_in_an_estimator(estimator, y):
    one, other = (
        record.outputs(clone(estimator).set_params(**settings).fit(record.X, y), record.NEW)
        for settings in narrow(estimator.get_params())
    )
    np.testing.assert_equal(one, other)


@pytest.mark.parametrize(
    ("call", "settings"),
    [
        (lambda **s: cvx2.solve(PROBLEM, **s).bracket, {"tol": 1e-4, "seed": 3}),
        (lambda **s: cvx2.check(PROBLEM, 2 * np.eye(6), **s), {"tol": 1e-4, "feas_tol": 1e-6}),
        (lambda **s: checking.objective(PROBLEM, np.eye(6), **s), {"tol": 1e-6}),
        (lambda **s: rounding.train_local(PROBLEM, **s).objective, {"tol": 1e-4, "n_units": 100}),
        (
            lambda **s: rounding.solve_exact(PROBLEM, **s).lower_bound,
            {"tol": 1e-2, "n_units": 3, "max_nodes": 120},
        ),
    ],
)
def test_in_a_call(call, settings):
    one, other = (call(**each) for each in narrow(settings))
    assert repr(one) == repr(other)
