"""The one loop that gives any model to a general solver, and certifies its answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import singledispatch
from typing import Any, Generic, Literal, TypeAlias

import numpy as np

from cvx2.core import backend, limits
from cvx2.core.errors import InputError, SizeError
from cvx2.core.incumbent import Incumbent
from cvx2.core.problem import BaseProblem, DualT, PrimalT
from cvx2.core.solution import ProblemT, Solution
from cvx2.core.status import Ending, Monitor, Status
from cvx2.core.validation import positive_number

Settings: TypeAlias = Mapping[str, Any]


class Oracle(ABC, Generic[ProblemT]):
    """A model's statement in CVXPY, and where the witnesses are in it."""

    def __init__(self, problem: ProblemT, best: Incumbent[Any, Any]) -> None:
        self.problem, self.best = problem, best

    @abstractmethod
    def state(self) -> Any:
        """A new statement: an object whose attribute `problem` is a `cvxpy.Problem`."""

    @abstractmethod
    def read(self, solved: Any) -> tuple[Any, Any]:
        """A primal and a dual witness from that statement. Either may be None or hold NaN."""

    def size(self, limit: float) -> int:
        """What `max_size` counts. Past `limit`, any larger number will do."""
        return self.problem.t

    def runs(self, solver: str) -> Iterator[tuple[Any, Settings]]:
        """Statements with the solver's settings, in the order to try them: the cheapest first."""
        ladder: list[Settings] = [{}]
        if solver == "SCS":  # its certified gap is tens to thousands of times its eps
            ladder = [{"eps": max(share * self.best.tol, 1e-12)} for share in (1e-1, 1e-3, 1e-5)]
        elif solver == "CLARABEL":
            ladder = [backend.CLARABEL_SETTINGS, backend.CLARABEL_UNSCALED]
        return ((self.state(), settings) for settings in ladder)


@singledispatch
def _oracle(problem: object, best: Incumbent[Any, Any]) -> Oracle[Any]:
    raise InputError(
        "problem must be a cvx2.Problem or another model with an oracle, "
        f"got {type(problem).__name__}"
    )


oracle_of = _oracle.register  # `@oracle_of(SomeProblem)` above a subclass of Oracle


def solve(
    problem: BaseProblem[PrimalT, DualT],
    *,
    tol: float = 1e-5,
    solver: str = "CLARABEL",
    time_limit: float | None = None,
    max_size: float | Literal["auto"] | None = "auto",
    solver_options: Settings | None = None,
) -> Solution[Any, PrimalT, DualT]:
    """Solve any model's CVXPY statement, and certify the answer.

    Until the certified gap is at most `tol`, the solver is run again with other scalings and
    settings, and the best of each bound is kept. If it stays above, a warning says so.

    Parameters
    ----------
    solver : str
        "CLARABEL", "SCS", or any SDP solver that CVXPY has.
    time_limit : float, optional
        Seconds for all runs together. A solver looks at the clock only between iterations.
    max_size : float, "auto" or None
        The most points to accept or, for problem (20), the largest order t + r + m, r being the
        rank of the data. "auto" depends on the model and the solver. None accepts any.
    solver_options : dict, optional
        The solver's own settings. With them there is one run, unscaled, and none are added.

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
    oracle = _oracle(problem, best)
    _require_size(oracle, str(solver).upper(), max_size)
    solver = backend.validated_solver(solver, solver_options, monitor)
    best.method = solver.lower()
    best.start()
    outcomes: list[Status] = []
    try:
        runs = oracle.runs(solver) if solver_options is None else [(oracle.state(), solver_options)]
        for statement, settings in runs:
            try:
                outcomes.append(backend.run(statement.problem, solver, settings, monitor))
            except backend.BackendError as error:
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
        sizes = limits.SIZES.get(oracle.problem.model, limits.OTHER_SIZES)
        max_size = sizes.scs if solver == "SCS" else sizes.oracle
    if max_size in (None, math.inf):
        return
    if (size := oracle.size(positive_number("max_size", max_size))) > max_size:
        raise SizeError(
            f"{oracle.problem.t} points give a statement of order {size} or more, past the "
            f"oracle's max_size of {max_size:g}, and a general solver could take hours; use "
            "cvx2.solve (for problem (20), cvx2.fast.solve), or pass max_size=None to try anyway"
        )
