"""Problem (20) by a general solver, through `reference`, with its answer certified.

It is slow, and it shares no algebra with `cvx2.fast`, so agreement between the two is evidence.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

from cvx2 import backend, certificate
from cvx2.backend import BackendError
from cvx2.errors import InputError, SizeError
from cvx2.numerics.factors import Factor, factor
from cvx2.numerics.rows import row_dots
from cvx2.problem import Problem
from cvx2.slack import Slack
from cvx2.solution import Solution
from cvx2.status import Bracket, Monitor, Status
from cvx2.validation import positive_number
from cvx2.witness import Dual, Primal

__all__ = ["BackendError", "solve"]

# Limits on the order t + r + m. An interior-point step costs its sixth power, and one of SCS's
# only its cube.
MAX_SIZE = 100
MAX_SIZE_SCS = 160

_Units = tuple[Any, float, float]  # of W's rows, of V and of the cost
_AS_GIVEN: _Units = (1.0, 1.0, 1.0)


def solve(
    problem: Problem,
    *,
    tol: float = 1e-5,
    solver: str = "CLARABEL",
    time_limit: float | None = None,
    max_size: float | Literal["auto"] | None = "auto",
    solver_options: Mapping[str, Any] | None = None,
) -> Solution:
    """Solve the lifted form of (20) in CVXPY, and certify the answer.

    Until the certified gap is at most `tol`, the solver is run again with other scalings and
    settings, and the best of each bound is kept. If it stays above, a warning says so.

    Parameters
    ----------
    solver : str
        "CLARABEL", "SCS", or any SDP solver that CVXPY has.
    time_limit : float, optional
        Seconds for all runs together. A solver looks at the clock only between iterations.
    max_size : float, "auto" or None
        The largest order t + r + m to accept, r being the rank of the data. "auto" is 100, or
        160 for SCS. None accepts any.
    solver_options : dict, optional
        The solver's own settings. With them there is one run, unscaled, and none are added.

    Raises
    ------
    SizeError
        At once, if the problem is past `max_size`.
    BackendError
        If the solver failed in every run.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a cvx2.Problem, got {type(problem).__name__}")
    monitor = Monitor(tol, time_limit)
    _refuse_if_too_large(problem, solver, max_size)
    lifted = backend.import_reference("lifted")
    solver = backend.validated_solver(solver, solver_options, monitor)

    best = _Best(problem)
    stopped: Status | None = None
    failure: BackendError | None = None
    weights = {name: getattr(problem, name) for name in ("alpha", "beta", "gamma", "k")}
    runs = _runs(best, solver, monitor.tol)
    try:
        for units, options in runs if solver_options is None else [(_AS_GIVEN, solver_options)]:
            statement = lifted.problem_20(
                best.factor.R, problem.y, problem.n_classes, units=units, **weights
            )
            try:
                stopped = backend.run(statement.problem, solver, options, monitor)
            except BackendError as error:
                failure = error
                continue
            with np.errstate(all="ignore"):  # whatever overflows gives no bound
                best.offer(statement)
            if monitor.record(best.bracket, solver.lower()) or stopped is Status.TIME_LIMIT:
                break
    except KeyboardInterrupt:
        stopped = Status.INTERRUPTED
    if stopped is None:
        assert failure is not None
        raise failure

    fault = problem.scaling_fault(best.bracket.upper, monitor.tol)
    return Solution(
        problem=problem,
        primal=best.upper[1],
        dual=best.lower[1],
        objective=best.bracket.upper,
        lower_bound=best.bracket.lower,
        status=monitor.conclude(best.bracket, stopped, fault=fault),
        tol=monitor.tol,
        seconds=monitor.seconds,
        method=solver.lower(),
        history=tuple(monitor.history),
    )


class _Best:
    """The best of each bound over the runs, with its witness."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.factor: Factor = factor(problem.data, problem.a)
        self.upper = certificate.upper_bound(problem, certificate.zero_primal(problem))
        self.lower = (0.0, certificate.zero_dual(problem))

    @property
    def bracket(self) -> Bracket:
        return Bracket(self.lower[0], self.upper[0])

    def offer(self, statement: Any) -> None:
        """Certify whatever a run left in a `reference.lifted.Lifted`."""
        problem = self.problem
        if statement.G.value is None or not np.isfinite(statement.G.value).all():
            return
        H, W, V = statement.factors()
        upper = certificate.best_upper_bound(problem, Primal(H, self.factor.to_public(W), V))
        self.upper = min(self.upper, upper, key=lambda pair: pair[0])
        given = Dual(*statement.multipliers())
        if not all(np.isfinite(part).all() for part in given):
            return
        H = self.upper[1].H
        stationary = 1 + row_dots(Slack(problem, *given[:3]).matrix @ H, H)
        for dual in [given] + [given._replace(y=stationary)] * bool(np.isfinite(stationary).all()):
            lower = certificate.lower_bound(problem, dual)
            self.lower = max(self.lower, lower, key=lambda pair: pair[0])


def _runs(best: _Best, solver: str, tol: float) -> Iterator[tuple[_Units, Mapping[str, Any]]]:
    """Units and settings, in the order to try them. None is best on every problem."""
    problem = best.problem
    w = 1 / np.sqrt(best.factor.squares / problem.t + problem.a)
    v = 1 / np.sqrt(problem.gamma * problem.b)

    def by_cost() -> _Units:
        """Units in which the best objective so far is 1, and W and V are at most about 1."""
        cost = best.bracket.upper
        return w * np.sqrt(cost), v * np.sqrt(cost), cost

    if solver == "SCS":  # its certified gap is tens to thousands of times its eps
        for share in (1e-2, 1e-4):
            yield (w, min(1.0, v), 1.0), {"eps": max(share * tol, 1e-12)}
        return
    settings = backend.CLARABEL_SETTINGS if solver == "CLARABEL" else {}
    yield (w, 1.0, 1.0), settings
    yield by_cost(), settings
    yield _AS_GIVEN, settings
    if solver == "CLARABEL":
        yield by_cost(), settings | {"dynamic_regularization_enable": True}
        yield by_cost(), settings | {"equilibrate_enable": False, "max_step_fraction": 0.9}


def _refuse_if_too_large(problem: Problem, solver: Any, max_size: Any) -> None:
    if max_size is None or max_size == np.inf:
        return
    if max_size == "auto":
        max_size = MAX_SIZE_SCS if str(solver).upper() == "SCS" else MAX_SIZE
    limit = positive_number("max_size", max_size)
    order = problem.t + problem.n_classes
    if order <= limit:  # only then is the rank worth a factorisation
        order += factor(problem.data, problem.a).R.shape[1]
    if order > limit:
        raise SizeError(
            f"{problem.t} points give an SDP of order {order} or more, past the oracle's max_size "
            f"of {limit:g}, and a general solver could take hours; use cvx2.fast.solve, or pass "
            "max_size=None to try anyway"
        )
