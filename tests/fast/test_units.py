"""Targets and columns in any units, and rows that repeat, are ordinary input."""

import numpy as np
import pytest
from scipy import sparse

from cvx2 import Problem, fast
from cvx2.fast.interior import method
from cvx2.fast.reduction import duplicates
from cvx2.fast.settings import Routes
from tests.two_layer.support import assert_certified, assert_overlap


def clouds(t, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, t)
    X = rng.standard_normal((t, 4))
    X[:, 0] += 2 * y - 1
    y[t // 2 :] = -1
    return X, y


@pytest.mark.parametrize("t", [10, 30])
@pytest.mark.parametrize("unit", [1e-8, 1e-3, 1e4, 1e8])
def test_targets_times_c_with_gamma_over_c_squared_have_the_same_optimum(t, unit):
    X = clouds(t)[0]
    usual, scaled = (
        fast.solve(Problem(X, c * np.tanh(X[:, 0]), gamma=c**-2, loss="squared"), tol=1e-7)
        for c in (1, unit)
    )
    assert scaled.objective == pytest.approx(usual.objective, rel=2e-7)


@pytest.mark.parametrize("t", [10, 30])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-3), (2000, 10), (0, 1e4), (0, 1e8)])
def test_targets_of_any_size_are_certified(t, offset, unit):
    X = clouds(t)[0]
    problem = Problem(X, offset + unit * np.tanh(X[:, 0]), loss="squared")
    assert_certified(fast.solve(problem, tol=1e-6))


@pytest.mark.parametrize("loss", ["hinge", "softmax"])
@pytest.mark.parametrize("gamma", [1e-4, 1e3, 1e6, 1e9])
def test_so_is_any_gamma(loss, gamma):
    solution = fast.solve(Problem(*clouds(10), gamma=gamma, loss=loss), tol=1e-6)
    assert {row.phase for row in solution.history} == {"interior"}


CHANGES = {
    "a column times 1e3": lambda X: X * [1, 1, 1, 1e3],
    "a column times 1e7": lambda X: X * [1, 1, 1, 1e7],
    "an offset of 1e4": lambda X: X + 1e4,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_large_direction_gives_many_digits_on_few_points(change):
    X, y = clouds(25)
    assert_certified(fast.solve(Problem(CHANGES[change](X), y), tol=1e-6))


@pytest.mark.parametrize("change", CHANGES)
def test_and_a_rough_gap_on_many_from_a_few_rounds_and_a_small_core(change, monkeypatch):
    sizes = []
    lifted = method.Lifted
    monkeypatch.setattr(method, "Lifted", lambda s: sizes.append(s.problem.t) or lifted(s))
    X, y = clouds(400)
    solution = fast.solve(Problem(CHANGES[change](X), y), tol=0.1)
    assert_certified(solution)
    assert len(solution.history) < 60 and max(sizes) < 150


@pytest.mark.parametrize("t", [701, 6000])
@pytest.mark.parametrize("form", ["dense", "sparse", "weights"])
def test_repeated_rows_are_solved_as_one_at_any_size(t, form):
    X, y = clouds(30)
    rng = np.random.default_rng(t)
    rows = rng.integers(30, size=t)
    f = rng.choice([0, 0.5, 1.7], t) * (rows != 3) if form == "weights" else np.ones(t)
    problem = Problem(sparse.csr_array(X[rows]) if form == "sparse" else X[rows], y[rows])
    problem = problem.replace(sample_weight=f) if form == "weights" else problem
    solution = fast.solve(problem, tol=1e-5)
    assert {row.phase for row in solution.history} == {"interior"}
    assert solution.dual.Omega.nnz < 30 * t and solution.recheck().gap <= 1e-5
    counted = fast.solve(Problem(X, y, sample_weight=np.bincount(rows, f)), tol=1e-7)
    assert solution.objective == pytest.approx(counted.objective, rel=2e-5)


def test_a_warm_start_does_not_keep_equal_points_apart():
    X, y = clouds(25)
    problem = Problem(X, y).subset(np.arange(200) % 25)
    cold = fast.solve(problem, tol=1e-5)
    warm = fast.solve(problem, tol=1e-6, warm_start=cold)
    assert {row.phase for row in warm.history} == {"interior"}
    assert_overlap(warm, cold)


def test_each_copy_gets_its_share_of_a_multiplier():
    rng = np.random.default_rng(0)
    group = np.array([0, 1, 0, 2, 1, 0, 2, 2, 2])
    weights = rng.random(9) * (np.arange(9) != 6)
    shares = weights / np.bincount(group, weights)[group]
    M = rng.random((3, 3))
    divided = duplicates._divided(M, group, shares).toarray()
    member = group[:, None] == np.arange(3)
    np.testing.assert_allclose(divided @ member, shares[:, None] * M[group], atol=1e-15)
    np.testing.assert_allclose(member.T @ divided, M[:, group] * shares, atol=1e-15)


def test_rows_that_differ_in_a_small_column_beside_a_large_one_stay_apart():
    X = np.column_stack([np.full(40, 1e9), np.arange(40) % 4 * 1e-3])
    assert duplicates.merger(Problem(X, np.zeros(40)), Routes()).part.f.tolist() == [10] * 4
