"""From an answer to a verdict: its point and its claims, measured against the optimum."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from cvx2.checking import measuring
from cvx2.checking.answer import Answer, as_answer
from cvx2.checking.duals import dual_claim
from cvx2.checking.verdict import FEAS_TOL, Claim, FeasTol, Outcome, Term, Tolerances, Verdict
from cvx2.core.problem import BaseProblem
from cvx2.core.solution import require_same_problem
from cvx2.core.solving import AnySolution, run
from cvx2.core.status import Monitor, Status
from cvx2.numerics.ball import Bracket
from cvx2.two_layer.problem import Problem

TIGHTEST = 1e-9  # no solve is asked for a smaller gap than this
_CHEAP_POINTS = 400  # up to this size, it costs little to solve to more digits than tol needs

_NO_OPTIMUM = re.compile("infeasible|unbounded", re.IGNORECASE)


class Optimum(NamedTuple):
    """Proved bounds on the optimum, and a point whose objective is near the upper bound."""

    bracket: Bracket
    point: Any

    @classmethod
    def of(cls, solution: AnySolution) -> Self:
        return cls(solution.bracket, solution.primal)


def check(
    problem: BaseProblem[Any, Any],
    N: Any,
    *,
    tol: float = 1e-3,
    feas_tol: FeasTol = FEAS_TOL,
    solution: AnySolution | None = None,
    time_limit: float | None = None,
    objective: float | None = None,
    lower_bound: float | None = None,
    dual: Any = None,
    relaxed: bool = False,
) -> Verdict:
    """Decide whether N is an optimal answer to the problem, with a proof either way.

    A claim that is disproved makes the answer wrong. Multipliers that prove a valid but weak bound
    do not.

    Parameters
    ----------
    problem : Problem, or a sibling's problem
        The problem that N is meant to solve.
    N : array, primal or mapping
        The t x t latent kernel or, for a sibling, its primal point. It may also be a mapping that
        has the point under "N" (or "primal"), beside any of the claims "objective", "lower_bound",
        "dual" and "status".
    tol : float, default 1e-3
        How far F(N), the objective at N, may be above the optimum, as a fraction of F(N).
    feas_tol : float or "tier", default 1e-6
        How far N may violate each constraint, as a fraction of k. "tier" makes it equal to `tol`.
    solution : Solution, optional
        A solution of the same problem, whose bounds are recomputed and used. Without one, the
        problem is solved to a gap of tol/10 or less. If that decides nothing and there are at most
        400 points, it is solved again to tol/1000.
    time_limit : float, optional
        The number of seconds after which the verdict rests on the bounds reached so far.
    objective : float, optional
        A claim that this is F(N), to within `tol`.
    lower_bound : float, optional
        A claim that no feasible point has a lower objective than this, to within `feas_tol`.
    dual : multipliers, optional
        A claim that these multipliers satisfy the constraints of the dual problem.
    relaxed : bool, default False
        Whether to judge N for the paper's additional relaxation, which drops N >= 0 and asks only
        for diag N <= k.

    Returns
    -------
    Verdict
        The outcome and its evidence. It is true exactly when the answer is proved optimal.
    """
    monitor = Monitor(tol, time_limit)
    tol = monitor.tol
    answer = as_answer(problem, N, objective=objective, lower_bound=lower_bound, dual=dual)
    cheap = problem.t <= _CHEAP_POINTS
    tolerances = Tolerances.of(tol, feas_tol, tol / (1e3 if cheap else 10))
    target = problem.relaxation() if relaxed else problem

    def verdict_from(optimum: Optimum) -> Verdict:
        return judge(target, answer, optimum, tolerances, lambda: monitor.remaining <= 0)

    if solution is not None:
        require_same_problem(problem, solution)
        bracket = replace(solution.as_stated(), problem=target, relaxed=False).recheck()
        return verdict_from(Optimum(bracket, solution.primal))
    # A claimed lower bound may be off by only feas_tol, so disproving it needs the optimum to that
    # accuracy.
    aim = tol if answer.lower_bound is None or not cheap else min(tol, tolerances.feas_tol)
    first = solve_quietly(target, aim / 10, max(0.0, monitor.remaining / 2))
    verdict = verdict_from(Optimum.of(first))
    if verdict.outcome is not Outcome.UNDECIDED or first.status is not Status.OPTIMAL or not cheap:
        return verdict
    second = solve_quietly(target, tol / 1e3, max(0.0, monitor.remaining))
    return verdict_from(Optimum.of(min(first, second, key=lambda each: each.gap)))


def judge(
    problem: BaseProblem[Any, Any],
    answer: Answer,
    optimum: Optimum,
    tolerances: Tolerances,
    out_of_time: Callable[[], bool] = lambda: False,
) -> Verdict:
    """The verdict on a validated answer."""
    tol = tolerances.tol
    upper = optimum.bracket.upper
    with np.errstate(all="ignore"):  # whatever overflows gives no bound
        if isinstance(problem, Problem):
            # If F(N) is far above the optimum, more digits of it are slow and change no verdict.
            rough = problem.t > _CHEAP_POINTS and answer.objective is None
            fields, point = measuring.measure_kernel(
                problem, answer.point, tolerances, out_of_time, upper if rough else math.inf
            )
            ours, best = (measuring.terms(problem, each) for each in (point, optimum.point))
            fields["terms"] = {name: Term(ours[name], best[name]) for name in ours}
        else:
            fields = measuring.measure_primal(problem, answer.point)
    verdict = Verdict(
        **fields,
        lower_bound=optimum.bracket.lower,
        upper_bound=upper if fields.get("relaxed") else min(upper, fields["objective"]),
        tol=tol,
        feas_tol=tolerances.feas_tol,
        tiered=tolerances.tiered,
        dimacs=answer.dimacs,
        digits=answer.digits,
    )
    return replace(verdict, claims=dict(_claims(problem, answer, verdict)))


def solve_quietly(problem: Any, tol: float, time_limit: float | None = None) -> AnySolution:
    """Solve with no warning if `tol` is missed, for callers that use the bounds as they are."""
    return run(problem, Monitor(max(tol, TIGHTEST), time_limit, warning=None))


def _claims(
    problem: BaseProblem[Any, Any], answer: Answer, verdict: Verdict
) -> Iterator[tuple[str, Claim]]:
    """The claims that the answer makes, given the verdict on its point."""

    def above(high: float, low: float) -> float:
        """The fraction by which `high` exceeds `low`. It is at most 1, and is 1 for NaN."""
        return 1.0 if np.isnan(high - low) else min(1.0, Bracket(low, high, problem.floor).gap)

    value = answer.objective
    if value is not None:
        off = max(above(value, verdict.objective_upper), above(verdict.objective_lower, value))
        text = f"the objective is given as {value:.8g}, but is {verdict.objective:.8g}"
        yield "objective", Claim(text, off)
    value = answer.lower_bound
    if value is not None:
        text = f"the lower bound {value:.10g} is above a feasible value, {verdict.upper_bound:.10g}"
        yield "lower_bound", Claim(text, above(value, verdict.upper_bound), strict=True)
    if answer.dual is not None:
        yield "dual", dual_claim(problem, answer.dual, verdict)
    if answer.status is not None:
        text = f"the status is {answer.status!r}, but the problem is feasible and has an optimum"
        yield "status", Claim(text, float(bool(_NO_OPTIMUM.search(answer.status))))
