"""A verdict is about the answer as given: our repair neither helps it nor hurts it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cvx2
from cvx2 import Problem, check, family
from cvx2.checking import measuring
from cvx2.checking.rational import exact
from cvx2.numerics.definite import is_exactly_psd
from tests.numerics.support import generators
from tests.soak import verdicts
from tests.soak.exact import is_psd

pytestmark = pytest.mark.filterwarnings("ignore::cvx2.NotCertifiedWarning")
Y = np.array([0, 0, 1, 1])
CLASSES = (Y[:, None] == Y) * 1.0  # on XOR, F is 4.5 at every scale


@pytest.mark.parametrize("scale", [1e-12, 1, 1e7, 1e9, 1e12])
def test_an_exactly_feasible_N_is_judged_as_it_is(scale):
    problem = Problem(scale * verdicts.XOR, Y)
    verdict = check(problem, CLASSES, objective=4.5)
    assert (verdict.objective_lower, verdict.objective) == pytest.approx((4.5, 4.5), rel=1e-5)
    assert verdict.fault == "not optimal" and not verdict.false_claims and verdict.distance == 0


def test_a_true_claim_about_a_nearly_feasible_N_is_not_held_against_its_repair():
    verdict = check(Problem(1e7 * verdicts.XOR, Y), CLASSES * (1 + 2e-16), objective=4.5)
    assert not verdict.false_claims and 0 < verdict.distance < 1e-6


def test_a_verdict_says_when_it_holds_for_a_point_nearby():
    problem = Problem(verdicts.XOR, Y)
    N = cvx2.solve(problem, tol=1e-7).N
    moved = check(problem, N + 1e-8 * np.eye(4))
    assert moved.optimal and "once N is moved by" in moved.reason and moved.distance < 1e-7
    inside = check(problem, np.where(np.eye(4), 1, N * (1 - 1e-8)), feas_tol=1e-30)
    assert inside.optimal and "moved" not in inside.reason and inside.violation == 0


def test_optimal_never_rests_on_a_point_beyond_feas_tol():
    problem = Problem(np.zeros((3, 1)), [0, 1, 2], gamma=16)  # whose optimum is the identity
    verdict = check(problem, np.eye(3) + 9e-7 * np.array([[0, -1, 1], [-1, 0, 0], [0, 0, 0]]))
    assert verdict.optimal and verdict.distance <= verdict.feas_tol < verdict.repair_distance
    assert not replace(verdict, distance=verdict.repair_distance).optimal


@pytest.mark.parametrize("entry", [0, 1e-30])
def test_a_tiny_entry_does_not_make_a_robust_answer_wrong(entry):
    X = np.random.default_rng(0).normal(size=(10, 2))
    problem = family.RobustProblem(X, np.append(1e8, X[1:] @ [0.3, -0.2]))
    M = cvx2.solve(problem, tol=1e-6).primal.copy()
    M[0] = M[:, 0] = 0
    M[0, 0] = entry
    assert check(problem, M).optimal
    M[0, 1] = 1e-40  # no longer symmetric, so that it has to be repaired
    assert not check(problem, M).wrong


@given(generators, st.integers(1, 12), st.integers(1, 12), st.sampled_from([4, 53]))
def test_exact_semidefiniteness_agrees_with_elimination_in_fractions(rng, t, rank, bits):
    V = np.round(rng.standard_normal((t, rank)) * 2.0**bits)[rng.integers(t, size=t)]
    V *= rng.random((t, 1)) < 0.9
    S = V @ V.T
    assert is_exactly_psd(S) == is_psd(exact(S))
    assert bits == 53 or is_exactly_psd(S)


@pytest.mark.parametrize("seed", range(19, 19 + len(verdicts.KINDS)))
def test_rational_arithmetic_confirms_each_verdict(seed):
    rows = verdicts.trial(seed)
    assert len(rows) >= 4 and not [finding for *_, findings in rows for finding in findings]


def test_the_soak_notices_a_verdict_that_rests_on_the_repair(monkeypatch):
    monkeypatch.setattr(measuring, "meets_entrywise_rules", lambda *_: False)
    monkeypatch.setattr(verdicts, "drawn", lambda *_: Problem(1e9 * verdicts.XOR, Y))
    assert any(findings for *_, findings in verdicts.trial(0))
