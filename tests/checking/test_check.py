"""`cvx2.check`, F(N) and its subgradient."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import cvx2
from cvx2 import InputError, Problem, SizeError, check, fast
from cvx2.checking import Outcome, objective, subgradient
from cvx2.numerics.factors import factor
from cvx2.testing import feasible_kernels, instances, problems
from cvx2.two_layer import margin_qp
from reference import lemmas

INSTANCE = instances.load("three-classes-k2-12")
PROBLEM, SOLUTION, BEST = INSTANCE.problem, INSTANCE.solution, INSTANCE.solution.N
# X = 0 and one point in each class: with s = 2 - 2 N_12, F = s + 1/s while s >= 1/4.
PAIR = Problem(np.zeros((2, 1)), [0, 1], beta=0.25, gamma=4.0)


def pair(s):
    return np.array([[1, 1 - s / 2], [1 - s / 2, 1]])


@st.composite
def with_kernels(draw, count=1, **options):
    problem = draw(problems(**options))
    return problem, *(draw(feasible_kernels(problem.t, k=problem.k)) for _ in range(count))


@given(with_kernels(max_points=8))
def test_F_is_the_sum_of_the_lemmas_right_sides(case):
    problem, N = case
    # Clarabel needs the data near unit scale, and (cX, c^2 alpha) has the same value.
    made = factor(problem.data, problem.a)
    c = 1 / np.sqrt(problem.alpha + made.squares.max(initial=0.0))
    R = np.pad(c * made.R, ((0, 0), (0, 1)))
    first = lemmas.lemma_2_right(N, R, c**2 * problem.alpha, problem.k)
    second = lemmas.lemma_1_right(N, problem.y, problem.n_classes, problem.beta)
    room = 1e-6 * (1 + problem.gamma)
    assert objective(problem, N) == pytest.approx(
        first + problem.gamma * second, rel=1e-6, abs=room
    )


@given(with_kernels(2))
def test_the_subgradient_supports_F(case):
    problem, N, M = case
    with warnings.catch_warnings():
        # A kernel in mixed units can leave the eighth digit unproved. The inequality must hold.
        warnings.filterwarnings("ignore", r"stopped \(ill_scaled\)")
        G = subgradient(problem, N)
        at_N = objective(problem, N)
        at_M = objective(problem, M)
    assert np.array_equal(G, G.T)
    rounding = 1e-14 * problem.k * np.abs(G).sum()
    support = (1 - 1e-8) * at_N + np.vdot(G, M - N)
    assert at_M >= support - rounding


def test_the_subgradient_matches_finite_differences_off_the_constraints():
    generator = np.random.default_rng(0)
    H, D = generator.standard_normal((12, 30)) / 4, generator.standard_normal((12, 12))
    N, step = H @ H.T, 1e-5
    ahead, behind = (objective(PROBLEM, N + s * D, tol=1e-11) for s in (step, -step))
    slope = (ahead - behind) / (2 * step)
    assert np.vdot(subgradient(PROBLEM, N), D) == pytest.approx(slope, rel=1e-4)


def test_F_has_its_closed_forms():
    for s in (0.5, 1, 2, 4):  # 4 is singular, with a negative entry
        assert objective(PAIR, pair(s)) == pytest.approx(s + 1 / s, rel=1e-8)
    assert objective(PAIR, pair(0)) == pytest.approx(8)  # equal codes: both labels are lost
    assert objective(PAIR, np.zeros((2, 2))) == pytest.approx(10)
    with pytest.raises(InputError, match="PSD"):
        objective(PAIR, pair(5))


def test_a_working_set_reaches_the_stored_optimum_of_a_larger_problem(monkeypatch):
    instance = instances.load("wine-30")
    value = objective(instance.problem, instance.solution.N, tol=1e-9)
    assert instance.optimum.lower <= value <= instance.optimum.upper * (1 + 1e-9)
    monkeypatch.setattr(margin_qp, "_MAX_ENTRIES", 0)  # as for thousands of points: ADMM alone
    assert objective(instance.problem, instance.solution.N, tol=1e-3) == pytest.approx(value, 1e-3)


def test_an_optimal_N_is_optimal():
    verdict = cvx2.check(PROBLEM, BEST.tolist(), tol=1e-6)
    assert verdict and verdict.optimal and verdict.feasible and not verdict.wrong
    assert verdict.lower_bound <= INSTANCE.optimum.upper
    assert verdict.objective == pytest.approx(SOLUTION.objective, rel=1e-8)
    assert verdict.gap == pytest.approx(1 - verdict.lower_bound / verdict.objective, abs=1e-15)
    assert check(PROBLEM, sparse.csr_array(BEST), solution=SOLUTION)


@pytest.mark.parametrize(("share", "outcome"), [(0.98, "optimal"), (1.02, "wrong")])
def test_the_line_between_right_and_wrong_is_at_tol(share, outcome):
    value = 2 / (1 - share * 1e-3)  # the optimum is 2, at s = 1
    verdict = check(PAIR, pair((value + np.sqrt(value**2 - 4)) / 2), tol=1e-3)
    assert verdict.feasible
    assert verdict.outcome == outcome


@pytest.mark.parametrize(
    ("N", "name", "size"),
    [
        ([[1, 0.5], [0.4, 1]], "symmetric", 0.1),
        ([[1, 1.25], [1.25, 1]], "psd", 0.25),
        ([[1, -0.3], [-0.3, 1]], "nonnegative", 0.3),
        ([[1, 0.5], [0.5, 1.5]], "diagonal", 0.5),
        ([[0, 0], [0, 0]], "diagonal", 1),
    ],
)
def test_each_constraint_has_its_worst_violation(N, name, size):
    verdict = check(PAIR, N)
    assert verdict.violations == pytest.approx(dict.fromkeys(verdict.violations, 0) | {name: size})
    assert verdict.outcome is Outcome.WRONG and not verdict.feasible and not verdict
    assert verdict.reason.startswith("infeasible")
    assert verdict.objective >= 2 - 1e-9  # the repaired N is feasible


def test_a_slightly_infeasible_N_is_repaired_and_feas_tol_is_its_own():
    noisy = BEST + 1e-7 * np.random.default_rng(0).uniform(-1, 1, BEST.shape)
    verdict = check(PROBLEM, noisy, tol=1e-4, solution=SOLUTION)
    assert verdict.optimal
    assert 1e-8 < verdict.repair_distance < 1e-6
    assert check(PROBLEM, noisy, tol=0.5, feas_tol=1e-9, solution=SOLUTION).wrong


def test_what_the_repair_costs_is_not_called_wrong():
    N = pair(1) + 0.01  # the same distance between the codes, so the same F as the optimum's
    verdict = check(PAIR, N, tol=1e-6, feas_tol=0.1)
    assert verdict.objective > 2 * (1 + 1e-5)  # scaling the diagonal back to 1 changes it
    assert verdict.outcome is Outcome.UNDECIDED


def test_loose_bounds_leave_a_good_N_undecided():
    verdict = check(PROBLEM, BEST, tol=1e-6, solution=fast.solve(PROBLEM, tol=0.1))
    assert verdict.outcome is Outcome.UNDECIDED
    assert not verdict.optimal and not verdict.wrong
    assert check(PROBLEM, BEST, time_limit=0).outcome is Outcome.UNDECIDED


def test_a_solutions_stored_numbers_are_not_trusted():
    lying = replace(SOLUTION, lower_bound=1e3, objective=1e3)
    assert check(PROBLEM, 2 * np.eye(12), solution=lying).wrong
    assert check(PROBLEM, BEST, solution=replace(SOLUTION, objective=1e-3)).optimal


@pytest.mark.parametrize(
    ("N", "options", "cause"),
    [
        (BEST[:6, :6], {}, r"shape \(12, 12\).*got \(6, 6\)"),
        (BEST.ravel().tolist(), {}, r"got \(144,\)"),
        (np.where(np.eye(12), np.nan, BEST), {}, r"NaN or infinity \(first at index \(0, 0\)"),
        (BEST * 1e200, {}, "may have diverged"),
        (BEST + 0j, {}, "real numbers"),
        (SOLUTION, {}, r"pass solution\.N"),
        (None, {}, "got None"),
        (BEST, {"tol": 0}, "tol"),
        (BEST, {"feas_tol": -1}, "feas_tol"),
        (BEST, {"solution": BEST}, "must be a cvx2.Solution"),
        (BEST, {"solution": replace(SOLUTION, problem=PROBLEM.replace(beta=9))}, "beta differs"),
    ],
)
def test_bad_input_is_named(N, options, cause):
    with pytest.raises(InputError, match=cause):
        check(PROBLEM, N, **options)


def test_too_many_points_are_refused_before_N_is_looked_at():
    with pytest.raises(SizeError, match="3000"):
        check(Problem(np.ones((3001, 1)), np.arange(3001) % 2), None)
