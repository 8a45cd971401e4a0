"""The interior point on an active set, and the regimes that once were slow."""

import numpy as np
import pytest
from sklearn.datasets import load_wine

from cvx2 import Problem, fast, solve
from cvx2.fast.interior import method
from cvx2.fast.settings import Routes
from tests.two_layer.support import assert_certified, assert_overlap, blobs

PROBLEM = blobs(120, n=12)


@pytest.fixture(scope="module")
def whole():
    return solve(PROBLEM, tol=1e-7, routes=Routes(largest_active_set=0.0))


@pytest.fixture
def sizes(monkeypatch):
    """The sizes of the problems that the interior point of a solve works on."""
    found = []
    lifted = method.Lifted
    monkeypatch.setattr(method, "Lifted", lambda s: found.append(s.problem.t) or lifted(s))
    return found


def test_an_active_set_gives_the_optimum_of_all_the_points(whole, sizes):
    solution = solve(PROBLEM, tol=1e-7, routes=Routes(largest_active_set=0.85, active_mass=0.1))
    assert max(sizes) <= 0.85 * PROBLEM.t
    assert_certified(solution)
    assert_overlap(solution, whole)


def test_an_active_set_that_lacks_points_grows(whole, sizes):
    assert_overlap(
        solve(PROBLEM, tol=1e-7, routes=Routes(largest_active_set=0.85, active_mass=2.0)), whole
    )
    assert sizes[0] < sizes[-1]


def test_n_is_thin_where_that_is_as_good():
    solution = fast.solve(blobs(80, n=12, alpha=1.0), tol=1e-6)
    assert solution.history[-1].phase == "interior"  # whose own points have full rank
    assert solution.primal.H.shape[1] < 80 / 3


@pytest.mark.slow
def test_nearly_equal_codes_do_not_stall_the_last_steps():
    assert_certified(
        solve(blobs(120, n=30), tol=5e-8, seed=1, routes=Routes(largest_active_set=0.0))
    )


def test_equal_points_need_few_iterations():
    solution = fast.solve(Problem(np.ones((100, 2)), np.arange(100) % 2), tol=1e-4)
    assert len(solution.history) < 60


def test_the_wine_table_is_solved_as_it_comes():
    X, y = load_wine(return_X_y=True)
    assert_certified(fast.solve(Problem(X[::3], np.where(np.arange(60) % 2, y[::3], -1)), tol=1e-5))
