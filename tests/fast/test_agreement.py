"""The fast methods against the reference: brackets must overlap, and must be narrow."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings, target
from scipy import sparse

from cvx2 import NotCertifiedWarning, Problem, fast, oracle, solve
from cvx2.fast.settings import Routes
from cvx2.testing.sampling import seeded_problems
from cvx2.testing.strategies import problems
from reference import lifted, literal
from tests.fast.routes import ROUTES
from tests.reference.helpers import arrays_of, settings_of
from tests.two_layer.support import (
    assert_agree,
    assert_certified,
    assert_overlap,
    blobs,
    objective_by_loops,
)

EXAMPLES = settings().max_examples
any_gap = pytest.mark.filterwarnings("ignore::cvx2.NotCertifiedWarning")  # gaps are asserted


@any_gap
@given(problems())
def test_auto_reaches_1e_7_and_overlaps_the_oracle(problem):
    solution = fast.solve(problem, tol=1e-7)
    assert solution.gap <= 1e-7
    assert_certified(solution)
    assert_agree(solution, oracle.solve(problem))


def literal_value(*arrays, **weights):
    return literal.problem_20(*arrays, **weights).solve()


def lifted_value(*arrays, **weights):
    statement = lifted.problem_20(*arrays, **weights)
    return statement.cost_scale * statement.problem.solve(solver="CLARABEL")


@pytest.mark.parametrize("statement", [literal_value, lifted_value])
@pytest.mark.parametrize(("method", "tol"), [("auto", 1e-7), ("admm", 1e-3)])
@given(problem=problems(max_points=8, degenerate=False))
def test_each_method_has_the_value_of_each_statement(statement, method, tol, problem):
    """The statement's value has passed through none of cvx2's code, not even the certificate."""
    X, y, m = arrays_of(problem)
    unit = np.sqrt(problem.a)  # Clarabel needs the data near unit scale
    value = statement(X / unit, y, m, **settings_of(problem) | {"alpha": problem.k})
    solution = fast.solve(problem, method=method, tol=tol)
    target(abs(solution.objective / value - 1), label="disagreement")
    assert solution.lower_bound * (1 - 1e-5) <= value <= solution.objective * (1 + 1e-5)


@pytest.mark.slow
@any_gap
def test_the_oracle_is_sharp_enough_for_the_overlap_to_mean_something():
    gaps = []
    for problem in islice(seeded_problems(1), 2 * EXAMPLES):
        truth = oracle.solve(problem)
        assert_overlap(fast.solve(problem, tol=1e-7), truth)
        gaps.append(truth.gap)
    assert np.mean(np.array(gaps) < 1e-5) >= 0.9


@any_gap
@pytest.mark.parametrize("route", ROUTES)
@given(problem=problems())
def test_each_route_meets_the_oracle(route, problem):
    routes, tol = ROUTES[route]
    solution = solve(problem, tol=tol, routes=routes)
    assert solution.history[0].phase == ("interior" if routes.few_rows else "multipliers")
    assert solution.gap <= tol
    assert_certified(solution)
    assert_agree(solution, oracle.solve(problem))


@pytest.mark.slow
@any_gap
def test_the_first_phase_alone_closes_in_on_the_oracle(admm_only):
    gaps = []
    for problem in islice(seeded_problems(2), EXAMPLES):
        solution = solve(
            problem, callback=lambda row: row.iteration >= 60, routes=Routes(few_rows=0)
        )
        assert {row.phase for row in solution.history} - {"end"} == {"multipliers"}
        assert_overlap(solution, oracle.solve(problem))
        gaps.append(solution.gap)
    assert np.mean(np.array(gaps) <= 1e-3) >= 0.8


@pytest.mark.slow
@any_gap
def test_admm_gives_a_valid_bracket_wherever_it_stops_and_soon_a_narrow_one():
    gaps = []
    for problem in islice(seeded_problems(3), EXAMPLES // 2):
        early = fast.solve(problem, method="admm", tol=1e-2, callback=lambda p: p.iteration >= 15)
        assert_certified(early)
        assert_overlap(early, fast.solve(problem, tol=1e-7))
        gaps.append(early.gap)
    assert np.median(gaps) < 0.1


@settings(max_examples=EXAMPLES // 2)
@given(problems(min_points=17, max_points=30))
def test_more_points_reach_1e_6_with_and_without_admm(problem):
    alone = fast.solve(problem, tol=1e-6)
    assert_certified(alone)
    assert_overlap(alone, solve(problem, tol=1e-6, routes=Routes(few_rows=0)))


@pytest.mark.parametrize(
    "problem",
    [blobs(18, m=3, k=2), blobs(18, n=2, alpha=0.05, beta=10.0)],
    ids=["three classes", "N >= 0 binds"],
)
def test_each_first_order_method_converges_alone(problem, admm_only):
    truth = oracle.solve(problem)
    admm = fast.solve(problem, method="admm", tol=1e-2)
    first = fast.solve(problem, tol=1e-2)
    assert {row.phase for row in first.history} == {"multipliers"}
    assert_overlap(truth, admm, first)
    for solution in (admm, first):
        assert solution.objective == pytest.approx(objective_by_loops(problem, *solution.primal))


@pytest.mark.parametrize("n", [3, 40], ids=["tall", "wide"])
def test_dense_sparse_and_kernel_input_agree(n):
    X, y = blobs(20, n=n).X.clip(0), blobs(20, n=n).y
    forms = [Problem(X, y), Problem(sparse.csr_array(X), y), Problem.from_kernel(X @ X.T, y)]
    solutions = [fast.solve(problem, tol=1e-7) for problem in forms]
    assert_overlap(*solutions)
    for problem, solution in zip(forms, solutions, strict=True):
        assert solution.objective == pytest.approx(objective_by_loops(problem, *solution.primal))


@given(problems(max_points=8))
def test_the_relaxation_never_exceeds_problem_20(problem):
    relaxed = fast.solve_relaxed(problem, tol=1e-6)
    assert_certified(relaxed)
    assert relaxed.lower_bound <= fast.solve(problem, tol=1e-6).objective


@pytest.mark.parametrize(("t", "beta", "k"), [(1, 1.0, 1), (6, 5.0, 1), (9, 20.0, 2), (18, 5.0, 1)])
def test_the_relaxation_agrees_with_its_own_statement(t, beta, k):
    problem = blobs(t, n=2, seed=3, alpha=0.2, beta=beta, k=k)
    statement = literal.additional_relaxation(
        problem.X, problem.y, 2, alpha=0.2, beta=beta, gamma=1.0, k=k
    )
    relaxed = fast.solve_relaxed(problem, tol=1e-7)
    assert relaxed.objective == pytest.approx(statement.solve(), rel=1e-5)
    if t > 1:  # the dropped constraint matters here
        assert relaxed.N.min() < -0.01
        assert relaxed.objective < 0.999 * fast.solve(problem, tol=1e-7).lower_bound


def test_unscaled_data_is_solved_too():
    problem = blobs(48)
    assert_certified(fast.solve(Problem(200 * problem.X, problem.y), tol=1e-3))


def test_data_whose_squares_nearly_overflow_is_solved_or_still_gets_a_bracket():
    problem = blobs(17)
    long, vast = (
        Problem(np.vstack([s * problem.X[0], problem.X[1:]]), problem.y) for s in (1e8, 1e99)
    )
    assert_overlap(fast.solve(long, tol=1e-6), fast.solve(vast, tol=1e-6))
    with pytest.warns(NotCertifiedWarning):
        huge = fast.solve(
            Problem(1e60 * problem.X, problem.y), callback=lambda p: p.iteration >= 10
        )
    assert_certified(huge)


@pytest.mark.parametrize("seed", range(4))
def test_admm_lets_a_multiplier_that_overshot_fall_again(seed):
    X = [[0.5, 0.5], [-0.5, -1], [1, -1], [0.5, -1.5], [-1, -1]]
    problem = Problem(X, [0, 0, 1, -1, 1], alpha=0.2, beta=3, gamma=6)
    assert len(fast.solve(problem, method="admm", seed=seed).history) < 60
