"""The checks of a solver's parts pass any right part, and disprove wrong ones."""

import cvxpy as cp
import numpy as np
import pytest

from cvx2 import InputError, Problem, fast
from cvx2.checking import (
    Outcome,
    check_boosting_direction,
    check_m_step,
    check_minimisers,
    check_subgradient,
    objective,
    subgradient,
)
from tests.two_layer.support import blobs

RNG = np.random.default_rng(0)
PROBLEM = blobs(7, k=2)
BEST = fast.solve(PROBLEM, tol=1e-9)
INNER = 0.7 * BEST.N + 0.6 * np.eye(7)


def assert_disproved(problem, N, G):
    finding = check_subgradient(problem, N, G)
    D = finding.direction
    assert finding.outcome is Outcome.WRONG and not finding
    assert objective(problem, N + D, tol=1e-6) < objective(problem, N) + np.vdot(G, D)


@pytest.mark.parametrize("N", [INNER, BEST.N, np.full((7, 7), 2.0)])
def test_our_subgradient_passes_and_changed_ones_are_disproved(N):
    G = subgradient(PROBLEM, N)
    assert check_subgradient(PROBLEM, N, G)
    for wrong in (-G, PROBLEM.k * G, G + 0.05 * np.eye(7)):
        assert_disproved(PROBLEM, N, wrong)


def test_every_subgradient_at_a_kink_passes():
    # With X = 0, point 1's loss is max(0, 1 - N_10, 1 - N_12), and those tie at N = I.
    problem, N = Problem(np.zeros((3, 1)), [0, -1, -1]), np.eye(3)
    G, move = subgradient(problem, N), np.zeros((3, 3))
    move[1, 0] = move[0, 1] = 1
    move[1, 2] = move[2, 1] = -1
    near = [0.05 * sign * move + G for sign in (1, -1)]
    assert any(check_subgradient(problem, N, other) for other in near)
    assert_disproved(problem, N, G + 2 * move)


def test_at_a_singular_N_the_normal_cone_may_be_added_but_not_taken_off():
    N, v = np.full((7, 7), 2.0), np.array([1.0, -1, 0, 0, 0, 0, 0])
    G = subgradient(PROBLEM, N)
    assert check_subgradient(PROBLEM, N, G - np.outer(v, v))
    assert_disproved(PROBLEM, N, G + 1e3 * np.outer(v, v))


def test_a_large_problem_needs_no_general_solver(monkeypatch):
    monkeypatch.setattr("cvx2.core.oracle.run_solver", None)
    problem = blobs(60)
    N = 0.5 * fast.solve(problem, tol=0.1).N + 0.5 * np.eye(60)
    G = subgradient(problem, N)
    assert check_subgradient(problem, N, G)
    assert_disproved(problem, N, 1.5 * G)


def test_the_inner_minimisers_of_the_literal_form_pass_and_others_do_not():
    p, inverse_root = PROBLEM, np.linalg.inv(np.linalg.cholesky(INNER))
    E, B = cp.Variable(p.X.shape), cp.Variable((7, 2))
    Z, scores = E @ p.X.T, B[p.labelled]
    cost = cp.sum(cp.max(Z - INNER / p.k, axis=0)) - cp.trace(Z)
    cost += cp.sum(cp.max(1 - p.Y + scores, axis=1)) - cp.sum(cp.multiply(p.Y, scores))
    cost += p.alpha / 2 * cp.sum_squares(inverse_root @ E)
    cp.Problem(cp.Minimize(cost + p.beta / 2 * cp.sum_squares(inverse_root @ B))).solve("CLARABEL")
    assert check_minimisers(p, INNER, E=E.value, B=B.value) and check_minimisers(
        p, INNER, B=B.value
    )
    for wrong in ({"E": 1.1 * E.value}, {"B": 0.9 * B.value}):
        assert check_minimisers(p, INNER, **wrong).outcome is Outcome.WRONG
    assert "outside the range" in check_minimisers(p, np.full((7, 7), 2.0), B=B.value).reason
    with pytest.raises(InputError, match=r"B must have shape \(7, 2\)"):
        check_minimisers(p, INNER, B=B.value.T)


def test_the_m_step_is_the_minimiser_that_cvxpy_finds():
    Gamma, M = RNG.normal(size=(7, 7)), cp.Variable((7, 7), nonneg=True)
    cost = cp.sum(cp.multiply(Gamma, M - INNER)) + cp.sum_squares(INNER - M) / (2 * 3)
    cp.Problem(cp.Minimize(cost), [cp.diag(M) == 2]).solve("CLARABEL")
    assert check_m_step(INNER, Gamma, 3, M.value, k=2, tol=1e-5)
    finding = check_m_step(INNER, -Gamma, 3, M.value, k=2, tol=1e-5)
    assert not finding and finding.reason.endswith("Gamma has the wrong sign")


def test_any_least_eigenvector_is_a_boosting_direction():
    G = np.diag([-2.0, -2.0, 0.1, 5.0])
    assert check_boosting_direction(G, [3, -4, 0, 0])
    assert "the largest" in check_boosting_direction(G, [0, 0, 0, 1]).reason
    assert "nearest to 0" in check_boosting_direction(G, [0, 0, 1, 0]).reason
    assert not check_boosting_direction(G, [1, 0, 0.01, 0])
    assert not check_boosting_direction(G, np.zeros(4))
