"""What the phases of one solve share: their coordinates, the work done, and the way to `best`."""

import math
from collections.abc import Generator
from typing import TypeAlias

import numpy as np

from cvx2.core.solving import Incumbent
from cvx2.core.status import Ending
from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.tuning import TUNING, Tuning
from cvx2.numerics.arrays import Array, dense, squared_norms
from cvx2.numerics.ball import Bracket
from cvx2.two_layer.bounds import best_upper_bound
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import TwoLayerSolution
from cvx2.two_layer.slack import DENSE_ORDER, Slack
from cvx2.two_layer.terms import Dual, Primal

_START_UP = 0.05  # in seconds and in work: until more has been done, the pace is taken to be 1
_IDLE_CUTS = (1e-6, 1e-7, 1e-8, 1e-10, 1e-13)  # shares of H's largest squared singular value
_TIDY_UP_TO = 2000  # points; past that only the first phase runs, whose points are thin

Steps: TypeAlias = Generator[str, None, Ending]  # the phase, after each iteration


def stalled(gaps: list[float], patience: int) -> bool:
    """Whether the last `patience` iterations took less than a tenth off the gap."""
    return len(gaps) > patience and gaps[-1] > 0.9 * gaps[-1 - patience]


def with_room(dual: Dual, best: Incumbent[Primal, Dual]) -> Dual:
    """Multipliers that are only just feasible, with the room that a large problem's proof needs."""
    if len(dual.y) <= DENSE_ORDER:
        return dual
    return dual._replace(y=dual.y + 0.005 * best.tol * best.upper / len(dual.y))


class Search:
    """Turns iterates into witnesses, and offers them with the certificate's bounds.

    If `space` leaves out columns of the problem's X, `columns` is the mask of those that it has.
    """

    def __init__(
        self,
        space: Coordinates,
        best: Incumbent[Primal, Dual],
        tuning: Tuning = TUNING,
        columns: Array | None = None,
    ) -> None:
        self.space, self.problem, self.best, self.monitor = space, space.problem, best, best.monitor
        self.tuning = tuning
        self.reserve = 0.0  # seconds to keep back for certifying the last iterate
        self.work = 0.0  # done so far, as `budget` counts it
        self._columns, self._began = columns, self.monitor.seconds
        self._untidy: Array | None = None  # the iterate behind the best point

    def in_space(self, space: Coordinates) -> "Search":
        """The same search in other coordinates."""
        return Search(space, self.best, self.tuning, self._columns)

    def out_of_time(self) -> bool:
        return self.monitor.remaining <= self.reserve

    def seconds_for(self, work: float) -> float:
        """How long that much work should take, at the pace so far. Only for the time limit."""
        return work * (self.monitor.seconds - self._began + _START_UP) / (self.work + _START_UP)

    def has_time_for(self, work: float) -> bool:
        return self.monitor.remaining >= self.seconds_for(work)

    def offer_point(self, Z: Array) -> float:
        """Make Z feasible, keep it if it is the best, and return its objective."""
        Z = Z.astype(float, copy=False)
        return self._offer_primal(self.space.public(Z), Z) if np.isfinite(Z).all() else math.inf

    def _evaluated(self, primal: Primal) -> tuple[float, Primal]:
        value, point = best_upper_bound(self.problem, primal)
        if self._columns is not None:
            W = np.zeros((len(self._columns), point.W.shape[1]))
            W[self._columns] = point.W
            point = point._replace(W=W)
        return value, point

    def _offer_primal(self, primal: Primal, Z: Array | None) -> float:
        value, point = self._evaluated(primal)
        if value < self.best.upper:
            self.best.keep_primal(value, point)
            self._untidy = Z
        return value

    def offer_multipliers(self, slack: Slack, y: Array, top: float | None = None) -> float:
        """Prove their bound by `Slack.bound`, keep it if it is the best, and return it."""
        value, y = slack.bound(y, top)
        return self.best.keep_dual(value, slack.dual(y))

    def offer_tight(self, dual: Dual) -> None:
        """Multipliers whose slack should be PSD as it is, but only just."""
        if self.problem.t <= DENSE_ORDER:
            self.offer_multipliers(Slack(self.problem, *map(dense, dual[:3])), dual.y, 0.0)
        else:
            self.best.offer(None, with_room(dual, self.best))

    def offer_solution(self, earlier: TwoLayerSolution) -> None:
        """Take the bounds that a solution on the same points gives for this problem."""
        problem = self.problem
        if earlier.problem.n_classes != problem.n_classes:
            return
        self._offer_primal(earlier.primal, None)
        fitting = np.array_equal(earlier.problem.y, problem.y, equal_nan=True)
        if fitting and problem.t <= DENSE_ORDER and not (problem.relaxed and earlier.dual.P.sum()):
            self.offer_multipliers(Slack(problem, *earlier.dual[:3]), earlier.dual.y)

    def done(self, phase: str) -> str:
        """What to yield after an iteration. The last one tidies, so that its row is the result."""
        if self.best.bracket.gap <= self.best.tol:
            self.tidy()
        return phase

    def tidy(self) -> None:
        """Drop the best point's idle columns, of which an interior point has many.

        The thinnest point that is no worse, or is still within tol, takes its place.
        """
        t, Z, best = self.problem.t, self._untidy, self.best
        if Z is not None and t <= _TIDY_UP_TO:
            reported = min((row.objective for row in self.monitor.history[-1:]), default=math.inf)
            Z = without_idle_columns(Z, t, _IDLE_CUTS[-1])
            squares = squared_norms(Z[:t], axis=0)
            for rank in sorted({min(t, (squares >= cut * squares[0]).sum()) for cut in _IDLE_CUTS}):
                value, point = self._evaluated(self.space.public(Z[:, :rank]))
                good = value <= reported and Bracket(best.lower, value).gap <= best.tol
                if good or value <= best.upper:
                    best.replace_primal(value, point)
                    break
        self._untidy = None
