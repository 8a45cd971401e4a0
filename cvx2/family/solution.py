"""What every solver in the family returns, and the bookkeeping that leads to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvx2.arrays import frozen
from cvx2.family.base import Problem
from cvx2.status import Bracket, Monitor, Progress, Status


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """A feasible point, and a proof of how far from optimal it can be.

    Each problem's docstring says what its `primal` and `dual` hold.
    """

    problem: Problem
    primal: Any  # the feasible point
    dual: Any  # the multipliers behind the lower bound
    objective: float  # the objective at `primal`
    lower_bound: float
    status: Status
    tol: float  # the gap that was asked for
    seconds: float
    method: str
    history: tuple[Progress, ...]

    @property
    def gap(self) -> float:
        """(objective - lower_bound) / max(|objective|, problem.floor)."""
        return Bracket(self.lower_bound, self.objective, self.problem.floor).gap

    def recheck(self) -> Bracket:
        """Both bounds, recomputed from the problem and the witnesses. Trusts no stored number."""
        problem = self.problem
        upper = problem.upper_bound(self.primal)[0]
        return Bracket(problem.lower_bound(self.dual), upper, problem.floor)

    def __repr__(self) -> str:
        return (
            f"Solution({type(self.problem).__name__}, status='{self.status}', objective="
            f"{self.objective:.10g}, lower_bound={self.lower_bound:.10g}, gap={self.gap:.2e})"
        )


def _parts(witness: Any) -> tuple[Any, ...]:
    return witness if isinstance(witness, tuple) else (witness,)


def _usable(witness: Any) -> bool:
    return all(part is not None and np.isfinite(part).all() for part in _parts(witness))


class Incumbent:
    """The best witness of each bound. Whatever a solver offers goes through the certificate."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        primal, dual = problem._trivial()
        self._upper = problem.upper_bound(primal)
        self._lower = problem.lower_bound(dual), dual

    @property
    def bracket(self) -> Bracket:
        return Bracket(self._lower[0], self._upper[0], self._problem.floor)

    def offer(self, primal: Any, dual: Any) -> None:
        """Keep whichever improves its bound. A missing or non-finite witness is passed over."""
        if _usable(primal):
            value, primal = self._problem.upper_bound(primal)
            if value < self._upper[0]:
                self._upper = value, primal
        if _usable(dual) and (value := self._problem.lower_bound(dual)) > self._lower[0]:
            self._lower = value, dual

    def solution(self, status: Status, monitor: Monitor, method: str) -> Solution:
        (objective, primal), (lower_bound, dual) = self._upper, self._lower
        for part in (*_parts(primal), *_parts(dual)):
            frozen(part)
        return Solution(
            problem=self._problem,
            primal=primal,
            dual=dual,
            objective=objective,
            lower_bound=lower_bound,
            status=status,
            tol=monitor.tol,
            seconds=monitor.seconds,
            method=method,
            history=tuple(monitor.history),
        )
