"""The machinery for large t, switched on at a size where the dense answer is known."""

import numpy as np
import pytest
from scipy import sparse

from cvx2 import NotCertifiedWarning, Problem, fast
from cvx2.two_layer.slack import Slack
from cvx2.two_layer.space import Space
from tests.two_layer.support import assert_certified, assert_overlap, blobs

PROBLEM = blobs(150, n=30, alpha=0.3)
FIRST_PHASE_ONLY = 8e6  # bytes


@pytest.fixture(scope="module")
def truth():
    return fast.solve(PROBLEM, tol=1e-3)


@pytest.fixture
def large(monkeypatch, truth):
    for module in ("two_layer.bounds", "fast.bounding", "fast.search"):
        monkeypatch.setattr(f"cvx2.{module}.DENSE_ORDER", 50)
    monkeypatch.setattr("cvx2.fast.first_phase.multipliers._SAMPLED_FROM", 100)
    monkeypatch.setattr("cvx2.numerics.factors.MAX_SPARSE_FACTOR", 10)


def test_the_slack_is_formed_only_to_confirm_a_bound(large, truth, monkeypatch):
    calls = []

    def count(name):
        original = getattr(Slack, name)

        def counted(slack, *args):
            if slack.problem is PROBLEM:  # and not the small sample that gives the start
                calls.append(name)
            return original(slack, *args)

        monkeypatch.setattr(Slack, name, counted)

    count("formed")
    count("confirm")
    solution = fast.solve(PROBLEM, tol=3e-2, max_memory=FIRST_PHASE_ONLY)
    assert 0 < calls.count("formed") == calls.count("confirm") < len(solution.history)
    assert_certified(solution)
    assert_overlap(solution, truth)


def test_a_wrong_eigenvalue_estimate_never_becomes_a_bound(large, truth, monkeypatch):
    def too_low(self, y, start, steps, kernel_times):
        return np.full(start.shape[1], 1e-12), np.linalg.qr(start)[0]

    monkeypatch.setattr(Slack, "ritz_pairs", too_low)
    with pytest.warns(NotCertifiedWarning):
        solution = fast.solve(
            PROBLEM, tol=1e-4, max_memory=FIRST_PHASE_ONLY, callback=lambda p: p.iteration > 12
        )
    Omega, Lambda, P, y = solution.dual
    S = Slack(PROBLEM, Omega, Lambda, P).matrix + np.eye(PROBLEM.t)
    assert np.linalg.eigvalsh(np.diag(y) - S)[0] > -1e-12
    assert_overlap(solution, truth)


def test_sparse_x_serves_unfactored(large, truth):
    spread = sparse.csr_array(PROBLEM.X) @ sparse.eye_array(30, 20_000, k=9_000)
    problem = Problem(spread, PROBLEM.y, alpha=0.3)
    solution = fast.solve(problem, tol=5e-2)
    assert sparse.issparse(Space(problem).R)
    assert len(solution.primal.W) == 20_000
    assert_certified(solution)
    assert_overlap(solution, truth)


def test_a_problem_past_every_switch_is_certified():
    assert_certified(fast.solve(blobs(720, n=150, alpha=1.0), tol=0.3))
