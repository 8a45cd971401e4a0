"""Statuses, and the clock, the history and the stopping rule of a solve."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from cvx2.core.errors import InputError, NotCertifiedWarning, warn
from cvx2.core.validation import positive_number
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Bracket


class Status(StrEnum):
    """Why a solver stopped. Whatever the status, both bounds are valid."""

    OPTIMAL = "optimal"  #: The certified gap is at most `tol`. No other status has such a gap.
    #: A general solver or a file claimed more than the certificate shows.
    INACCURATE = "inaccurate"
    TIME_LIMIT = "time_limit"  #: The time limit was reached.
    ITERATION_LIMIT = "iteration_limit"  #: A limit on the iterations or the nodes was reached.
    STALLED = "stalled"  #: Further steps no longer close the gap.
    #: The solve stalled on data so badly scaled that rounding error can exceed `tol`.
    ILL_SCALED = "ill_scaled"
    INTERRUPTED = "interrupted"  #: The callback or Ctrl-C stopped the solve.


@dataclass(frozen=True)
class Progress:
    """The best proved bounds after one iteration.

    A row of `Solution.history` has only these numbers. The one that a callback gets also has
    `problem`, the witnesses `primal` and `dual`, and for problem (20) `N` and `rank`.
    """

    iteration: int  #: The position of this row in the history, from 0.
    seconds: float  #: The time since the solve began.
    lower_bound: float  #: The best proved lower bound so far.
    objective: float  #: The lowest objective of a feasible point so far.
    gap: float  #: The relative gap between those two bounds.
    phase: str  #: The part of the solver that ran, such as "multipliers" or "interior".

    def __str__(self) -> str:
        bounds = f"[{self.lower_bound:.8g}, {self.objective:.8g}]"
        return f"{self.seconds:6.1f} s  gap {self.gap:.2e}  {bounds}  {self.phase}"


class LiveProgress(Progress):
    """A callback's argument, which also has the witnesses of those bounds. Do not change them."""

    def __init__(self, row: Progress, problem: Any, primal: Any, dual: Any) -> None:
        super().__init__(**vars(row))
        self.problem = problem
        self.primal = primal
        self.dual = dual

    @property
    def N(self) -> Array:
        """The latent kernel of `primal`, formed on demand, for a model that has one."""
        return self.problem.latent_kernel(self.primal)

    @property
    def rank(self) -> int:
        """The rank of N, as `Solution.rank` counts it."""
        return self.problem.latent_rank(self.primal)


class Ending(NamedTuple):
    """Why a solver gave up. A reason that the monitor recorded takes precedence."""

    status: Status
    advice: str | None = None


Callback = Callable[[LiveProgress], bool | None]

_ADVICE = {
    Status.INACCURATE: "tighten the general solver's settings, or use the fast solver",
    Status.TIME_LIMIT: "raise time_limit or tol",
    Status.ITERATION_LIMIT: "raise tol",
    Status.STALLED: "raise tol, or bring the data and the weights nearer to unit scale",
    Status.INTERRUPTED: "solve again to go further",
}


class Monitor:
    """The clock, the history and the stopping rule of one solve."""

    def __init__(
        self,
        tol: float,
        time_limit: float | None = None,
        callback: Callback | None = None,
        warning: type[Warning] | None = NotCertifiedWarning,
    ) -> None:
        self.tol = positive_number("tol", tol)
        self.time_limit = math.inf
        if time_limit is not None and time_limit != math.inf:
            self.time_limit = 0.0 if time_limit == 0 else positive_number("time_limit", time_limit)
        if callback is not None and not callable(callback):
            raise InputError(f"callback must be a function of one Progress, got {callback!r}")
        self.history: list[Progress] = []
        self.reason: Status | None = None  # set once the solver has to stop
        self.pressed = False  # Ctrl-C, which is raised and so needs no warning
        self._callback = callback
        self._warning = warning
        self._start = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def remaining(self) -> float:
        return self.time_limit - self.seconds

    def record(self, bracket: Bracket, phase: str, *iterate: Any) -> bool:
        """Log the best bracket so far, and say whether to stop. `iterate` is for the callback."""
        row = self._log(bracket, phase)
        cancelled = self._callback is not None and self._callback(LiveProgress(row, *iterate))
        if bracket.gap <= self.tol:
            self.reason = Status.OPTIMAL
        elif cancelled:
            self.reason = Status.INTERRUPTED
        elif self.remaining <= 0:
            self.reason = Status.TIME_LIMIT
        return self.reason is not None

    def close(self, bracket: Bracket) -> None:
        """Add a last row, if the bounds have moved since the solver's last iteration."""
        last = self.history[-1] if self.history else None
        if last is None or (last.lower_bound, last.objective) != (bracket.lower, bracket.upper):
            self._log(bracket, "end")

    def _log(self, bracket: Bracket, phase: str) -> Progress:
        row = len(self.history), self.seconds, bracket.lower, bracket.upper, bracket.gap, phase
        self.history.append(Progress(*row))
        return self.history[-1]

    def conclude(
        self,
        bracket: Bracket,
        otherwise: Status,
        advice: str | None = None,
        *,
        fault: str | None = None,
    ) -> Status:
        """The status of the final bracket, with a warning unless it is optimal.

        `otherwise` is the status if the gap is above tol and no reason to stop was recorded.
        `fault` names a scaling that would explain it, and then takes its place.
        """
        if bracket.gap <= self.tol:
            return Status.OPTIMAL
        status = otherwise if self.reason is Status.OPTIMAL else self.reason or otherwise
        if fault is not None and status not in (Status.TIME_LIMIT, Status.INTERRUPTED):
            status = Status.ILL_SCALED
            advice = fault
        if self._warning is not None and not self.pressed:
            warn(
                f"stopped ({status}) at a certified gap of {bracket.gap:.2e}, above tol = "
                f"{self.tol:g}; the best point found is returned: {advice or _ADVICE[status]}",
                self._warning,
                stacklevel=4,
            )
        return status
