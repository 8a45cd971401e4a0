"""`check_solver` passes right solvers, and catches and shrinks wrong ones."""

import signal
import time

import numpy as np
import pytest

from benchmarks.wrong_solvers import WRONG_SOLVERS
from cvx2 import InputError, NotCertifiedWarning, Problem, check, fast, oracle
from cvx2.testing import SolverFailure, cases, check_solver
from cvx2.testing.failures import as_code
from tests.testing.support import TOL, solved


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("solver", "tol"), [(fast, 1e-6), (oracle, 1e-3)])
def test_fast_and_the_oracle_pass(solver, tol, tmp_path):
    trials = check_solver(lambda problem: solver.solve(problem, tol=tol).N, tol=tol, kernels=True)
    assert all(trial.verdict.optimal for trial in trials)
    groups = {trial.name.split("/")[0] for trial in trials}
    assert groups == {"closed-form", "library", "invariance", "random"}
    assert any(trial.problem.X is None for trial in trials)
    assert not list(tmp_path.glob("cvx2-*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fault", "points"),
    [
        ("N >= 0 dropped", "infeasible", 2),
        ("k ignored", "infeasible", 1),
        ("at most 1 units", "not optimal", 2),
        ("unlabelled rows dropped", "not optimal", 3),
        ("gamma left off the regulariser", "not optimal", 2),
        ("unlabelled rows taken to come last", "not optimal", 3),
        ("it stops at ten times the tolerance", "not optimal", 3),
        ("half left off alpha", "not optimal", 2),
        ("-1 taken as the last class", "not optimal", 2),
        ("absent classes dropped", "not optimal", 2),
        ("X centred", "not optimal", 3),
    ],
)
def test_a_wrong_solver_is_caught_and_its_shrunk_problem_replays(name, fault, points):
    solve = WRONG_SOLVERS[name]
    # A subset of the default cases, to save time: what it catches, the default does.
    with pytest.raises(AssertionError) as caught:
        check_solver(solve, tol=TOL, random_cases=0, max_points=6, diagnose=False)
    replay = Problem.load(caught.value.path)
    assert replay.t <= points
    verdict = check(replay, solve(replay), tol=TOL)
    assert verdict.wrong and verdict.reason.startswith(fault)
    assert as_code(replay) in str(caught.value) and str(caught.value.path) in str(caught.value)
    assert as_code(eval(as_code(replay))) == as_code(caught.value.problem)


@pytest.mark.parametrize(
    "case", [*cases.closed_forms(), *cases.invariances()], ids=lambda case: case.name
)
def test_each_claimed_optimum_is_inside_a_certified_bracket(case):
    solution = fast.solve(case.problem, tol=1e-7)
    assert solution.lower_bound <= case.optimum.upper
    assert solution.objective >= case.optimum.lower


@pytest.mark.unix
def test_crashes_hangs_and_bad_answers_are_named_and_the_other_cases_still_run():
    def troubled(problem):
        if problem.t == 1:
            return 1 / 0
        if problem.t == 5:
            while True:
                try:
                    time.sleep(10)
                except Exception:  # a solver's own handler must not swallow the time-out
                    continue
        answers = {2: None, 4: np.ones((4, 3)), 6: np.full((6, 6), np.nan)}
        return answers[problem.t] if problem.t in answers else solved(problem)

    handler = signal.getsignal(signal.SIGALRM)
    with pytest.raises(SolverFailure) as caught:
        check_solver(troubled, timeout=3, max_points=8, random_cases=0, diagnose=False)
    reasons = {trial.problem.t: trial.reason for trial in caught.value.trials}
    assert reasons[1].startswith("crashed: ZeroDivisionError: division by zero (test_check_solver")
    assert reasons[2].startswith("no answer: the solver returned None")
    assert reasons[4].startswith("bad answer: N must have shape (4, 4)")
    assert reasons[5] == "timed out: the solver was stopped after 3 s"
    assert reasons[6].startswith("bad answer: N holds NaN")
    assert all(trial.verdict.optimal for trial in caught.value.trials if trial.problem.t == 8)
    assert all(reasons[t] in str(caught.value) for t in (1, 2, 4, 5))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert signal.getsignal(signal.SIGALRM) == handler
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_a_kernel_problem_shrinks_too():
    def needs_X(problem):
        return solved(problem) + 0 * len(problem.X)

    with pytest.raises(SolverFailure, match=r"Problem\.from_kernel") as caught:
        check_solver(needs_X, kernels=True, max_points=3, random_cases=8)
    assert caught.value.problem.t == 1


def test_an_undecided_case_warns_and_does_not_fail():
    def nearly(problem):  # within feas_tol, and no worse as given, but worse once repaired
        return solved(problem, 1e-9) + (0.01 if problem.k == 2 else 0)

    with pytest.warns(NotCertifiedWarning, match="neither right nor wrong\n.*two-points"):
        check_solver(nearly, tol=1e-6, feas_tol=0.1, max_points=2, random_cases=0)


def test_the_failure_is_raised_even_if_it_cannot_be_saved(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SolverFailure, match="could not be saved") as caught:
        check_solver(lambda problem: None, save_to=tmp_path / "file", max_points=1)
    assert caught.value.path is None


def test_ctrl_c_ends_the_suite():
    def interrupted(problem):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check_solver(interrupted, max_points=1)


@pytest.mark.parametrize(
    "name", ["tol", "feas_tol", "max_points", "random_cases", "seed", "timeout", "diagnose_seconds"]
)
def test_bad_options_are_named(name):
    with pytest.raises(InputError, match=name):
        check_solver(solved, **{name: -1})
