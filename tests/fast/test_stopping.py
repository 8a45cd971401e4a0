"""Statuses, limits, history, seeds and warm starts."""

import pickle
from dataclasses import astuple
from functools import partial
from itertools import count, pairwise

import numpy as np
import pytest

from cvx2 import InputError, Interrupted, NotCertifiedWarning, Problem, SizeError, Status, fast
from cvx2.fast import budget
from cvx2.fast.interior import newton
from cvx2.fast.settings import Routes
from tests.two_layer.support import assert_certified, assert_overlap, blobs

PROBLEM = blobs(40)


@pytest.fixture(scope="module", autouse=True)
def both_phases():
    """At this size the interior point would otherwise run alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cvx2.fast.settings.ROUTES", Routes(few_rows=0))
        yield


@pytest.fixture(scope="module")
def truth():
    return fast.solve(PROBLEM, tol=1e-7)


def stopped(status, problem=PROBLEM, match=None, **options):
    with pytest.warns(NotCertifiedWarning, match=match or status):
        solution = fast.solve(problem, **options)
    assert solution.status == status
    assert_certified(solution)
    return solution


def test_each_row_of_history_is_what_a_solve_stopped_there_can_prove(truth):
    rows = truth.history
    assert [row.iteration for row in rows] == list(range(len(rows)))
    assert all(before.seconds <= after.seconds for before, after in pairwise(rows))
    assert {row.phase for row in rows} == {"multipliers", "interior"} and rows[0].gap > 1e-2
    for row in rows[1:-1:4]:
        early = stopped(Status.INTERRUPTED, tol=1e-7, callback=partial(has_reached, row))
        proved = early.recheck()
        assert proved.lower >= row.lower_bound * (1 - 1e-9)
        if early.history[-1].phase == "end":  # a last certificate has done better
            continue
        assert row.lower_bound == pytest.approx(proved.lower, rel=1e-9)
        assert proved.upper <= row.objective * (1 + 1e-9)  # tidying the point can gain a little
        assert row.objective - proved.upper <= 0.5 * (row.objective - row.lower_bound)
    assert (rows[-1].lower_bound, rows[-1].objective) == (truth.lower_bound, truth.objective)


def has_reached(target, row):
    return row.iteration == target.iteration


@pytest.mark.parametrize("method", fast.METHODS)
def test_a_seed_fixes_the_result(method):
    first, again, other = (fast.solve(PROBLEM, tol=0.1, method=method, seed=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.N, again.N)
    assert first.lower_bound == again.lower_bound != other.lower_bound


@pytest.mark.parametrize("phase", ["multipliers", "interior"])
def test_a_callback_can_stop_either_phase(phase, truth):
    solution = stopped(Status.INTERRUPTED, tol=1e-7, callback=lambda row: row.phase == phase)
    assert [row.phase for row in solution.history].count(phase) == 1
    assert_overlap(solution, truth)


def test_ctrl_c_inside_a_step_keeps_the_best_point(monkeypatch, truth):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(newton.NewtonSystem, "solve", interrupt)
    with pytest.raises(Interrupted) as press:
        fast.solve(PROBLEM, tol=1e-7)
    solution = pickle.loads(pickle.dumps(press.value)).solution  # as from a joblib worker
    assert solution.status == "interrupted" and solution.gap < 0.2
    assert_certified(solution)
    assert_overlap(solution, truth)


@pytest.mark.parametrize("solve", [fast.solve, fast.solve_relaxed])
def test_a_press_in_the_last_iteration_is_not_lost(solve):
    def press(progress):
        if progress.gap <= 0.1:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        solve(PROBLEM, tol=0.1, callback=press)
    solution = caught.value.solution
    assert solution.status == "optimal" and solution.problem is PROBLEM
    assert solution.relaxed == (solve is fast.solve_relaxed)


@pytest.mark.parametrize("method", fast.METHODS)
@pytest.mark.parametrize("problem", [PROBLEM, blobs(8)], ids=repr)
def test_no_time_at_all_still_gives_a_bracket(method, problem):
    solution = stopped(Status.TIME_LIMIT, problem, method=method, time_limit=0)
    assert solution.history[-1].gap == solution.gap


def test_the_time_limit_is_kept_in_both_phases(monkeypatch, truth):
    """On a clock that ticks once for each look at it, so that the machine's speed is no matter."""
    ticks = count()
    monkeypatch.setattr("cvx2.core.status.time.perf_counter", lambda: next(ticks) / 1000)
    whole = fast.solve(PROBLEM, tol=1e-7)
    stopped(Status.TIME_LIMIT, tol=1e-7, time_limit=0.1 * whole.seconds)

    def jump_in_the_second_phase(row):
        if row.phase == "interior":
            while next(ticks) % 100_000:
                pass

    solution = stopped(
        Status.TIME_LIMIT, tol=1e-7, time_limit=50, callback=jump_in_the_second_phase
    )
    assert [row.phase for row in solution.history].count("interior") == 1
    assert_overlap(solution, truth)
    for limit in (0.25 * whole.seconds, 0.8 * whole.seconds):
        assert stopped(Status.TIME_LIMIT, tol=1e-7, time_limit=limit).seconds < limit + 0.02


def test_an_unreachable_tolerance_ends_by_itself():
    assert stopped(Status.STALLED, blobs(24), tol=1e-17).gap < 1e-7


def test_the_iteration_limit_is_reported(monkeypatch):
    monkeypatch.setattr("cvx2.fast.settings.ROUTES", Routes(admm_rounds=3))
    history = stopped(Status.ITERATION_LIMIT, method="admm").history
    assert [row.phase for row in history].count("admm") == 3


def test_a_second_phase_that_does_not_fit_is_not_started(monkeypatch):
    monkeypatch.setattr("cvx2.fast.settings.ROUTES", Routes(rounds=20))
    problem = blobs(120, n=30)
    memory = budget.admm_bytes(problem, problem.t)
    options = {"match": "raise max_memory", "tol": 1e-9, "max_memory": memory}
    solution = stopped(Status.ITERATION_LIMIT, problem, **options)
    assert {row.phase for row in solution.history} - {"end"} == {"multipliers"}


@pytest.mark.parametrize("method", fast.METHODS)
def test_too_many_points_are_refused_with_what_would_fit(method):
    problem = Problem(np.zeros((400_000, 2)), np.arange(400_000) % 2)
    with pytest.raises(SizeError, match=r"About \d{3},\d{3} points would fit"):
        fast.solve(problem, method=method)


@pytest.mark.parametrize(
    "options",
    [
        {"tol": 0},
        {"tol": np.nan},
        {"method": "newton"},
        {"time_limit": -1},
        {"callback": 3},
        {"seed": "x"},
        {"max_memory": 0},
        {"threads": 0},
        {"warm_start": np.eye(40)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        fast.solve(PROBLEM, **options)


def test_a_warm_start_must_fit(truth):
    for problem in (blobs(30), blobs(40, n=5), Problem.from_kernel(np.eye(40), PROBLEM.y)):
        with pytest.raises(InputError, match="does not fit"):
            fast.solve(problem, warm_start=truth)


def test_a_solved_problem_needs_no_more_work(truth):
    assert len(fast.solve(PROBLEM, tol=1e-6, warm_start=truth).history) == 1


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [False, True])
@pytest.mark.parametrize("change", ["alpha", "points", "labels"])
def test_a_warm_start_saves_rounds_and_changes_no_answer(change, kernel):
    data = blobs(80, n=12)

    def first(t):
        X, y = data.X[:t], data.y[:t]
        return Problem.from_kernel(X @ X.T, y) if kernel else Problem(X, y)

    problem = first(80)
    earlier = {
        "alpha": problem.replace(alpha=0.15),
        "points": first(76),
        "labels": problem.replace(y=np.where(np.arange(80) < 2, -1, problem.y)),
    }[change]
    warm = fast.solve(problem, tol=0.1, warm_start=fast.solve(earlier, tol=0.03))
    cold = fast.solve(problem, tol=0.1)
    assert_overlap(warm, cold)
    assert len(warm.history) < len(cold.history)


def test_a_callback_sees_each_iterate_and_history_keeps_none():
    problem, seen = blobs(20), []
    solution = fast.solve(problem, callback=seen.append)
    assert seen[-1].rank > 1 and list(map(astuple, seen)) == list(map(astuple, solution.history))
    for row in seen:
        assert problem.upper_bound(row.primal)[0] == pytest.approx(row.objective)
        assert problem.lower_bound(row.dual)[0] == pytest.approx(row.lower_bound)
        assert np.allclose(row.N, row.primal.H @ row.primal.H.T)
    assert not hasattr(solution.history[0], "N")
