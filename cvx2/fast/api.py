"""The entry points: check the arguments, run a method, and certify what it found."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from cvx2.arrays import Array
from cvx2.errors import InputError
from cvx2.fast import schedule
from cvx2.fast.budget import require_memory
from cvx2.fast.incumbent import Incumbent
from cvx2.fast.start import check_warm_start
from cvx2.numerics.data import Features
from cvx2.numerics.threads import one_thread
from cvx2.problem import Problem
from cvx2.solution import Solution
from cvx2.space import Space
from cvx2.status import Callback, Monitor, Status
from cvx2.validation import positive_number
from cvx2.witness import Primal

METHODS = ("auto", "admm")
MAX_MEMORY = 4e9


def solve(
    problem: Problem,
    *,
    tol: float = 1e-3,
    method: str = "auto",
    time_limit: float | None = None,
    warm_start: Solution | None = None,
    callback: Callback | None = None,
    seed: int | None = 0,
    max_memory: float = MAX_MEMORY,
) -> Solution:
    """Solve problem (20) to a certified relative gap of `tol`.

    A solve that ends sooner, Ctrl-C included, returns its best point and its true gap, with a
    `NotCertifiedWarning` and a status that says why.

    Parameters
    ----------
    tol : float
        The gap (objective - lower bound)/objective at which to stop.
    method : "auto" or "admm"
        "admm" is the paper's Algorithms 1 and 2: slower, and good for about three digits.
    time_limit : float, optional
        In seconds. It is the only thing that makes the result depend on the clock.
    warm_start : Solution, optional
        The solution for other weights or labels, or for fewer points if those come first.
    callback : function, optional
        Gets a `Progress` after each iteration, and stops the solve by returning True.
    seed : int
        The same seed gives the same result on the same machine.
    max_memory : float
        In bytes. A problem that needs more is refused with a `SizeError`, and a phase that
        needs more is not started.
    """
    monitor = Monitor(tol, time_limit, callback)
    return _solve(problem, monitor, method, warm_start, seed, max_memory, relaxed=False)


def solve_relaxed(
    problem: Problem,
    *,
    tol: float = 1e-3,
    time_limit: float | None = None,
    warm_start: Solution | None = None,
    callback: Callback | None = None,
    seed: int | None = 0,
    max_memory: float = MAX_MEMORY,
) -> Solution:
    """Solve the paper's additional relaxation: N >= 0 is dropped, and diag N <= k.

    Its value is at most that of (20), and its N may have negative entries. Raising a diagonal
    entry of N never raises F, so some optimum has diag N = k; that is imposed exactly, in place
    of the paper's softmax penalty. The arguments are those of `solve`.
    """
    monitor = Monitor(tol, time_limit, callback)
    return _solve(problem, monitor, "auto", warm_start, seed, max_memory, relaxed=True)


def _generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise InputError(f"seed must be a nonnegative integer, got {seed!r}") from error


def _without_unused_columns(problem: Problem) -> tuple[Problem, Array | None]:
    """A sparse X may have millions of empty columns, for which no bound should carry weights."""
    X = problem.X
    if not sparse.issparse(X):
        return problem, None
    used, columns = np.unique(X.indices, return_inverse=True)
    if 2 * len(used) > X.shape[1]:
        return problem, None
    narrow = sparse.csr_array((X.data, columns, X.indptr), shape=(problem.t, len(used)))
    return problem.on(Features(narrow)), used


def _solve(
    problem: Problem,
    monitor: Monitor,
    method: str,
    warm_start: Solution | None,
    seed: int | None,
    max_memory: float,
    *,
    relaxed: bool,
) -> Solution:
    if not isinstance(problem, Problem):
        raise InputError(f"expected a Problem, got {type(problem).__name__}; use Problem(X, y)")
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
    if warm_start is not None:
        check_warm_start(problem, warm_start)
    if max_memory != np.inf:
        max_memory = positive_number("max_memory", max_memory)
    require_memory(problem, method, max_memory)
    rng = _generator(seed)

    narrow, columns = _without_unused_columns(problem)
    if warm_start is not None and columns is not None:
        H, W, V = warm_start.primal
        warm_start = replace(warm_start, primal=Primal(H, W[columns], V))
    ending = schedule.Ending(Status.STALLED)
    # Overflow in a trial step is harmless: nothing is kept unless the certificate accepts it.
    with one_thread(), np.errstate(all="ignore"):
        best = Incumbent(Space(narrow), monitor, relaxed=relaxed)
        try:
            run = schedule.admm if method == "admm" else schedule.auto
            ending = run(best, warm_start, rng, max_memory)
        except KeyboardInterrupt:
            monitor.reason = Status.INTERRUPTED
        except np.linalg.LinAlgError:  # an iterate overflowed; the best one before it stands
            pass
        primal, dual = best.witnesses()
    if columns is not None:
        W = np.zeros((problem.data.width, primal.W.shape[1]))
        W[columns] = primal.W
        primal = primal._replace(W=W)
    monitor.close(bracket := best.bracket)
    fault = problem.scaling_fault(bracket.upper, monitor.tol)
    return Solution(
        problem=problem,
        primal=primal,
        dual=dual,
        objective=bracket.upper,
        lower_bound=bracket.lower,
        status=monitor.conclude(bracket, *ending, fault=fault),
        tol=monitor.tol,
        seconds=monitor.seconds,
        method=method,
        history=tuple(monitor.history),
        relaxed=relaxed,
    )
