"""The one loop that runs every model's fast solver."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cvx2.errors import InputError
from cvx2.family import (
    clustering,
    clustering_solver,
    least_squares,
    least_squares_solver,
    logistic_solver,
    manifold,
    multilabel,
    multiple_kernels,
    multiple_kernels_solver,
    quadratic_solver,
    robust,
    robust_solver,
    supervised,
)
from cvx2.family.base import Candidates, Problem
from cvx2.family.solution import Incumbent, Solution
from cvx2.numerics.threads import one_thread
from cvx2.status import Callback, Monitor, Status

_SOLVERS: dict[type, Callable[[Any, float], Candidates]] = {
    robust.RobustProblem: robust_solver.candidates,
    multilabel.MultilabelProblem: quadratic_solver.candidates,
    least_squares.LeastSquaresProblem: least_squares_solver.candidates,
    supervised.SVMProblem: quadratic_solver.candidates,
    supervised.MulticlassProblem: quadratic_solver.candidates,
    supervised.LogisticProblem: logistic_solver.candidates,
    multiple_kernels.MultipleKernelProblem: multiple_kernels_solver.candidates,
    manifold.ManifoldProblem: manifold.candidates,
    clustering.ClusteringProblem: clustering_solver.candidates,
}


def require_problem(problem: Any) -> None:
    if type(problem) not in _SOLVERS:
        raise InputError(
            f"expected one of {', '.join(kind.__name__ for kind in _SOLVERS)}, got "
            f"{type(problem).__name__}; the two-layer Problem goes to cvx2.fast or cvx2.oracle"
        )


def solve(
    problem: Problem,
    *,
    tol: float = 1e-3,
    time_limit: float | None = None,
    callback: Callback | None = None,
) -> Solution:
    """Solve any of the family's problems to a certified relative gap of `tol`.

    `callback(progress)` stops the solve by returning True, as Ctrl-C does. A solve that stops
    early returns its best point and its true gap, with a `NotCertifiedWarning`.
    """
    require_problem(problem)
    monitor = Monitor(tol, time_limit, callback)
    otherwise = Status.STALLED
    with one_thread(), np.errstate(all="ignore"):  # the certificate refuses what overflowed
        best = Incumbent(problem)
        candidates = _SOLVERS[type(problem)](problem, monitor.tol)
        try:
            stop = monitor.record(best.bracket, "start")
            while not stop:
                if (candidate := next(candidates)) is not None:
                    best.offer(*candidate)
                elif monitor.remaining > 0:
                    continue
                stop = monitor.record(best.bracket, "fast")
        except StopIteration as end:
            otherwise = end.value or otherwise
        except KeyboardInterrupt:
            monitor.reason = Status.INTERRUPTED
        except np.linalg.LinAlgError:  # an iterate overflowed; the best one before it stands
            pass
    fault = problem.scaling_fault(best.bracket.upper, monitor.tol)
    return best.solution(monitor.conclude(best.bracket, otherwise, fault=fault), monitor, "fast")
