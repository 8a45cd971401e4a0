"""The suite and a trace on solvers that iterate: a bug is named, and stopping early is not."""

from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

from cvx2 import InputError, fast
from cvx2.checking import Trace, diagnose
from cvx2.cli import main
from cvx2.testing import SolverFailure, check_solver, instances
from tests.testing.iterative import BUGS, primal_dual, splitting

PROBLEM = instances.load("beta-high-6").problem
BEST = fast.solve(PROBLEM, tol=1e-8).N


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def failure(solve, **options):
    with pytest.raises(SolverFailure) as caught:
        check_solver(solve, diagnose_seconds=1e3, **options)
    return caught.value


@pytest.mark.slow
@pytest.mark.parametrize("solve", [primal_dual, splitting])
@pytest.mark.parametrize("budget", [1, 3, 10, 25, 60, 150, 400, 1000, 2000, 5000])
def test_a_correct_solver_is_never_blamed(solve, budget):
    error = failure(partial(solve, iterations=budget), shrink=False)
    assert not error.explanations and "iterate longer" in str(error)
    if budget == 5000:  # enough for most cases; a first-order method never finishes them all
        assert np.mean([trial.verdict.at(1e-3).gap <= 1e-3 for trial in error.trials]) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_named(bug):
    error = failure(partial(primal_dual, iterations=2000, bug=bug), shrink=False)
    assert BUGS[bug] in error.explanations[0].text and "iterate longer" not in str(error)


def test_one_unconverged_answer_gets_the_advice_to_iterate():
    problem = instances.load("alpha-high-6").problem
    found = diagnose(problem, primal_dual(problem, 8000), feas_tol=1e-3)
    assert found and all("iterate longer" in each.text for each in found)


def test_a_real_failure_is_not_shrunk_to_a_tiny_violation():
    def solve(p):
        return (1 + 2e-6) * fast.solve(p.replace(beta=3 * p.beta), tol=1e-7).N

    assert (
        "not optimal even once repaired" in str(failure(solve, cases="beta-*")).split("shrunk")[1]
    )


def traced(iterates):
    trace = Trace(PROBLEM)
    for N in iterates:
        trace(N)
    return trace


def towards(end, shares):
    return [end + share * (np.eye(6) * PROBLEM.k - end) for share in shares]


def test_a_trace_gives_the_rate():
    geometric = traced(towards(BEST, 0.9 ** np.arange(100))).trend
    slow = traced(towards(BEST, 1 / np.arange(1, 60))).trend
    assert geometric.kind == slow.kind == "converging" and "so far" in slow.text
    assert (
        18 <= int(geometric.text.split()[-2]) <= 26 and -1.3 < float(slow.text.split()[-1]) < -0.6
    )


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_trace_sees_a_stall(noise):
    shares = np.maximum(0.5 ** np.arange(60), 0.2) + noise * np.cos(np.arange(60) * 2)
    trend = traced(towards(BEST, shares.clip(0, 1))).trend
    assert trend.kind == "stalled" and not trend.explanations


@pytest.mark.parametrize("bug", [None, "wrong axis", "swapped"])
def test_a_trace_follows_a_real_solver(bug):
    primal_dual(PROBLEM, 4000, bug, watch=(trace := Trace(PROBLEM)))
    assert trace.rows[-1].iteration == 4000 and len(trace.rows) < 80
    assert trace.trend.kind == ("elsewhere" if bug else "converging")
    assert bug is None or BUGS[bug] in str(trace)
    for ax in trace.plot(Figure().subplots(1, 2)):
        assert ax.lines[1].get_ydata()[-1] == trace.rows[-1].gap


@pytest.mark.parametrize("steps", [5, 100, 3000])
@pytest.mark.parametrize("rate", [0.999, 0.99999, 1 - 1e-9])
@pytest.mark.parametrize("start", ["ones", "twice the beta", "no signs", "0.7 alpha"])
def test_a_slow_solver_never_goes_elsewhere_even_from_a_mistakes_optimum(start, rate, steps):
    starts = {
        "twice the beta": PROBLEM.replace(beta=2 * PROBLEM.beta),
        "no signs": PROBLEM.relaxation(),
        "0.7 alpha": PROBLEM.replace(alpha=0.7 * PROBLEM.alpha),
    }
    first = fast.solve(starts[start], tol=1e-7).N if start in starts else np.ones((6, 6))
    trend = traced(BEST + rate**n * (first - BEST) for n in range(steps)).trend
    assert trend.kind != "elsewhere" and not trend.explanations


def test_a_slow_solver_is_told_its_rate():
    trend = traced(towards(BEST, 0.999 ** np.arange(100))).trend
    assert "progress is slow" in trend.text and "falls tenfold every" in trend.text


def test_iterates_that_rest_where_no_mistake_explains_them_have_only_stalled():
    end = 0.7 * BEST + 0.3 * np.eye(6)
    assert traced(towards(end, 0.5 ** np.arange(60))).trend.kind == "stalled"


def test_a_trace_copies_its_iterates_and_an_empty_one_says_so():
    with pytest.raises(InputError, match="empty"):
        Trace(PROBLEM).plot(Figure().subplots(1, 2))
    trace = traced([N := BEST.copy()])
    N[:] = 0
    assert trace.verdict.optimal


def test_the_command_takes_a_sequence_in_the_order_of_its_numbers(tmp_path, capsys):
    for n, N in enumerate(towards(BEST, 0.3 ** np.arange(12))):
        np.save(f"N{n}.npy", N)
    files = sorted(path.name for path in tmp_path.iterdir())
    assert main(["check", "beta-high-6", *files, "--plot", "course.png"]) == 0
    assert "converging to the optimum" in capsys.readouterr().out
    assert (tmp_path / "course.png").stat().st_size > 1e3
    assert main(["check", "beta-high-6", "N0.npy", "N1.npy"]) == 1
