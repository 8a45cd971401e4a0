"""The family's problems by a general solver, through `reference.family`, and then certified."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from cvx2 import backend
from cvx2.backend import BackendError
from cvx2.errors import SizeError
from cvx2.family.base import Problem
from cvx2.family.solution import Incumbent, Solution
from cvx2.family.solver import require_problem
from cvx2.family.statements import ORACLES
from cvx2.status import Monitor, Status
from cvx2.validation import positive_number

__all__ = ["BackendError", "solve"]


def solve(
    problem: Problem,
    *,
    tol: float = 1e-5,
    solver: str = "CLARABEL",
    time_limit: float | None = None,
    max_size: float | Literal["auto"] | None = "auto",
    solver_options: Mapping[str, Any] | None = None,
) -> Solution:
    """Solve the problem's CVXPY statement, and certify the answer.

    The options are those of `cvx2.oracle.solve`, except that `max_size` counts points. While
    the certified gap is above `tol`, the solver is run again with other settings.
    """
    require_problem(problem)
    monitor = Monitor(tol, time_limit)
    oracle = ORACLES[type(problem)]
    solver = backend.validated_solver(solver, solver_options, monitor)
    if max_size == "auto":
        max_size = oracle.max_points_scs if solver == "SCS" else oracle.max_points
    if max_size not in (None, math.inf) and problem.t > positive_number("max_size", max_size):
        raise SizeError(
            f"{problem.t} points are past the oracle's max_size of {max_size:g}, and a general "
            "solver could take hours; use cvx2.family.solve, or pass max_size=None to try anyway"
        )

    best = Incumbent(problem)
    stopped: Status | None = None
    failure: BackendError | None = None
    runs = _settings(solver, monitor.tol) if solver_options is None else [solver_options]
    try:
        for options in runs:
            statement = oracle.state(problem)
            try:
                stopped = backend.run(statement.problem, solver, options, monitor)
            except BackendError as error:
                failure = error
                continue
            best.offer(*oracle.read(problem, statement))
            if monitor.record(best.bracket, solver.lower()) or stopped is Status.TIME_LIMIT:
                break
    except KeyboardInterrupt:
        stopped = Status.INTERRUPTED
    if stopped is None:
        raise BackendError(f"{solver} failed; use cvx2.family.solve") from failure
    fault = problem.scaling_fault(best.bracket.upper, monitor.tol)
    status = monitor.conclude(best.bracket, stopped, fault=fault)
    return best.solution(status, monitor, solver.lower())


def _settings(solver: str, tol: float) -> Iterator[Mapping[str, Any]]:
    """Settings in the order to try them, the cheapest first."""
    if solver == "SCS":
        for share in (1e-1, 1e-3, 1e-5):
            yield {"eps": max(share * tol, 1e-12)}
    elif solver == "CLARABEL":
        yield backend.CLARABEL_SETTINGS
        yield backend.CLARABEL_SETTINGS | {"equilibrate_enable": False, "max_step_fraction": 0.9}
    else:
        yield {}
