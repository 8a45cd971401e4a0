"""The shared quadratic programme, against CVXPY and against its own witnesses."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvx2.numerics import simplex_qp
from cvx2.numerics.simplex_qp import Block, Simplices
from cvx2.numerics.spectral import psd_factor


@st.composite
def programmes(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    t, m = draw(st.integers(1, 8)), draw(st.integers(1, 5))
    X, V = rng.normal(size=(t, draw(st.integers(0, 9)))), rng.normal(size=(m, m))
    G = psd_factor(V[:, 1:] @ V[:, 1:].T) if draw(st.booleans()) else None
    mask = rng.random((t, m)) < 0.5
    feasible = draw(
        st.sampled_from(
            [
                Simplices(),
                Simplices((Block(sign=-1),), offset=np.eye(m)[rng.integers(m, size=t)]),
                Simplices((Block(mask, at_most=True), Block(~mask, -1, at_most=True))),
                Simplices((Block(mask),)),
                Simplices((Block(mask, at_most=True, total=rng.uniform(1, 9, (t, 1))),)),
            ]
        )
    )
    a = 10 ** draw(st.floats(-2, 2))
    return rng.normal(size=(t, m)), psd_factor(X @ X.T), G, a, feasible


def by_cvxpy(C, F, G, a, feasible):
    D, constraints = feasible.offset, []
    for mask, sign, at_most, total in feasible.blocks:
        mask = np.ones(C.shape, bool) if mask is None else mask
        P = cp.Variable(C.shape, nonneg=True)
        mass, limit = cp.sum(P, axis=1), (mask.any(axis=1)[:, None] * total)[:, 0]
        constraints += [mask * total >= P, mass <= limit if at_most else mass == limit]
        D = D + sign * P
    G = np.eye(C.shape[1]) if G is None else G
    quadratic = cp.sum_squares(F.T @ D @ G) if F.size and G.size else 0
    objective = cp.Maximize(cp.sum(cp.multiply(C, D)) - quadratic / (2 * a))
    return cp.Problem(objective, constraints).solve(solver="CLARABEL")


@given(programmes())
def test_the_bracket_closes_on_the_general_solvers_value(programme):
    bracket = simplex_qp.solve(*programme, tol=1e-7, floor=1.0).bracket
    assert bracket.gap <= 1e-7
    assert by_cvxpy(*programme) == pytest.approx(bracket.upper, rel=1e-6, abs=1e-6)


@given(programmes(), st.integers(1, 20))
def test_an_early_stop_returns_the_witnesses_of_its_bounds(programme, iterations):
    C, F, G, a, feasible = programme
    result = simplex_qp.solve(*programme, max_iterations=iterations)
    G = np.eye(C.shape[1]) if G is None else G
    assert result.iterations <= iterations
    np.testing.assert_allclose(feasible.project(result.D), result.D, atol=1e-9)
    np.testing.assert_allclose(F.T @ result.coefficients @ G / a, result.W, atol=1e-9)
    lower = np.vdot(C, result.D) - np.sum((F.T @ result.D @ G) ** 2) / (2 * a)
    upper = a * np.sum(result.W**2) / 2 + feasible.support(C - F @ result.W @ G.T)
    assert (lower, upper) == pytest.approx((result.bracket.lower, result.bracket.upper))


def test_a_warm_start_saves_iterations():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(40, 6)), np.eye(3)[rng.integers(3, size=40)]
    F, feasible = psd_factor(X @ X.T), Simplices((Block(sign=-1),), offset=Y)
    cold = simplex_qp.solve(Y, F, None, 1.0, feasible, tol=1e-5)
    warm = simplex_qp.solve(Y, F, None, 1.001, feasible, tol=1e-5, warm_start=cold)
    assert warm.bracket.gap <= 1e-5
    assert warm.iterations < cold.iterations / 2
