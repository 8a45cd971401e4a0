"""The one loop that gives any model to a general solver, and certifies its answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, Literal, TypeAlias

import numpy as np

from cvx2.core import models
from cvx2.core.errors import InputError, ShadowedError, SizeError
from cvx2.core.problem import BaseProblem, DualT, PrimalT
from cvx2.core.solution import ProblemT, Solution
from cvx2.core.solving import Incumbent
from cvx2.core.status import Ending, Monitor, Status
from cvx2.core.validation import positive_number

SolverOptions: TypeAlias = Mapping[str, Any]

CLARABEL_SETTINGS = {
    "tol_gap_abs": 1e-13,
    "tol_gap_rel": 1e-10,
    "tol_feas": 1e-11,
    # With it, small optima (near 1e-4) are often found to three digits only.
    "dynamic_regularization_enable": False,
    # Hand back the last iterate, however it ends: the certificate will judge it.
    "accept_unknown": True,
    **{f"reduced_tol_{name}": 1e9 for name in ("gap_abs", "gap_rel", "feas", "ktratio")},
}
CLARABEL_UNSCALED = CLARABEL_SETTINGS | {"equilibrate_enable": False, "max_step_fraction": 0.9}
_TIME_OPTIONS = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}
_SCS_INTERRUPTED = -5


class Oracle(ABC, Generic[ProblemT]):
    """States a model in CVXPY, and reads the witnesses from the solved statement.

    A subclass defines `state` and `read`, and is registered with `oracle_of`.

    Parameters
    ----------
    problem : BaseProblem
        The problem to state.
    best : Incumbent
        The best witnesses so far, with their bounds and the `tol` that was asked for.
    """

    def __init__(self, problem: ProblemT, best: Incumbent[Any, Any]) -> None:
        self.problem = problem
        self.best = best

    @abstractmethod
    def state(self) -> Any:
        """Return a new statement, an object whose attribute `problem` is a `cvxpy.Problem`."""

    @abstractmethod
    def read(self, solved: Any) -> tuple[Any, Any]:
        """Return a primal and a dual witness. Either may be None or hold NaN.

        Parameters
        ----------
        solved : object
            A result of `state`, after the general solver has run on it.
        """

    def size(self, limit: float) -> int:
        """Return the size that is compared with `max_size`. By default it is the number of points.

        Parameters
        ----------
        limit : float
            The largest size that is accepted. If the size is past it, any number above it will do.
        """
        return self.problem.t

    def runs(self, solver: str) -> Iterator[tuple[Any, SolverOptions]]:
        """Yield the pairs of a statement and the solver's settings to try, the cheapest first.

        Parameters
        ----------
        solver : str
            The solver's name in CVXPY, such as "CLARABEL" or "SCS".
        """
        ladder: list[SolverOptions] = [{}]
        if solver == "SCS":  # its certified gap is tens to thousands of times its eps
            ladder = [{"eps": max(share * self.best.tol, 1e-12)} for share in (1e-1, 1e-3, 1e-5)]
        elif solver == "CLARABEL":
            ladder = [CLARABEL_SETTINGS, CLARABEL_UNSCALED]
        return ((self.state(), settings) for settings in ladder)


def solve(
    problem: BaseProblem[PrimalT, DualT],
    *,
    tol: float = 1e-5,
    solver: str = "CLARABEL",
    time_limit: float | None = None,
    max_size: float | Literal["auto"] | None = "auto",
    solver_options: SolverOptions | None = None,
) -> Solution[Any, PrimalT, DualT]:
    """Solve any model's CVXPY statement with a general solver, and certify the answer.

    Until the certified gap is at most `tol`, the solver is run again with other scalings and
    settings, and the best of each bound is kept. If the gap stays above, a warning says so.

    Parameters
    ----------
    problem : BaseProblem
        A `Problem`, one of the problems of `cvx2.family`, or your own with an `Oracle`.
    tol : float
        The certified relative gap at which to stop.
    solver : str
        "CLARABEL", "SCS", or any other SDP solver that is installed for CVXPY.
    time_limit : float, optional
        The seconds allowed for all runs together, for Clarabel and SCS. A solver looks at the clock
        only between iterations.
    max_size : float, "auto" or None
        The most points to accept or, for problem (20), the largest order t + r + m, r being the
        rank of the data. "auto" depends on the model and the solver. None accepts any size.
    solver_options : dict, optional
        The solver's own settings. If they are given, there is one run with these settings alone, on
        the unscaled statement.

    Returns
    -------
    Solution
        The best point and multipliers found, with their certified bounds.

    Raises
    ------
    SizeError
        At once, if the problem is past `max_size`.
    BackendError
        If the solver failed in every run.
    Interrupted
        After Ctrl-C, with the best point so far.
    """
    monitor = Monitor(tol, time_limit)
    best = Incumbent(problem, monitor)
    oracle = models.part("oracle", problem)(problem, best)
    _require_size(oracle, str(solver).upper(), max_size)
    solver = validated_solver(solver, solver_options, monitor)
    best.method = solver.lower()
    best.start()
    outcomes: list[Status] = []
    try:
        runs = oracle.runs(solver) if solver_options is None else [(oracle.state(), solver_options)]
        for statement, settings in runs:
            try:
                outcomes.append(run_solver(statement.problem, solver, settings, monitor))
            except BackendError as error:
                failure = error
                continue
            with np.errstate(all="ignore"):  # whatever overflows gives no bound
                best.offer(*oracle.read(statement))
            if best.record(best.method) or outcomes[-1] is Status.TIME_LIMIT:
                break
    except KeyboardInterrupt:
        raise best.interrupted() from None
    if not outcomes:
        raise failure
    return best.solution(Ending(outcomes[-1]))


def _require_size(oracle: Oracle[Any], solver: str, max_size: Any) -> None:
    if max_size == "auto":
        sizes = models.sizes(oracle.problem.model)
        max_size = sizes.scs if solver == "SCS" else sizes.clarabel
    if max_size in (None, math.inf):
        return
    size = oracle.size(positive_number("max_size", max_size))
    if size > max_size:
        raise SizeError(
            f"{oracle.problem.t} points give a statement of order {size} or more, past the "
            f"oracle's max_size of {max_size:g}, and a general solver could take hours; use "
            "cvx2.solve (for problem (20), cvx2.fast.solve), or pass max_size=None to try anyway"
        )


class BackendError(RuntimeError):
    """The general solver failed and left no point to certify."""


def import_reference(name: str) -> ModuleType:
    """`reference.<name>`, unless another module called `reference` comes first on the path."""
    try:
        origin = getattr(find_spec("reference"), "origin", None)
    except ValueError:  # in sys.modules, with no spec
        origin = None
    own = Path(__file__).resolve().parents[2] / "reference" / "__init__.py"
    if origin is None or Path(origin).resolve() != own:
        raise ShadowedError(
            f"{origin or 'another module or folder named reference'} shadows cvx2's own package "
            "`reference`, which the oracle needs; rename it, or run from another folder"
        )
    return import_module(f"reference.{name}")


def validated_solver(solver: Any, options: Any, monitor: Monitor) -> str:
    """The solver's name as CVXPY spells it."""
    import cvxpy as cp

    if not isinstance(solver, str) or solver.upper() not in cp.installed_solvers():
        raise InputError(f"solver {solver!r} is not installed in CVXPY; use 'CLARABEL' or 'SCS'")
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"solver_options must be a dict of the solver's settings, got {options!r}")
    if monitor.time_limit < math.inf and solver.upper() not in _TIME_OPTIONS:
        raise InputError(f"time_limit is for CLARABEL and SCS; give {solver}'s in solver_options")
    return solver.upper()


def run_solver(statement: Any, solver: str, options: Mapping[str, Any], monitor: Monitor) -> Status:
    """Solve a CVXPY problem in the time that remains.

    Return the status to report if the certified gap turns out to be above tol. The variables may be
    left without values if a limit ended the run.
    """
    import cvxpy as cp

    settings = dict(options)
    verbose = bool(settings.pop("verbose", False))
    try:
        data, chain, inverse = statement.get_problem_data(solver, solver_opts=settings)
    except cp.SolverError as error:
        raise InputError(f"{solver} cannot solve an SDP; use 'CLARABEL' or 'SCS'") from error
    remaining = monitor.remaining
    if remaining <= 0:
        return Status.TIME_LIMIT
    if remaining < math.inf:
        settings[_TIME_OPTIONS[solver]] = remaining

    try:
        raw = chain.solve_via_data(statement, data, verbose=verbose, solver_opts=settings)
    except BaseException as error:  # a panic in Clarabel is no Exception
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if options and isinstance(error, TypeError | ValueError):
            raise InputError(f"{solver} rejected solver_options: {error}") from error
        raise BackendError(
            f"{solver} failed ({error!r}); use cvx2.solve (cvx2.fast.solve)"
        ) from error
    if solver == "SCS" and raw["info"]["status_val"] == _SCS_INTERRUPTED:
        raise KeyboardInterrupt  # SCS takes the signal for itself

    word = raw["info"]["status"] if solver == "SCS" else str(getattr(raw, "status", "no point"))
    limit = None
    if word == "MaxTime" or "time_limit" in word:
        limit = Status.TIME_LIMIT
    elif word == "MaxIterations" or "max_iters" in word:
        limit = Status.ITERATION_LIMIT
    # `unpack_results` would warn of inaccuracy, but the certificate measures that.
    found = chain.invert(raw, inverse)
    if found.status in cp.settings.SOLUTION_PRESENT:
        statement.unpack(found)
    elif limit is None:
        raise BackendError(
            f"{solver} failed ({word}) on a problem that has an optimum; bring the data and the "
            "weights nearer to unit scale, or use cvx2.solve (cvx2.fast.solve)"
        )
    return limit or Status.INACCURATE
