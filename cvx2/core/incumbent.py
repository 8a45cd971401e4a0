"""The best proved bounds of a solve so far, with their witnesses."""

import math
from typing import Any, Generic

from cvx2.core.problem import BaseProblem, DualT, PrimalT
from cvx2.core.solution import Interrupted, Solution
from cvx2.core.status import Ending, Monitor, Status
from cvx2.core.witness import is_finite
from cvx2.numerics.bracket import Bracket


class Incumbent(Generic[PrimalT, DualT]):
    """Every bound here is the certificate's. Each is stored together with its witness, in one
    assignment, so that Ctrl-C can never part them."""

    def __init__(self, problem: BaseProblem[PrimalT, DualT], monitor: Monitor) -> None:
        self.problem, self.monitor, self.tol = problem, monitor, monitor.tol
        self.method = "fast"  # a solver may give itself another name

    def start(self) -> None:
        """Take the trivial bounds. That is work, so it waits until the arguments are checked."""
        primal, dual = self.problem.trivial()
        self._primal, self._dual = self.problem.upper_bound(primal), self.problem.lower_bound(dual)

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
        lower, upper = -math.inf, math.inf
        if primal is not None and is_finite(primal):
            upper = self.keep_primal(*self.problem.upper_bound(primal))
        if dual is not None and is_finite(dual):
            lower = self.keep_dual(*self.problem.lower_bound(dual))
        return Bracket(lower, upper, self.problem.floor)

    def keep_primal(self, value: float, point: PrimalT) -> float:
        """Half of `offer`, for a solver that has called the certificate itself."""
        if value < self.upper:
            self._primal = value, point
        return value

    def replace_primal(self, value: float, point: PrimalT) -> None:
        """Take a certified point that is preferred for some other reason than its value."""
        self._primal = value, point

    def keep_dual(self, value: float, dual: DualT) -> float:
        """The other half of `offer`."""
        if value > self.lower:
            self._dual = value, dual
        return value

    def record(self, phase: str) -> bool:
        """Show the monitor the best so far, and say whether to stop."""
        return self.monitor.record(self.bracket, phase, self.problem, self.primal, self.dual)

    def solution(self, ending: Ending) -> Solution[Any, PrimalT, DualT]:
        """The result, with a warning unless it is optimal."""
        problem, monitor, bracket = self.problem, self.monitor, self.bracket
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
        self.monitor.reason, self.monitor.pressed = Status.INTERRUPTED, True
        return Interrupted(self.solution(Ending(Status.INTERRUPTED)))
