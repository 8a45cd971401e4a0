"""The entry points, and the checks of their arguments.

`solve` calls `core.solving.run`, the loop that every model shares. That finds `candidates` in the
table of `core.models`, and takes iterations from it until the certified gap is within tol.
"""

from dataclasses import replace

import numpy as np

from cvx2.core import limits, solving
from cvx2.core.errors import InputError
from cvx2.core.solution import Interrupted
from cvx2.core.solving import Best
from cvx2.core.status import Callback, Monitor
from cvx2.core.validation import choice, positive_number
from cvx2.fast import schedule, settings
from cvx2.fast.budget import require_memory
from cvx2.fast.first_order.start import check_warm_start
from cvx2.fast.reduction.duplicates import merger
from cvx2.fast.settings import Routes
from cvx2.fast.workspace import Steps, Workspace
from cvx2.numerics.arrays import Array, is_sparse, without_empty_columns
from cvx2.numerics.data import Features
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import Problem, TwoLayerSolution

METHODS = ("auto", "admm")
MAX_MEMORY = limits.SOLVE_BYTES


def solve(
    problem: Problem,
    *,
    tol: float = 1e-3,
    method: str = "auto",
    time_limit: float | None = None,
    warm_start: TwoLayerSolution | None = None,
    callback: Callback | None = None,
    seed: int | None = 0,
    max_memory: float = MAX_MEMORY,
    threads: int | None = None,
) -> TwoLayerSolution:
    """Solve problem (20) to a certified relative gap of `tol`.

    A solve that ends sooner returns its best point and its true gap, with a `NotCertifiedWarning`
    and a status that says why. Ctrl-C raises `cvx2.Interrupted`, whose `solution` is that point.

    Parameters
    ----------
    problem : Problem
        The instance of problem (20).
    tol : float
        The relative gap, (objective - lower bound)/objective, at which to stop.
    method : "auto" or "admm"
        "auto" chooses between ADMM with boosting and an interior-point method, and may hand over
        from the first to the second. "admm" is the paper's Algorithms 1 and 2 alone. It is slower,
        and good for about three digits.
    time_limit : float, optional
        The seconds allowed. It is the only thing that makes the result depend on the clock.
    warm_start : Solution, optional
        An earlier solution to start from. It may be for other penalties or labels, or for fewer
        points if those are this problem's first points.
    callback : function, optional
        Called with a `Progress` after each iteration. It stops the solve by returning True.
    seed : int or None
        The seed of the solver's random choices. The same int gives the same result on the same
        machine, and None takes a fresh seed.
    max_memory : float
        The memory allowed, in bytes. A problem that needs more is refused with a `SizeError`, and a
        phase that needs more is not started.
    threads : int, optional
        The most threads to use. By default it is as many as BLAS is allowed: all cores, or this
        process's share of them under joblib.

    Returns
    -------
    Solution
        The best feasible point, the multipliers that prove its lower bound, and the status.
    """
    options = {"method": method, "warm_start": warm_start, "seed": seed, "max_memory": max_memory}
    return solving.run(two_layer(problem), Monitor(tol, time_limit, callback), threads, **options)


def solve_relaxed(
    problem: Problem,
    *,
    tol: float = 1e-3,
    method: str = "auto",
    time_limit: float | None = None,
    warm_start: TwoLayerSolution | None = None,
    callback: Callback | None = None,
    seed: int | None = 0,
    max_memory: float = MAX_MEMORY,
    threads: int | None = None,
) -> TwoLayerSolution:
    """Solve the paper's additional relaxation: N >= 0 is dropped, and diag N <= k.

    Its value is at most that of (20), and its N may have negative entries. Raising a diagonal entry
    of N never raises the objective, so some optimum has diag N = k. That is imposed exactly, in
    place of the paper's softmax penalty. A solve that ends early is reported as in
    `cvx2.fast.solve`.

    Parameters
    ----------
    problem : Problem
        The instance of problem (20).
    tol : float
        The relative gap, (objective - lower bound)/objective, at which to stop.
    method : "auto" or "admm"
        "auto" chooses between ADMM with boosting and an interior-point method, and may hand over
        from the first to the second. "admm" is the paper's Algorithms 1 and 2 alone. It is slower,
        and good for about three digits.
    time_limit : float, optional
        The seconds allowed. It is the only thing that makes the result depend on the clock.
    warm_start : Solution, optional
        An earlier solution to start from. It may be for other penalties or labels, or for fewer
        points if those are this problem's first points.
    callback : function, optional
        Called with a `Progress` after each iteration. It stops the solve by returning True.
    seed : int or None
        The seed of the solver's random choices. The same int gives the same result on the same
        machine, and None takes a fresh seed.
    max_memory : float
        The memory allowed, in bytes. A problem that needs more is refused with a `SizeError`, and a
        phase that needs more is not started.
    threads : int, optional
        The most threads to use. By default it is as many as BLAS is allowed: all cores, or this
        process's share of them under joblib.

    Returns
    -------
    Solution
        A solution whose `relaxed` is True. Its `problem` is the one given, and its bounds are on
        the optimum of the additional relaxation.
    """
    try:
        solution = solve(
            two_layer(problem).relaxation(),
            tol=tol,
            method=method,
            time_limit=time_limit,
            warm_start=warm_start,
            callback=callback,
            seed=seed,
            max_memory=max_memory,
            threads=threads,
        )
    except Interrupted as press:
        raise Interrupted(replace(press.solution, problem=problem, relaxed=True)) from None
    return replace(solution, problem=problem, relaxed=True)


def two_layer(problem: object) -> Problem:
    """The problem, if it is an instance of (20)."""
    if not isinstance(problem, Problem):
        raise InputError(f"expected a Problem, got {type(problem).__name__}; use Problem(X, y)")
    return problem


def candidates(
    problem: Problem,
    best: Best,
    *,
    method: str = "auto",
    warm_start: TwoLayerSolution | None = None,
    seed: int | None = 0,
    max_memory: float = MAX_MEMORY,
    routes: Routes | None = None,
) -> Steps:
    """The solver of problem (20). It checks its options at once, and then returns its iterations.

    Only tests give `routes`.
    """
    best.method = choice("method", method, METHODS)
    best.shows_trivial_bounds = False
    routes = routes or settings.ROUTES
    if warm_start is not None:
        check_warm_start(problem, warm_start)
    if max_memory != np.inf:
        max_memory = positive_number("max_memory", max_memory)
    require_memory(problem, max_memory)
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise InputError(f"seed must be a nonnegative integer, got {seed!r}") from error

    def run(problem: Problem, best: Best, earlier: TwoLayerSolution | None = None) -> Steps:
        narrow, columns = _without_unused_columns(problem)
        if earlier is not None and columns is not None:
            earlier = replace(earlier, primal=earlier.primal._replace(W=earlier.primal.W[columns]))
        workspace = Workspace(Coordinates(narrow), best, routes, columns)
        try:
            if method == "admm":
                return (yield from schedule.admm(workspace, earlier, rng))
            return (yield from schedule.auto(workspace, earlier, rng, max_memory))
        finally:
            workspace.truncate_best()

    def steps() -> Steps:
        merged = merger(problem, routes) if method == "auto" else None
        if merged is None:
            return (yield from run(problem, best, warm_start))
        return (yield from merged.steps(best, run))

    return steps()


def _without_unused_columns(problem: Problem) -> tuple[Problem, Array | None]:
    """The problem without the empty columns of a sparse X, and the mask of the others.

    There may be millions of them, and each bound would otherwise carry weights for them all.
    """
    X = problem.X
    if not is_sparse(X):
        return problem, None
    narrow, used = without_empty_columns(X)
    if 2 * len(used) > X.shape[1]:
        return problem, None
    return problem.replace(X=Features(narrow)), np.bincount(used, minlength=X.shape[1]) > 0
