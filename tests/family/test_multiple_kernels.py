"""Multiple kernel learning."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvx2 import InputError, SizeError
from cvx2.family import (
    LeastSquaresProblem,
    MultipleKernelClassifier,
    MultipleKernelProblem,
    MultipleKernelRegressor,
    SVMProblem,
)
from reference.family import multiple_kernels as reference
from tests.family import support
from tests.family.support import generators, points, value, weights


@st.composite
def problems(draw, gammas=weights):
    rng, t = draw(generators), draw(st.integers(1, 8))
    kernels = [X @ X.T for X in draw(st.lists(points(t, t), min_size=1, max_size=4))]
    loss = draw(st.sampled_from(["squared", "hinge"]))
    y = rng.choice([-1, 1], t) if loss == "hinge" else rng.normal(size=t)
    return MultipleKernelProblem(kernels, y, loss=loss, beta=draw(weights), gamma=draw(gammas))


@given(problems())
def test_the_fast_solver_agrees_with_the_oracle(p):
    claimed = reference.primal(p.kernels, p.y, p.loss, p.beta, p.gamma).solve()
    mu = support.assert_agrees_with_oracle(p, claimed).primal.mu
    assert 0 <= mu.min() <= mu.max() <= 1


@given(problems(), st.integers(0, 3))
def test_an_early_stop_has_valid_bounds(problem, rounds):
    support.assert_early_stops_are_valid(problem, rounds)


@given(problems(st.just(0)))
def test_free_weights_give_the_summed_kernel(problem):
    kind = SVMProblem if problem.loss == "hinge" else LeastSquaresProblem
    summed = kind.from_kernel(problem.kernels.sum(axis=0), problem.y, alpha=problem.beta)
    assert value(problem, 1e-6) == pytest.approx(value(summed), 2e-6)


@pytest.mark.parametrize("kind", [MultipleKernelRegressor, MultipleKernelClassifier])
def test_kernels_on_irrelevant_columns_get_little_weight(kind):
    X = np.random.default_rng(0).uniform(-2, 2, size=(300, 3))
    y = X[:, 1] ** 2 if kind is MultipleKernelRegressor else np.abs(X[:, 1]) > 1
    model = kind(kernels=[{"kernel": "rbf", "columns": [j]} for j in range(3)], beta=1, gamma=10)
    assert model.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.93
    assert model.kernel_weights_[[0, 2]].max() < model.kernel_weights_[1] / 10


@pytest.mark.parametrize(
    "kernels", [[], "rbf", ["precomputed"], [{"width": 1}], [{"columns": [7]}], ["cubic"]]
)
def test_bad_kernel_lists_are_refused(kernels):
    with pytest.raises(InputError, match=r"kernel|columns"):
        MultipleKernelRegressor(kernels=kernels).fit(np.eye(3), [1, 2, 3])


def test_bad_or_oversized_kernels_are_refused():
    for kernels in (np.eye(2), [np.eye(2), np.eye(3)], [np.eye(2), -np.eye(2)], None):
        with pytest.raises(InputError, match="kernels"):
            MultipleKernelProblem(kernels, [1, 2])
    with pytest.raises(SizeError, match="stack of kernels"):
        MultipleKernelProblem(np.broadcast_to(0.0, (60, 1000, 1000)), np.ones(1000))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [MultipleKernelRegressor, MultipleKernelClassifier])
def test_scikit_learns_checks(kind):
    support.assert_passes_scikit_learns_checks(kind())


def test_the_regressor_follows_the_units_of_y_and_says_if_every_kernel_is_off():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = X[:, 0] + X[:, 1] ** 2
    plain, small = (MultipleKernelRegressor().fit(X, unit * y) for unit in (1, 1e-2))
    assert small.score(X, y / 100) > 0.98
    np.testing.assert_allclose(100 * small.predict(X), plain.predict(X), atol=1e-6)
    with pytest.warns(UserWarning, match="every kernel is off"):
        MultipleKernelRegressor(gamma=1e6).fit(X, y)
