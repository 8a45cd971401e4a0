"""The label cut's bound on networks, and the SVM that lies inside (20)."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import LinearSVC

from cvx2 import Problem, fast
from cvx2.rounding import best_network, round_solution, solve_exact
from cvx2.testing import instances, problems
from cvx2.two_layer.cut import Prices
from reference import enumeration, literal
from tests.two_layer.support import blobs

EXAMPLES = settings().max_examples
any_gap = pytest.mark.filterwarnings("ignore::cvx2.NotCertifiedWarning")  # the bounds still hold


def stated(problem, **options):
    weights = {name: getattr(problem, name) for name in ("alpha", "beta", "gamma", "k")}
    return literal.label_cut(problem.X, problem.y, problem.n_classes, **weights, **options).solve()


@any_gap
@pytest.mark.slow
@settings(max_examples=2 * EXAMPLES)
@given(problems(min_points=2, max_points=6, max_k=2, max_classes=3))
def test_the_bound_is_below_the_best_network_of_every_width(problem):
    best = best_network(problem)
    assert best.lower_bound <= best.objective
    assert best.lower_bound >= fast.solve(problem).lower_bound
    for h in range(max(2, problem.k), problem.t + 2):
        assert best.lower_bound <= solve_exact(problem, n_units=h, max_nodes=3000).objective


@pytest.mark.parametrize(("k", "y"), [(1, [0, 1, 1, 0]), (1, [0, 1, -1, -1]), (2, [0, 1, -1])])
def test_the_bound_is_below_every_code(k, y):
    X, weights = np.random.default_rng(k).standard_normal((len(y), 2)), {"beta": 0.3, "gamma": 2}
    problem = Problem(X, y, alpha=0.5, k=k, **weights)
    widths = range(k + 1, 5)
    least = min(enumeration.problem_2(X, y, 2, h=h, alpha=0.5, k=k, **weights)[0] for h in widths)
    cut, best = stated(problem, triangles=True), best_network(problem)
    assert best.lower_bound <= cut * (1 + 1e-6) <= least * (1 + 2e-6)
    assert best.objective == pytest.approx(least, 1e-2)


@pytest.mark.parametrize(("t", "k"), [(8, 1), (8, 2), (20, 1)])
def test_the_fast_path_solves_the_priced_statement(t, k):
    problem = blobs(t, m=3, k=k, alpha=0.4, gamma=2, seed=1)
    prices = Prices.even(problem)
    cut, constant = prices.priced(problem)
    value = fast.solve(cut, tol=1e-6).lower_bound - constant
    assert value == pytest.approx(stated(problem, T=prices.T), 1e-4)


def test_triangles_raise_the_bound_past_the_cut_alone():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_normal((14, 6)) / 6**0.5, np.ones(14)])
    problem = Problem(X, [0, 1, 0, 1, *[-1] * 10], alpha=0.3)
    assert stated(problem) < best_network(problem).lower_bound <= stated(problem, triangles=True)


def test_the_cut_proves_a_network_best_where_20_cannot():
    X = np.column_stack([np.linspace(-1, 1, 10), np.ones(10)])
    problem = Problem(X, 1 * (X[:, 0] > 0), alpha=0.5)
    best, usual = best_network(problem), round_solution(fast.solve(problem))
    assert best.Phi.shape[1] == 2 and best.gap < 0.02 and usual.gap > 0.1
    assert best.objective < usual.objective


def test_with_no_time_there_is_still_a_network_and_a_true_bound():
    best = best_network(problem := blobs(20), time_limit=1e-9)
    assert 0 <= best.lower_bound <= best_network(problem).lower_bound <= best.objective


def svm_bound(problem):
    """min over e of e J + gamma b/(2e), for J at an SVM's weights."""
    X, signs = problem.X, 2 * problem.y - 1
    w = LinearSVC(C=2 / problem.a, loss="hinge", fit_intercept=False, max_iter=10**6, tol=1e-7)
    w = w.fit(X, signs).coef_[0]
    J = np.maximum(1 - signs * (X @ w), 0).sum() + problem.a / 4 * w @ w
    e = min(1.0, np.sqrt(problem.gamma * problem.b / (2 * J)))
    return e * J + problem.gamma * problem.b / (2 * e)


@any_gap
@given(
    st.integers(2, 12),
    st.integers(0, 2**32 - 1).map(np.random.default_rng),
    st.tuples(*3 * [st.sampled_from([0.1, 0.5, 1.0, 4.0])]),
    st.integers(1, 3),
)
def test_an_svm_bounds_20_from_above(t, rng, weights, k):
    X, named = rng.standard_normal((t, 3)), zip(("alpha", "beta", "gamma"), weights, strict=True)
    problem = Problem(X, np.arange(t) % 2, k=k, **dict(named))
    assert fast.solve(problem, tol=1e-6).lower_bound <= svm_bound(problem) * (1 + 1e-9)


def test_with_a_rich_kernel_that_bound_is_the_optimum():
    problem = Problem(np.eye(12), np.arange(12) % 2, alpha=1, gamma=3)
    assert fast.solve(problem, tol=1e-6).objective == pytest.approx(svm_bound(problem), 1e-4)


def test_where_the_cut_gains_nothing_the_bound_is_still_that_of_20():
    problem = instances.load("xor-4").problem
    assert best_network(problem).lower_bound >= fast.solve(problem).lower_bound
