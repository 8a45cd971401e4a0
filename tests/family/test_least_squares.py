"""Least squares with an output kernel, and its pre-image rule."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from cvx2 import InputError, SizeError
from cvx2.family import LeastSquaresProblem, OutputKernelRidge
from reference.family import least_squares as reference
from tests.family import support
from tests.family.support import generators, points, value, weights

AS_GIVEN = {"center": False, "scale": False, "constant": False}


def features(Y):
    """The explicit feature map of the weights (0.5, 0.5)."""
    return np.hstack([Y, np.einsum("ij,ik->ijk", Y, Y).reshape(len(Y), -1)]) / np.sqrt(2)


@given(points(), generators, weights, st.sampled_from(["linear", "rbf", (0.5, 0.5)]))
def test_the_closed_form_agrees_with_the_oracle(X, rng, a, kernel):
    Y = rng.integers(-1, 2, size=(len(X), 2))
    support.assert_agrees_with_oracle(LeastSquaresProblem(X, Y, alpha=a, output_kernel=kernel))


@given(points(most=6), generators, weights)
def test_primal_output_form_and_closed_form_are_one_value(X, rng, a):
    Y = rng.normal(size=(len(X), 2))
    K, N = X @ X.T, features(Y) @ features(Y).T
    closed = np.trace(a * np.linalg.solve(K + a * np.eye(len(X)), N)) / 2
    assert reference.primal(X, features(Y), a).solve() == pytest.approx(closed, 1e-6)
    assert reference.output_form(X, N, a).solve() == pytest.approx(closed, 1e-6)
    problem = LeastSquaresProblem.from_kernel(K, Y, alpha=a, output_kernel=(1, 1))
    assert value(problem) == pytest.approx(closed)


@given(points(), generators, weights, st.booleans())
def test_the_pre_image_is_the_nearest_candidate_in_explicit_features(X, rng, a, given_list):
    Y, new = rng.normal(size=(len(X), 2)), rng.normal(size=(7, X.shape[1]))
    candidates = rng.normal(size=(9, 2)) if given_list else Y
    model = OutputKernelRidge(alpha=a, output_kernel=(0.5, 0.5), **AS_GIVEN)
    model.set_params(candidates=candidates if given_list else "auto").fit(X, Y)
    responses = Ridge(a, fit_intercept=False).fit(X, features(Y)).predict(new)
    nearest = cdist(responses, features(candidates)).argmin(axis=1)
    np.testing.assert_array_equal(model.predict(new), candidates[nearest])


@given(points(), generators, weights)
def test_the_linear_output_kernel_is_ridge_regression(X, rng, a):
    y = rng.normal(size=len(X))
    expected = Ridge(a, fit_intercept=False).fit(X, y).predict(X)
    model = OutputKernelRidge(alpha=a, **AS_GIVEN)
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-8)
    assert np.isin(model.set_params(candidates="training").fit(X, y).predict(X), y).all()


def test_bad_candidates_and_too_many_outputs_are_refused():
    with pytest.raises(InputError, match="candidates must have 2 columns"):
        OutputKernelRidge(candidates=np.eye(3)).fit(np.eye(2), np.eye(2))
    with pytest.raises(SizeError, match="5001 outputs"):
        LeastSquaresProblem(np.ones((5001, 1)), np.arange(5001), output_kernel="rbf")


@pytest.mark.slow
def test_scikit_learns_checks():
    support.assert_passes_scikit_learns_checks(OutputKernelRidge())


def test_the_rbf_output_kernel_follows_the_units_of_y():
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = OutputKernelRidge(alpha=0.01, kernel="rbf", output_kernel="rbf")
    plain = model.fit(X, X[:, 0]).predict(X)
    np.testing.assert_allclose(model.fit(X, 1e3 * X[:, 0]).predict(X), 1e3 * plain)
    assert model.score(X, 1e3 * X[:, 0]) > 0.95
