"""Each bound lies on the safe side of its value in rational arithmetic, and only just."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from scipy import sparse

from cvx2 import Problem, certificate, fast
from cvx2.checking.rational import ExactProblem, exact
from cvx2.two_layer import bounds
from cvx2.two_layer.slack import Slack, shortfall
from cvx2.two_layer.terms import Dual, Primal
from tests.numerics.support import shaken
from tests.two_layer.support import blobs

BASE = blobs(7, n=2, m=3, alpha=0.3, beta=3.0, gamma=4.0, k=2)
PROBLEMS = {
    "plain": BASE,
    "kernel": BASE.replace(K=BASE.X @ BASE.X.T),
    "options": BASE.replace(
        sample_weight=[2, 1, 0, 0.5, 3, 1, 1], affinity=np.eye(7, k=1) / 9 + np.eye(7, k=-1) / 9
    ),
    "large terms": BASE.replace(X=BASE.X * [1e3, 1], gamma=40.0),
}
each_problem = pytest.mark.parametrize("name", PROBLEMS)
each_noise = pytest.mark.parametrize("noise", [0, 1e-15, 1e-6, 1e-3])


@cache
def solved(name):
    return fast.solve(PROBLEMS[name], tol=1e-5)


def noisy(witness, noise, seed=0):
    rng = np.random.default_rng(seed)
    return type(witness)(*(shaken(part, noise, rng) for part in witness))


def assert_just_below(low, high, share=1e-7):
    assert 0 <= Fraction(high) - Fraction(low) <= share * max(1, abs(high))


@pytest.fixture
def as_if_large(monkeypatch):
    for name in ("bounds.DENSE_ORDER", "slack.DENSE_ORDER", "slack._TALL"):
        monkeypatch.setattr(f"cvx2.two_layer.{name}", 0)


@each_problem
@each_noise
def test_the_two_bounds(name, noise):
    problem = PROBLEMS[name]
    truth = ExactProblem(problem)
    upper, point = certificate.upper_bound(problem, noisy(solved(name).primal, noise))
    assert_just_below(truth.upper_bound(point, relaxed=False), upper)
    lower, dual = certificate.lower_bound(problem, noisy(solved(name).dual, noise))
    assert_just_below(lower, truth.lower_bound(dual, relaxed=False), 1e-6)
    assert certificate.lower_bound(problem, dual)[0] == pytest.approx(lower, rel=1e-9)


@each_problem
def test_the_slack_is_within_its_stated_error_and_gives_the_lagrangian(name):
    problem = PROBLEMS[name]
    Omega, Lambda, _, y = noisy(solved(name).dual, 1e-2)
    slack = Slack(problem, Omega, Lambda, np.zeros((7, 7)))
    constant, S = ExactProblem(problem).lagrangian(*slack.dual(y)[:2])
    M, error = slack.formed()
    difference = S - np.diag(exact(problem.level.mid)) - exact(M)
    assert np.linalg.norm(difference.astype(float), 2) <= error <= 1e-11 * np.abs(M).max()
    assert_just_below(slack.value(y), constant - exact(y).sum())
    H = 0.9 * solved(name).primal.H  # off the constraint on the diagonal
    N = problem.k * H @ H.T
    assert_just_below(slack.value_at(H), constant - (S * (exact(H) @ exact(H).T)).sum())
    assert_just_below(slack.value_near(N), constant - (S * exact(N)).sum() / problem.k)


@pytest.mark.parametrize("name", ["plain", "kernel", "options"])
def test_a_large_problems_y_is_confirmed_only_if_it_is_high_enough(name, as_if_large):
    problem = PROBLEMS[name]
    dual = solved(name).dual
    slack = Slack(problem, *dual[:3])
    least = slack.bound(dual.y)[1]
    for confirm in (slack.confirm, slack.confirm_densely):
        assert confirm(least - 1e-9) is None
        assert confirm(least + 1e-6) == slack.value(least + 1e-6)
    lower, raised = certificate.lower_bound(problem, dual._replace(y=least - 1e-3))
    assert lower <= ExactProblem(problem).lower_bound(raised, relaxed=False)
    assert slack.value(least) - 1e-3 <= lower <= slack.value(least)


def test_points_that_no_multiplier_involves_change_no_bound(monkeypatch):
    """Three points are added: one with a label, one without, and one that only P involves."""
    rows = np.array([0, 2, 3, 5, 6, 8, 9])
    X = np.ones((10, 2))
    X[rows] = BASE.X
    y = np.array([0, 1, 0, 0, -1, 0, 0, -1, 0, 0])
    y[rows] = BASE.y
    whole = BASE.replace(X=X, y=y)
    dual = bounds.embedded(whole, rows, BASE.y, solved("plain").dual)
    P = sparse.csr_array(([1e-4, 1e-4], ([7, 0], [0, 7])), shape=(10, 10))
    dual = dual._replace(P=dual.P + P, y=dual.y + 1e-4 * np.isin(np.arange(10), [0, 7]))
    dense_bound = certificate.lower_bound(whole, dual)[0]
    assert dense_bound == pytest.approx(solved("plain").lower_bound, rel=1e-3)
    monkeypatch.setattr(bounds, "DENSE_ORDER", 9)
    assert not {1, 4} & set(bounds._in_use(whole, *dual[:3]))
    lower, kept = certificate.lower_bound(whole, dual)
    assert lower == pytest.approx(dense_bound, rel=1e-3)
    assert_just_below(lower, ExactProblem(whole).lower_bound(kept, relaxed=False), 1e-6)


def test_a_feasible_point_is_kept_as_it_is_and_another_is_moved_no_further_than_needed():
    point = solved("plain").primal
    assert bounds.feasible_point(point).H is point.H
    H = np.array([[1.0, 0], [-0.6, 0.8]])
    moved = bounds.feasible_point(Primal(H, np.ones((1, 2)), np.ones((2, 2))))
    np.testing.assert_allclose(moved.H @ moved.H.T, np.eye(2), atol=1e-15)
    np.testing.assert_allclose(moved.H @ moved.W.T, H @ np.ones((2, 1)) / 1.6)
    assert bounds.feasible_point(Primal(H, moved.W, moved.V), relaxed=True).H is H


def test_the_shortfall_is_what_the_diagonal_lacks():
    assert shortfall(BASE, np.full((7, 1), 0.5)).mid == 7 * 0.75


def test_what_overflows_or_gains_nothing_gives_no_bound():
    problem = Problem(1e99 * BASE.X, BASE.y, alpha=1e-30)
    H, W, V = solved("plain").primal
    assert certificate.upper_bound(problem, Primal(H, 1e300 * W, V))[0] == np.inf
    dual = solved("plain").dual
    assert certificate.lower_bound(problem, dual)[0] == 0
    assert certificate.lower_bound(BASE, Dual(dual.Omega, BASE.Y, dual.P, dual.y))[0] == 0
    assert certificate.lower_bound(BASE, dual._replace(P=np.full((7, 7), 1e3)))[0] == 0
