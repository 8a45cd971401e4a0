"""The suite fails small mistakes, names them, and says nothing that it has not proved."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cvx2
from cvx2 import Problem, check, fast
from cvx2.testing import SolverFailure, check_solver, problems, solver_tests
from cvx2.testing.sampling import MODELS
from tests.testing import home_made
from tests.testing.support import solved

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
QUICK = {
    "max_points": 6,
    "random_cases": 0,
    "shrink": False,
    "diagnose_seconds": 1e3,
}  # some of the default cases


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def failure(solve, **options):
    with pytest.raises(SolverFailure) as caught:
        check_solver(solve, **QUICK | options)
    return caught.value


@pytest.mark.parametrize("weight", ["alpha", "beta", "gamma"])
@pytest.mark.parametrize("factor", [0.9, 1 / 1.1, 1.1])
def test_a_weight_that_is_a_tenth_off_fails_by_a_wide_margin(weight, factor):
    def solve(problem):
        return solved(problem.replace(**{weight: factor * getattr(problem, weight)}), 1e-7)

    trials = failure(solve, cases=f"{weight}-*", diagnose=False).trials
    assert max(trial.verdict.excess for trial in trials) > 3e-3


@pytest.mark.parametrize("factor", [0.99, 1.01])
def test_an_objective_that_is_a_hundredth_off_fails(factor):
    def solve(problem):
        solution = fast.solve(problem, tol=1e-6)
        return {"N": solution.N, "objective": factor * solution.objective}

    assert {trial.fault for trial in failure(solve).trials} == {"false claim"}


@pytest.mark.slow
@pytest.mark.parametrize(("slip", "words"), home_made.SLIPS, ids=lambda x: str(x)[:40])
def test_the_mistake_of_a_home_made_solver_is_named(slip, words):
    cases = ["two-points*", "xor-4", "*-low-6", "classes-*", "orthogonal-6", "conflict-6", "k5-12"]
    error = failure(partial(home_made.solve, **slip), cases=cases, max_points=12)
    assert words in error.explanations[0].text and error.explanations[0].text in str(error)


@pytest.mark.slow
def test_a_solver_with_no_slip_passes_and_a_rough_one_gets_no_explanation():
    assert len(check_solver(home_made.solve, **QUICK)) > 15
    error = failure(lambda p: 0.9 * solved(p) + 0.1 * p.k * np.eye(p.t), cases="*-6")
    assert not error.explanations and "first-layer loss" in str(error)


def test_the_worst_failure_is_shrunk_and_stays_bad():
    def solve(p):
        return p.k * np.eye(p.t) if p.t >= 6 else solved(p, 1e-6) * (1 + 2e-6)

    error = failure(solve, shrink=True, diagnose=False)
    assert error.problem.t == 6 and check(error.problem, solve(error.problem)).excess > 0.05


def test_a_near_miss_names_the_option_and_passes_by_tier():
    def solve(problem):
        return solved(problem, 1e-7) * (1 + 2e-5)

    assert 'feas_tol = 0.0001 or "tier" passes it' in str(failure(solve, diagnose=False))
    trials = check_solver(solve, feas_tol="tier", **QUICK)
    assert all(trial.at(1e-6).fault == "infeasible" for trial in trials)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda p: (solved(p), 1.0), "got a tuple of 2 items"),
        (lambda p: "infeasible", "no answer: its status is 'infeasible'"),
        (lambda p: {"status": "failed"}, "no answer: it has no variable N"),
        (lambda p: {"N": solved(p), "status": "unbounded"}, "is feasible and has an optimum"),
        (lambda p: {"N": solved(p), "objective": "low"}, "objective must be a number"),
    ],
)
def test_an_answer_of_the_wrong_kind_is_named(answer, words):
    assert words in str(failure(answer, cases="xor-4"))


def test_known_failures_pass_and_one_that_is_mended_is_reported():
    with pytest.warns(UserWarning, match="now pass: closed-form/one-point"):
        check_solver(lambda p: np.eye(p.t), known=["closed-form"], max_points=2, random_cases=0)


def test_the_relaxation_has_a_suite_of_its_own():
    assert check_solver(lambda p: fast.solve_relaxed(p, tol=1e-5), relaxed=True, **QUICK)
    assert "binding" in str(failure(solved, relaxed=True, max_points=2, diagnose=False))


test_one_line_makes_a_test_of_each_case = solver_tests(
    lambda p: None if p.t == 1 else solved(p), max_points=2, random_cases=0, known="one-point"
)


@pytest.mark.parametrize("model", MODELS[1:])
def test_a_siblings_solver_passes_and_one_with_another_weight_fails(model):
    options = {"model": model, "random_cases": 2, "max_points": 10}
    assert len(check_solver(lambda p: cvx2.solve(p, tol=1e-4).primal, **options)) == 3

    def wrong(problem):
        name = "beta" if model == "multiple-kernels" else "alpha"
        return cvx2.solve(problem.replace(**{name: 5 * getattr(problem, name)}), tol=1e-4).primal

    error = failure(wrong, shrink=model in ("svm", "multiple-kernels"), **options)
    replay = cvx2.load(error.path)
    assert check(replay, wrong(replay)).fault == "not optimal"
    assert replay.t < 5 or model not in ("svm", "multiple-kernels")


@settings(max_examples=40)
@given(st.sampled_from(MODELS[1:]).flatmap(lambda m: problems(model=m, max_points=7)))
def test_a_siblings_objective_is_bracketed_tightly_at_any_point(problem):
    assert not isinstance(problem, Problem)
    point = problem.feasible(cvx2.solve(problem, tol=0.5).primal)
    below, above = problem.objective_below(point), problem.objective(point)
    assert 0 <= above - below <= 1e-7 * (1 + abs(above))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "slip", "words"),
    [
        ("softmax", lambda p: {"loss": "hinge"}, "the softmax is ignored"),
        ("weights", lambda p: {"sample_weight": None}, "sample_weight left at None"),
        ("weights", lambda p: {"class_weight": None}, "class_weight left at None"),
        ("prior", lambda p: {"affinity": None}, "the prior is ignored"),
        ("prior", lambda p: {"affinity": p.affinity / 2}, "the prior halved"),
    ],
)
def test_a_slip_in_an_option_fails_under_that_option_and_is_named(option, slip, words):
    def solve(problem):
        return solved(problem.replace(**slip(problem)) if problem.options else problem)

    error = failure(solve, options=option, max_points=12)
    assert words in error.explanations[0].text
    assert all(trial.name.startswith(option) for trial in error.trials if trial.fault)


def test_a_solver_that_heeds_the_options_passes():
    groups = ["softmax", "weights", "prior"]
    assert len(check_solver(solved, options=groups, cases=groups)) == 16


@pytest.mark.parametrize("model", ["svm", "logistic", "robust"])
def test_a_siblings_wrong_weight_is_named(model):
    def solve(problem):
        return cvx2.solve(problem.replace(alpha=2 * problem.alpha), tol=1e-7).primal

    error = failure(solve, model=model, random_cases=6, max_points=10)
    assert error.explanations[0].text.startswith("the point is optimal for")
    assert "twice the alpha" in error.explanations[0].text
