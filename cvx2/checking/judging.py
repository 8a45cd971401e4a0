"""From a bare N to a verdict: measure, repair, evaluate, and compare with the optimum."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cvx2 import certificate
from cvx2.checking.verdict import Outcome, Verdict
from cvx2.core.scaling import scaling_fault
from cvx2.core.solution import require_same_problem
from cvx2.core.solving import AnySolution, run, uninterrupted
from cvx2.core.status import Monitor, Status
from cvx2.core.validation import positive_number
from cvx2.numerics.arrays import EPS, Array
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.bounds import best_upper_bound, feasible_point
from cvx2.two_layer.evaluation import evaluate, validated_kernel_of
from cvx2.two_layer.problem import Problem, TwoLayerSolution
from cvx2.two_layer.witness import Primal

FEAS_TOL = 1e-6
TIGHTEST = 1e-9  # no solve is asked for more
_CHEAP_POINTS = 400  # up to here, digits beyond those that tol needs cost little
_LONG_POINT_REPAIR = 1e-7  # the most by which separating long points may move an entry of N/k


def check(
    problem: Problem,
    N: Any,
    *,
    tol: float = 1e-3,
    feas_tol: float = FEAS_TOL,
    solution: TwoLayerSolution | None = None,
    time_limit: float | None = None,
) -> Verdict:
    """Judge the t x t latent kernel N as an answer to (20).

    Parameters
    ----------
    tol : float
        How far above the optimum F(N) may be, as a share of F(N).
    feas_tol : float
        How far each constraint may be broken, as a share of k.
    solution : Solution, optional
        A solution of the same problem, whose bounds are recomputed and used. Without one, the
        problem is solved at tol/10, and once more at tol/1000 if that decides nothing.
    time_limit : float, optional
        Seconds, after which the verdict rests on the bounds reached so far.
    """
    monitor = Monitor(tol, time_limit)
    tol, feas_tol = monitor.tol, positive_number("feas_tol", feas_tol)
    N = validated_kernel_of(problem, N)

    cheap = problem.t <= _CHEAP_POINTS
    accuracy = tol / (1e3 if cheap else 10)

    def verdict_from(optimum: Bracket) -> Verdict:
        return judge(problem, N, optimum, tol, feas_tol, accuracy, lambda: monitor.remaining <= 0)

    if solution is not None:
        require_same_problem(problem, solution)
        return verdict_from(certificate.certify(problem, solution.primal, solution.dual))
    first = solve_quietly(problem, tol / 10, time_limit=max(0.0, monitor.remaining / 2))
    verdict = verdict_from(first.bracket)
    settled = verdict.outcome is not Outcome.UNDECIDED
    if settled or first.status is not Status.OPTIMAL or not cheap:
        return verdict
    second = solve_quietly(problem, tol / 1e3, time_limit=max(0.0, monitor.remaining))
    return replace(
        verdict,
        lower_bound=max(verdict.lower_bound, second.lower_bound),
        upper_bound=min(verdict.upper_bound, second.objective),
    )


def judge(
    problem: Problem,
    N: Array,
    optimum: Bracket,
    tol: float,
    feas_tol: float,
    accuracy: float,
    out_of_time: Callable[[], bool] = lambda: False,
) -> Verdict:
    """The verdict on a validated N, given a proved bracket, with F(N) found to `accuracy`."""
    k, symmetric = problem.k, (N + N.T) / 2
    violations = {
        "symmetric": float(np.abs(N - N.T).max()),
        "psd": max(0.0, -float(np.linalg.eigvalsh(symmetric)[0])),
        "nonnegative": max(0.0, -float(N.min())),
        "diagonal": float(np.abs(N.diagonal() - k).max()),
    }
    H = psd_factor(symmetric)
    if scaling_fault(problem.data, problem.a, tol):
        # Large data can use an eigenvalue that doubles cannot show in N, so N is given them all.
        H = np.hstack([H, math.sqrt(k * problem.t * EPS) * np.eye(problem.t)])
    H = feasible_point(Primal(H, H[:0], H[:0])).H
    at = evaluate(problem, H, max(accuracy, TIGHTEST / 10), out_of_time)
    with np.errstate(all="ignore"):  # whatever overflows gives no bound
        upper, (H, _, _) = best_upper_bound(problem, at.point, most=_LONG_POINT_REPAIR)
        # The repair is ours, so whatever it added to F is not held against the caller.
        lower = np.minimum(at.slack.value_at(H), at.slack.value_near(symmetric))
    return Verdict(
        violations=violations,
        repair_distance=float(np.abs(k * H @ H.T - N).max()),
        objective=upper,
        objective_lower=float(np.fmax(lower, -np.inf)),
        lower_bound=optimum.lower,
        upper_bound=min(optimum.upper, upper),
        tol=tol,
        feas_tol=feas_tol,
        k=k,
    )


def solve_quietly(problem: Problem, tol: float, time_limit: float | None = None) -> AnySolution:
    """A solve whose bracket speaks for itself: no warning, and Ctrl-C is passed on."""
    return uninterrupted(run(problem, Monitor(max(tol, TIGHTEST), time_limit, warning=None)))
