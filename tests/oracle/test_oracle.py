"""The oracle: a general solver's answer, certified, with every way of stopping reached."""

import os
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain
from scipy import sparse

from cvx2 import InputError, Interrupted, NotCertifiedWarning, Problem, SizeError, Status, oracle
from cvx2.core import models
from cvx2.testing import instances
from cvx2.testing.sampling import seeded_problems
from tests.reference.helpers import solved

INSTANCE = instances.load("three-classes-k2-12")
PROBLEM = INSTANCE.problem


def assert_valid(solution, optimum=INSTANCE.optimum):
    again = solution.recheck()
    assert (again.lower, again.upper) == pytest.approx((solution.lower_bound, solution.objective))
    assert solution.lower_bound <= optimum.upper
    assert solution.objective >= optimum.lower


@pytest.fixture
def runs(monkeypatch):
    """The settings of each call to the solver. `runs.fail(n)` may raise in place of call n."""
    real = SolvingChain.solve_via_data

    class Runs(list):
        fail = staticmethod(lambda number: None)

    def spy(self, *args, **keywords):
        seen.append(dict(keywords["solver_opts"]))
        seen.fail(len(seen))
        return real(self, *args, **keywords)

    seen = Runs()
    monkeypatch.setattr(SolvingChain, "solve_via_data", spy)
    return seen


@pytest.mark.parametrize(
    ("name", "solver"),
    [("iris-20", "CLARABEL"), ("singular-kernel-10", "clarabel"), ("binding-8", "SCS")],
)
def test_it_certifies_1e_5_and_agrees_with_the_stored_bracket(name, solver):
    instance = instances.load(name)
    solution = oracle.solve(instance.problem, solver=solver)
    assert solution.status is Status.OPTIMAL
    assert solution.gap == solution.history[-1].gap <= 1e-5
    assert_valid(solution, instance.optimum)


def test_its_gap_is_under_1e_5_on_nine_random_problems_in_ten():
    gaps = np.array([solved(problem).gap for problem in islice(seeded_problems(0), 40)])
    assert (gaps < 1e-5).mean() >= 0.9


def test_sparse_X_gives_the_same_optimum():
    settings = {name: getattr(PROBLEM, name) for name in ("alpha", "beta", "gamma", "k")}
    assert_valid(oracle.solve(Problem(sparse.csr_array(PROBLEM.X), PROBLEM.y, **settings)))


def test_solver_options_give_one_run_and_a_loose_optimal_is_called_inaccurate(runs):
    options = {"eps": 1e-3}
    with pytest.warns(NotCertifiedWarning, match="inaccurate"):
        solution = oracle.solve(PROBLEM, solver="SCS", solver_options=options)
    assert runs == [options] == [{"eps": 1e-3}]
    assert solution.status is Status.INACCURATE
    assert_valid(solution)


def test_retries_keep_the_best_of_each_bound(runs):
    with pytest.warns(NotCertifiedWarning):
        solution = oracle.solve(PROBLEM, tol=1e-15)
    assert len(runs) > 1
    assert solution.lower_bound == max(row.lower_bound for row in solution.history)
    assert solution.objective == min(row.objective for row in solution.history)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"time_limit": 0}, Status.TIME_LIMIT),
        (
            {"solver": "SCS", "tol": 1e-15, "time_limit": 0.2, "solver_options": {"eps": 0.0}},
            Status.TIME_LIMIT,
        ),
        ({"solver_options": {"max_iter": 4}}, Status.ITERATION_LIMIT),
        ({"solver": "SCS", "solver_options": {"max_iters": 3}}, Status.ITERATION_LIMIT),
    ],
)
def test_a_limit_leaves_a_valid_bracket_and_a_warning(options, status):
    with pytest.warns(NotCertifiedWarning):
        solution = oracle.solve(PROBLEM, **options)
    assert solution.status is status
    assert_valid(solution)


def test_ctrl_c_keeps_the_best_point_so_far(runs):
    def interrupt(number):
        if number == 2:
            raise KeyboardInterrupt

    runs.fail = interrupt
    with pytest.raises(Interrupted) as press:
        oracle.solve(PROBLEM, tol=1e-15)
    solution = press.value.solution
    assert solution.status is Status.INTERRUPTED
    assert solution.gap < 1e-4


@pytest.mark.parametrize("kind", [ArithmeticError, type("PanicException", (BaseException,), {})])
def test_a_failed_run_is_retried_and_only_failure_in_all_is_an_error(runs, kind):
    failing = {1}

    def fail(number):
        if number in failing:
            raise kind("no eigenvalues")

    runs.fail = fail
    assert oracle.solve(PROBLEM).status is Status.OPTIMAL
    failing.update(range(100))
    with pytest.raises(oracle.BackendError, match=r"no eigenvalues.*fast\.solve") as caught:
        oracle.solve(PROBLEM)
    assert isinstance(caught.value.__cause__, kind)


def test_a_large_problem_is_refused_before_it_is_factored(monkeypatch):
    monkeypatch.setattr("cvx2.two_layer.oracle.factor", None)
    problem = Problem(np.ones((5000, 3)), np.arange(5000) % 2)
    with pytest.raises(SizeError, match=r"cvx2\.fast\.solve.*max_size=None"):
        oracle.solve(problem)


def test_the_size_limit_counts_the_rank_and_can_be_lifted(monkeypatch):
    small = models.BUILT_IN["two-layer"]._replace(clarabel=18)  # t + r + m is 12 + 4 + 3
    monkeypatch.setitem(models.BUILT_IN, "two-layer", small)
    with pytest.raises(SizeError, match="order 19"):
        oracle.solve(PROBLEM)
    for max_size in (19, None, np.inf):
        assert oracle.solve(PROBLEM, max_size=max_size).status is Status.OPTIMAL


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"solver": "NONESUCH"}, "not installed"),
        ({"solver": "SCIPY"}, "cannot solve an SDP"),
        ({"solver_options": {"speed": 11}}, "speed"),
        ({"solver": "SCS", "solver_options": {"eps": -1}}, "eps"),
        ({"solver_options": 3}, "must be a dict"),
        ({"tol": 0}, "tol"),
        ({"max_size": "big"}, "max_size"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        oracle.solve(PROBLEM, **options)


def test_a_users_own_reference_py_is_named_and_not_run(tmp_path):
    (tmp_path / "reference.py").write_text("raise SystemExit('it was run')")
    script = "from cvx2 import Problem, oracle; oracle.solve(Problem([[1.0]], [0]))"
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONSAFEPATH"}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert "reference.py shadows cvx2's own package" in done.stderr.splitlines()[-1]
