"""Strategies and assertions that the family's tests share."""

import warnings

import numpy as np
import pytest
from hypothesis import currently_in_test_context, target
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

from cvx2 import NotCertifiedWarning, family

AGREEMENT = 1e-4  # relative, between a fast solver and its oracle
ROUNDING = 1e-9

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
weights = st.floats(-2, 1).map(lambda power: 10**power)


@st.composite
def points(draw, least=2, most=10):
    """Rows of any rank, now and then with a repeated row or a zero one."""
    rng, t = draw(generators), draw(st.integers(least, most))
    X = rng.normal(size=(t, draw(st.integers(1, 12)))) * draw(st.sampled_from([0.3, 1.0, 3.0]))
    if draw(st.integers(0, 3)) == 0:
        X[-1] = X[0] * draw(st.sampled_from([0, 1]))
    return X


def rotated(X):
    return X @ np.linalg.qr(np.random.default_rng(0).normal(size=(X.shape[1],) * 2))[0]


def value(problem, tol=1e-7):
    return family.solve(problem, tol=tol).objective


def assert_agrees_with_oracle(problem, claimed=None):
    """Both solvers certify, and each one's lower bound is below the other's objective.

    `claimed` is a value from `reference` that has passed through none of cvx2's code.
    """
    fast = family.solve(problem, tol=AGREEMENT / 2)
    oracle = family.oracle.solve(problem, tol=AGREEMENT / 2)
    scale = max(abs(oracle.objective), problem.floor)
    if currently_in_test_context():
        target(abs(fast.objective - oracle.objective) / scale, label="disagreement")
    assert fast.status == oracle.status == "optimal"
    assert abs(fast.objective - oracle.objective) <= AGREEMENT * scale
    assert fast.lower_bound <= oracle.objective + ROUNDING * scale
    assert oracle.lower_bound <= fast.objective + ROUNDING * scale
    again = fast.recheck()
    assert again.lower == pytest.approx(fast.lower_bound, abs=ROUNDING * scale)
    assert again.upper == pytest.approx(fast.objective, abs=1e-7 * scale)
    if claimed is not None:
        assert abs(fast.objective - claimed) <= AGREEMENT * scale
    return fast


def assert_early_stops_are_valid(problem, rounds):
    """Wherever the callback ends a solve, its bracket holds the optimum."""
    best = family.solve(problem, tol=AGREEMENT)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotCertifiedWarning)
        early = family.solve(problem, tol=1e-12, callback=lambda row: row.iteration >= rounds)
    slack = ROUNDING * max(abs(best.objective), problem.floor)
    assert early.lower_bound <= best.objective + slack
    assert best.lower_bound <= early.objective + slack


def assert_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {r["check_name"]: repr(r["exception"]) for r in results if r["status"] == "failed"}
    assert not failed
    assert len(results) > 30
