"""Robust regression: the relaxation, its rounding, the estimator and the baselines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from cvx2 import InputError, SizeError, family
from cvx2.family import RobustProblem, RobustRegressor, baselines
from cvx2.family.robust.rounding import best_of_starts, refit
from reference.family import robust as reference
from tests.family import support
from tests.family.support import generators, points


@st.composite
def problems(draw, most=10):
    X, rng = draw(points(1, most)), draw(generators)
    y = X @ rng.normal(size=X.shape[1]) / 3 + 0.3 * rng.normal(size=len(X))
    y[0] += draw(st.sampled_from([0, 3, 30]))
    return RobustProblem(X, y, alpha=10 ** draw(st.floats(-2, 0)))


def plane(t=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(t, 3))
    return X, X @ [1.0, -2.0, 0.5] + 4 + 0.1 * rng.normal(size=t)


@given(problems())
def test_the_fast_solver_agrees_with_the_oracle(problem):
    claimed = reference.relaxation(problem.X @ problem.X.T, problem.y, problem.alpha).solve()
    M = support.assert_agrees_with_oracle(problem, claimed).primal
    assert np.linalg.eigvalsh(M)[0] >= -1e-14
    assert M.trace() <= 1 + 1e-14
    assert 0 <= M.sum(axis=1).min() <= M.sum(axis=1).max() <= 1 + 1e-14


@given(problems(), st.integers(0, 3))
def test_an_early_stop_has_valid_bounds(problem, rounds):
    support.assert_early_stops_are_valid(problem, rounds)


@given(problems(most=7))
def test_the_bound_is_below_enumeration_which_is_below_the_rounded_loss(problem):
    solution = family.solve(problem)
    exact = reference.by_enumeration(problem.X, problem.y, problem.alpha)
    rounded = best_of_starts(problem, solution.primal.sum(axis=1))
    assert solution.lower_bound <= exact + 1e-9
    assert exact <= rounded.loss + 1e-9
    assert rounded.weights @ rounded.weights < 2 / problem.alpha


@given(problems(), generators)
def test_at_rank_one_the_objective_is_the_weighted_ridge_value(problem, rng):
    p = rng.uniform(0.05, 1, problem.t)
    expected = reference.weighted_value(problem.X, problem.y, problem.alpha, p)
    assert problem.upper_bound(np.outer(p, p) / p.sum())[0] == pytest.approx(expected)
    assert np.sum(1 - p + p * refit(problem, p).terms) == pytest.approx(expected)


@given(problems())
def test_features_and_their_kernel_give_one_value_and_one_fit(problem):
    twin = RobustProblem.from_kernel(problem.X @ problem.X.T, problem.y, alpha=problem.alpha)
    assert support.value(twin, 1e-6) == pytest.approx(support.value(problem, 1e-6), 2e-6, 2e-8)
    p = np.linspace(0, 1, problem.t + 1)[1:]
    np.testing.assert_allclose(refit(twin, p).terms, refit(problem, p).terms, atol=1e-7)


@pytest.mark.parametrize("size", [1e2, 1e4, 1e8, 1e20, 1e150, 1e300])
@pytest.mark.parametrize("powers", [(0, 1), (1, 0), (1, 1), (0.5, 1)])
def test_the_fit_stays_put_as_one_point_goes_to_infinity(size, powers):
    X, y = plane(40)
    X[0], y[0] = size ** powers[0] * np.array([1.0, -1.0, 1.0]), size ** powers[1]
    model = RobustRegressor().fit(X, y)
    assert model.solution_.status == "optimal"
    assert not model.inlier_mask_[0]
    np.testing.assert_allclose([*model.coef_, model.intercept_], [1, -2, 0.5, 4], atol=0.2)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "precomputed"])
def test_a_kernel_fit_ignores_a_far_point_too(kernel):
    X, y = plane(40)
    far, target = np.vstack([X, [1e9, -1e9, 1e9]]), np.append(y, 1e12)
    if kernel == "precomputed":
        X, far = X @ far.T, far @ far.T
    model = RobustRegressor(kernel=kernel, alpha=0.005).fit(far, target)
    assert model.score(X, y) > 0.95


def test_one_value_among_constant_targets_does_not_set_the_scale():
    X, _ = plane(20)
    assert np.abs(RobustRegressor().fit(X, np.append(np.zeros(19), 1e9)).predict(X)).max() < 1e-9


def test_the_talks_rounding_follows_a_leverage_point():
    errors = []
    for x, target in [(1e4, 1e6), (1e6, 1e10)]:
        X, y = plane()
        X[0], y[0] = [x, 0, 0], target
        errors.append(abs(RobustRegressor(rounding="refit").fit(X, y).coef_[0] - 1))
    assert 1 < errors[0] < errors[1] / 5


def test_gross_outliers_cost_little_against_ridge_without_them():
    (X, y), (X_test, y_test), rng = plane(100), plane(500, seed=1), np.random.default_rng(2)
    y, y_test = y + rng.normal(size=100), y_test + rng.normal(size=500)
    clean = Ridge().fit(X[5:], y[5:])
    X[:5], y[:5] = 100 * rng.normal(size=(5, 3)), 1e4 * rng.normal(size=5)
    models = baselines.regressors() | {"robust": RobustRegressor()}
    error = {n: np.std(m.fit(X, y).predict(X_test) - y_test) for n, m in models.items()}
    floor, robust = np.std(clean.predict(X_test) - y_test), models["robust"]
    assert error["robust"] < 1.1 * floor
    assert error["LTS"] < 1.3 * floor
    assert min(error["L2"], error["L1"], error["LocBndL2"]) > 3 * floor
    assert robust.inlier_weights_[:5].max() < 0.1 < np.median(robust.inlier_weights_)
    assert robust.solution_.lower_bound <= robust.loss_


def test_a_change_of_units_changes_no_prediction():
    X, y = plane()
    plain = RobustRegressor().fit(X, y).predict(X)
    Z = X * [1e-6, 1, 1e6] + 5
    np.testing.assert_allclose(RobustRegressor().fit(Z, 1e3 * y - 7).predict(Z), 1e3 * plain - 7)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_a_line_is_found_in_any_units(unit):
    x = np.linspace(0, 10, 40)[:, None]
    line, late = 3 * x[:, 0] + 1, np.arange(40) >= 32
    exact = RobustRegressor().fit(x, unit * line)
    np.testing.assert_allclose([*exact.coef_, exact.intercept_], [3 * unit, unit], rtol=1e-7)
    y = unit * (line + 0.1 * np.random.default_rng(0).normal(size=40) - 15 * late)
    for sigma in ("auto", 3 * 0.1 * unit):
        model = RobustRegressor(sigma=sigma).fit(x, y)
        assert model.coef_ == pytest.approx(3 * unit, rel=0.005)
        assert np.array_equal(model.inlier_mask_, ~late) and model.sigma_ < 2 * unit
    flat = RobustRegressor().fit(x, unit * np.where(np.arange(40) % 20, 2.0, 50.0))
    assert flat.intercept_ == pytest.approx(2 * unit) and flat.inlier_mask_.sum() == 38
    with pytest.warns(UserWarning, match="units of y"):
        RobustRegressor(sigma=1e-3 * unit).fit(x, y)


def test_the_linear_kernel_as_a_function_predicts_as_the_features_do():
    X, y = plane()
    by_kernel = RobustRegressor(kernel=lambda A, B: A @ B.T).fit(X, y)
    np.testing.assert_allclose(by_kernel.predict(X), RobustRegressor().fit(X, y).predict(X))
    assert not hasattr(by_kernel, "coef_")


@pytest.mark.parametrize(
    "settings", [{"alpha": 0}, {"sigma": -1}, {"rounding": "x"}, {"standardize": "no"}, {"tol": 0}]
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        RobustRegressor(**settings).fit(*plane())


def test_too_many_points_are_refused():
    with pytest.raises(SizeError, match="limit of 1500"):
        RobustRegressor().fit(*plane(1501))


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [RobustRegressor(tol=0.3), baselines.LocalRobustRegressor(), baselines.LeastTrimmedSquares()],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_checks(estimator):
    support.assert_passes_scikit_learns_checks(estimator)
