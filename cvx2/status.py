"""Statuses, brackets and the bookkeeping of a solve. Nothing here knows any one model."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

from cvx2.errors import InputError, NotCertifiedWarning
from cvx2.validation import positive_number


class Status(StrEnum):
    """Why a solver stopped. Whatever the status, both bounds are valid."""

    OPTIMAL = "optimal"  # exactly when the certified gap is at most tol
    INACCURATE = "inaccurate"  # a general solver claimed more than the certificate shows
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"
    STALLED = "stalled"  # further steps no longer close the gap
    ILL_SCALED = "ill_scaled"  # it stalled on data so badly scaled that rounding can exceed tol
    INTERRUPTED = "interrupted"  # by the callback, or by Ctrl-C


@dataclass(frozen=True)
class Bracket:
    """Proved bounds on an optimal value. `floor` guards the gap where that value can be 0."""

    lower: float
    upper: float
    floor: float = 0.0

    @property
    def gap(self) -> float:
        """(upper - lower) / max(|upper|, floor)."""
        width, scale = self.upper - self.lower, max(abs(self.upper), self.floor)
        if width <= 0:
            return 0.0
        return width / scale if 0 < scale < math.inf else math.inf


@dataclass(frozen=True)
class Progress:
    """The best proved bounds after one iteration: a row of history, and a callback's argument."""

    iteration: int
    seconds: float
    lower_bound: float
    objective: float
    gap: float
    phase: str


Callback = Callable[[Progress], bool | None]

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
    ) -> None:
        self.tol = positive_number("tol", tol)
        self.time_limit = math.inf
        if time_limit is not None and time_limit != math.inf:
            self.time_limit = 0.0 if time_limit == 0 else positive_number("time_limit", time_limit)
        if callback is not None and not callable(callback):
            raise InputError(f"callback must be a function of one Progress, got {callback!r}")
        self.history: list[Progress] = []
        self.reason: Status | None = None  # set once the solver has to stop
        self._callback = callback
        self._start = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def remaining(self) -> float:
        return self.time_limit - self.seconds

    def record(self, bracket: Bracket, phase: str) -> bool:
        """Log the best bracket so far, and say whether to stop."""
        progress = Progress(
            len(self.history), self.seconds, bracket.lower, bracket.upper, bracket.gap, phase
        )
        self.history.append(progress)
        cancelled = self._callback is not None and self._callback(progress)
        if bracket.gap <= self.tol:
            self.reason = Status.OPTIMAL
        elif cancelled:
            self.reason = Status.INTERRUPTED
        elif self.remaining <= 0:
            self.reason = Status.TIME_LIMIT
        return self.reason is not None

    def close(self, bracket: Bracket) -> None:
        """Give the last row of history what was gained after it, by tidying its point."""
        last = self.history.pop() if self.history else Progress(0, self.seconds, 0, 0, 0, "start")
        self.history.append(
            replace(last, lower_bound=bracket.lower, objective=bracket.upper, gap=bracket.gap)
        )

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
        status = otherwise if self.reason in (None, Status.OPTIMAL) else self.reason
        assert status is not None
        if fault is not None and status not in (Status.TIME_LIMIT, Status.INTERRUPTED):
            status, advice = Status.ILL_SCALED, fault
        warnings.warn(
            f"stopped ({status}) at a certified gap of {bracket.gap:.2e}, above tol = "
            f"{self.tol:g}; the best point found is returned: {advice or _ADVICE[status]}",
            NotCertifiedWarning,
            stacklevel=3,
        )
        return status
