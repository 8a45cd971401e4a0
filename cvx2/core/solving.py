"""The one loop that runs every model's fast solver."""

import math
from collections.abc import Generator
from inspect import signature
from typing import Any, Generic, NamedTuple, TypeAlias

import numpy as np

from cvx2.core import models
from cvx2.core.errors import InputError
from cvx2.core.problem import BaseProblem, DualT, PrimalT, is_finite
from cvx2.core.solution import Interrupted, Solution
from cvx2.core.status import Callback, Ending, Monitor, Status
from cvx2.core.validation import positive_integer
from cvx2.numerics.ball import Bracket
from cvx2.numerics.threads import cores


class Candidate(NamedTuple):
    """What a solver yields after an iteration. A plain pair (primal, dual) will do.

    Either witness is None if the solver has none, or has offered it to the `Incumbent` already.
    """

    primal: Any = None
    dual: Any = None
    phase: str = "fast"  # the name of this iteration's phase in the history


# In the middle of a long iteration, a solver yields None, so that a time limit can stop it. If it
# gives up, it returns the reason, where None means that it has stalled.
Candidates: TypeAlias = Generator[tuple[Any, Any] | Candidate | None, None, Ending | Status | None]
AnySolution: TypeAlias = Solution[Any, Any, Any]


class Incumbent(Generic[PrimalT, DualT]):
    """The best point and the best multipliers so far, with the bounds that they prove.

    Every bound here is the certificate's. Each is stored together with its witness, in one
    assignment, so that Ctrl-C can never separate them.
    """

    def __init__(self, problem: BaseProblem[PrimalT, DualT], monitor: Monitor) -> None:
        self.problem = problem
        self.monitor = monitor
        self.tol = monitor.tol
        self.method = "fast"  # a solver may give itself another name
        self.shows_trivial_bounds = True  # as the first row of the history

    def start(self) -> None:
        """Start from the trivial witnesses.

        Certifying them takes time, so it is left until the arguments have been checked.
        """
        primal, dual = self.problem.trivial()
        self._primal = self.problem.upper_bound(primal)
        self._dual = self.problem.lower_bound(dual)

    @property
    def lower(self) -> float:
        return self._dual[0]

    @property
    def upper(self) -> float:
        return self._primal[0]

    @property
    def primal(self) -> PrimalT:
        return self._primal[1]

    @property
    def dual(self) -> DualT:
        return self._dual[1]

    @property
    def bracket(self) -> Bracket:
        return Bracket(self.lower, self.upper, self.problem.floor)

    def offer(self, primal: PrimalT | None, dual: DualT | None) -> Bracket:
        """Certify a candidate, keep whichever side is the best so far, and return its own bounds.

        A missing or non-finite witness is passed over.
        """
        lower = -math.inf
        upper = math.inf
        if primal is not None and is_finite(primal):
            upper = self.keep_primal(*self.problem.upper_bound(primal))
        if dual is not None and is_finite(dual):
            lower = self.keep_dual(*self.problem.lower_bound(dual))
        return Bracket(lower, upper, self.problem.floor)

    def keep_primal(self, value: float, point: PrimalT) -> float:
        """Keep a point if its objective is the best. The caller has certified that value."""
        if value < self.upper:
            self._primal = value, point
        return value

    def replace_primal(self, value: float, point: PrimalT) -> None:
        """Take a certified point that is preferred for some other reason than its value."""
        self._primal = value, point

    def keep_dual(self, value: float, dual: DualT) -> float:
        """Keep multipliers if their bound is the best. The caller has certified that value."""
        if value > self.lower:
            self._dual = value, dual
        return value

    def record(self, phase: str) -> bool:
        """Show the monitor the best so far, and say whether to stop."""
        return self.monitor.record(self.bracket, phase, self.problem, self.primal, self.dual)

    def solution(self, ending: Ending) -> Solution[Any, PrimalT, DualT]:
        """The result, with a warning unless it is optimal."""
        problem = self.problem
        monitor = self.monitor
        bracket = self.bracket
        primal, dual = problem.witnesses(self.primal, self.dual)
        monitor.close(bracket)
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
            method=self.method,
            history=tuple(monitor.history),
        )

    def interrupted(self) -> Interrupted:
        """What to raise after Ctrl-C."""
        self.monitor.reason = Status.INTERRUPTED
        self.monitor.pressed = True
        return Interrupted(self.solution(Ending(Status.INTERRUPTED)))


Best: TypeAlias = Incumbent[Any, Any]


def solve(
    problem: BaseProblem[PrimalT, DualT],
    *,
    tol: float = 1e-3,
    time_limit: float | None = None,
    callback: Callback | None = None,
    threads: int | None = None,
    **options: Any,
) -> Solution[Any, PrimalT, DualT]:
    """Solve any model's problem to a certified relative gap of `tol`.

    A solve that stops early returns its best point and its true gap, with a `NotCertifiedWarning`
    and a status that says why.

    Parameters
    ----------
    problem : BaseProblem
        A `Problem`, one of the problems of `cvx2.family`, or your own with a registered solver.
    tol : float
        The relative gap between the objective and the proved lower bound at which to stop.
    time_limit : float, optional
        The seconds allowed. The solver looks at the clock between steps, so it can run a little
        longer. By default there is no limit.
    callback : function, optional
        Called with a `Progress` after each iteration. It stops the solve by returning True.
    threads : int, optional
        The most threads to use. By default it is as many as BLAS is allowed: all cores, or this
        process's share of them under joblib.
    **options : dict
        Further arguments for the model's solver. Problem (20) takes `method`, `warm_start`, `seed`
        and `max_memory`, which `cvx2.fast.solve` describes. The siblings take none.

    Returns
    -------
    Solution
        The best feasible point, the multipliers that prove its lower bound, and the status.

    Raises
    ------
    Interrupted
        After Ctrl-C. Its `solution` is the best point so far.
    """
    return run(problem, Monitor(tol, time_limit, callback), threads, **options)


def run(
    problem: BaseProblem[Any, Any], monitor: Monitor, threads: int | None = None, **options: Any
) -> AnySolution:
    """Do the work of `solve` under a given monitor, which chooses the kind of warning, if any."""
    threads = None if threads is None else positive_integer("threads", threads)
    best = Incumbent(problem, monitor)
    solver = models.part("solver", problem)
    unknown = ", ".join(options.keys() - signature(solver).parameters.keys())
    if unknown:
        raise InputError(f"the solver of a {type(problem).__name__} takes no {unknown}")
    candidates = solver(problem, best, **options)
    with cores(threads), np.errstate(all="ignore"):  # the certificate refuses what overflowed
        best.start()
        try:
            return best.solution(_iterate(candidates, best))
        except KeyboardInterrupt:
            raise best.interrupted() from None


def _iterate(candidates: Candidates, best: Best) -> Ending:
    """Take iterations until the monitor has a reason to stop, or the solver gives up.

    In the first case, which includes success, the result is a placeholder. `Monitor.conclude`
    then takes the status from the gap, or from the monitor's reason.
    """
    try:
        if best.shows_trivial_bounds:
            best.record("start")
        while best.monitor.reason is None:
            found = next(candidates)
            if found is None and best.monitor.remaining > 0:
                continue
            primal, dual, phase = Candidate() if found is None else Candidate(*found)
            best.offer(primal, dual)
            best.record(phase)
    except StopIteration as end:
        return end.value if isinstance(end.value, Ending) else Ending(end.value or Status.STALLED)
    except np.linalg.LinAlgError:  # an iterate overflowed; the best one before it stands
        pass
    finally:
        candidates.close()  # a solver that was stopped may have a last bound to offer
    return Ending(Status.STALLED)
