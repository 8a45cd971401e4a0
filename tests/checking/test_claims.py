"""Terms, places, claims, the relaxation, and the explanations of one N."""

import numpy as np
import pytest
from hypothesis import given, settings

from cvx2 import InputError, Problem, check, family, fast
from cvx2.checking import diagnose, objective, wrong_axis
from cvx2.numerics.spectral import psd_factor
from cvx2.testing import instances, problems
from tests.testing import home_made
from tests.two_layer.support import blobs

PROBLEM = blobs(8, beta=2.0, gamma=3.0, k=2)
BEST = fast.solve(PROBLEM, tol=1e-8)
PAIR = Problem(np.zeros((2, 1)), [0, 1], gamma=16)  # F = s + 16/s for s = 2 - 2 N_01, while s > 1


def test_the_terms_are_those_of_the_closed_form():
    terms = check(PAIR, [[1, 0.25], [0.25, 1]]).terms
    assert [term.answer for term in terms.values()] == pytest.approx(
        [1.5, 0, 0, 16 / 1.5], abs=1e-4
    )
    assert [term.optimum for term in terms.values()] == pytest.approx([2, 0, 0, 8], abs=1e-2)


def test_a_violation_has_its_place():
    N = BEST.N
    N[2, 5] = N[5, 2] = -0.5
    N[4, 4] = 3
    verdict = check(PROBLEM, N, solution=BEST)
    assert (verdict.places["nonnegative"], verdict.places["diagonal"]) == ((2, 5), (4, 4))
    assert "N >= 0 by 0.5 at N[2, 5]" in verdict.reason


def test_true_claims_pass_in_every_spelling():
    claims = {"objective": BEST.objective, "lower_bound": BEST.lower_bound}
    parts = {f"dual_{name}": part for name, part in BEST.dual._asdict().items()}
    assert check(PROBLEM, BEST.N, dual=tuple(BEST.dual), **claims)
    verdict = check(PROBLEM, {"N": BEST.N, "status": "Solved", "steps": 7} | claims | parts)
    assert verdict and verdict.claims.keys() == {"objective", "lower_bound", "dual", "status"}


@pytest.mark.parametrize(
    "claim",
    [
        {"objective": -123},
        {"objective": np.nan},
        {"objective": np.inf},
        {"objective": 1.002 * BEST.objective},
        {"lower_bound": (1 + 1e-5) * BEST.objective},
        {"dual": BEST.dual._replace(Omega=1e9 * BEST.dual.Omega)},
    ],
)
def test_a_false_claim_makes_a_right_N_wrong(claim):
    verdict = check(PROBLEM, BEST.N, **claim)
    assert verdict.wrong and verdict.false_claims.keys() == claim.keys()
    assert verdict.reason.startswith("false claim")


def test_the_relaxation_allows_negative_entries_and_prices_a_low_diagonal():
    N = fast.solve_relaxed(PAIR, tol=1e-7).N
    assert N[0, 1] < -0.9 and check(PAIR, N, relaxed=True) and check(PAIR, N).fault == "infeasible"
    verdict = check(PAIR, 0.5 * N, relaxed=True)
    assert verdict.fault == "not optimal"
    assert verdict.objective == pytest.approx(objective(PAIR, 0.5 * N), rel=1e-5)
    assert "diag N <= k" in check(PAIR, 2 * N, relaxed=True).reason


def test_the_wrong_kind_of_argument_is_named():
    with pytest.raises(InputError, match=r"got str; open a file with cvx2\.load"):
        check("problem.dat-s", BEST.N)
    with pytest.raises(InputError, match=r"primal must have shape \(1, 1\)"):
        check(family.SVMProblem([[1.0], [-1.0]], [1, -1]), np.eye(2))
    with pytest.raises(InputError, match="got str"):
        diagnose("problem.npz", np.eye(1))


def test_a_siblings_infeasible_primal_is_wrong():
    _, _, problem, solution, _ = instances.load("multiple-kernels-10")
    mu, c = solution.primal
    assert check(problem, {"primal.mu": mu, "primal.c": c[:, None]}, dual=solution.dual)
    assert check(problem, (mu + 1, c)).fault == "infeasible"


def test_one_N_is_explained_with_the_weight_that_it_suits():
    problem = instances.load("alpha-high-6").problem
    N = fast.solve(problem.replace(alpha=2.4), tol=1e-8).N
    texts = [each.text for each in diagnose(problem, N)]
    assert "N is optimal for alpha = 2.4, twice the alpha given" in texts


@settings(max_examples=10)
@given(problems(max_points=6))
def test_a_right_N_has_no_explanation(problem):
    assert diagnose(problem, fast.solve(problem, tol=1e-4).N) == []


@pytest.mark.parametrize(
    ("slip", "layer"), [("first max along rows", "first"), ("second max down columns", "second")]
)
def test_the_bounds_along_the_wrong_axis_hold_and_close(slip, layer):
    N, axis = home_made.solve(PROBLEM, slip), wrong_axis.Axis(layer, own_inside=False)
    assert 0 <= wrong_axis.gap(PROBLEM, psd_factor(N / PROBLEM.k), axis) < 1e-5
    assert wrong_axis.gap(PROBLEM, BEST.primal.H, axis) > 1e-3
    assert wrong_axis.gap(PROBLEM, BEST.primal.H, axis._replace(own_inside=True)) >= 0


@pytest.mark.parametrize("change", [{"y": 1e9 * np.arange(8)}, {"Lambda": PROBLEM.Y}])
def test_a_valid_bound_that_falls_short_is_weak_and_not_false(change):
    verdict = check(PROBLEM, BEST.N, dual=BEST.dual._replace(**change))
    assert verdict.optimal and verdict.weak_claims.keys() == {"dual"} and "weak" in verdict.reason


@pytest.mark.parametrize(
    ("name", "slip", "words"),
    [
        ("y", lambda y: -y, "the sign of y"),
        ("P", lambda P: -P, "the sign of P"),
        ("Omega", lambda Omega: Omega.T, "Omega transposed"),
        ("Lambda", lambda Lambda: 7 * Lambda, "Lambda divided by gamma"),
        ("y", lambda y: y / 3, "y multiplied by k"),
    ],
)
def test_a_slip_in_the_dual_is_named(name, slip, words):
    problem = blobs(8, n=2, beta=9.0, gamma=7.0, k=3)
    best = fast.solve(problem, tol=1e-8)
    dual = best.dual._replace(**{name: slip(getattr(best.dual, name))})
    verdict = check(problem, best.N, dual=dual, solution=best)
    assert verdict.wrong and words in verdict.reason
