"""What the phases of one solve share: their coordinates, the work done, and the way to `best`."""

import math

import numpy as np

from cvx2.core.incumbent import Incumbent
from cvx2.fast.boosting import without_idle_columns
from cvx2.numerics.arrays import Array
from cvx2.two_layer.bounds import best_upper_bound
from cvx2.two_layer.problem import TwoLayerSolution
from cvx2.two_layer.slack import DENSE_ORDER, Slack
from cvx2.two_layer.space import Space
from cvx2.two_layer.witness import Dual, Primal

_START_UP = 0.05  # in seconds and in work: until more has been done, the pace is taken to be 1
_IDLE_CUTS = (1e-12, 1e-9, 1e-6)  # shares of H's largest squared singular value


class Search:
    """Turns iterates into witnesses, and offers them with the certificate's bounds.

    If `space` leaves out columns of the problem's X, `columns` is the mask of those that it has.
    """

    def __init__(
        self, space: Space, best: Incumbent[Primal, Dual], columns: Array | None = None
    ) -> None:
        self.space, self.problem, self.best, self.monitor = space, space.problem, best, best.monitor
        self.reserve = 0.0  # seconds to keep back for certifying the last iterate
        self.work = 0.0  # done so far, as `budget` counts it
        self._columns, self._began = columns, self.monitor.seconds
        self._untidy: Array | None = None  # the iterate behind the best point

    def out_of_time(self) -> bool:
        return self.monitor.remaining <= self.reserve

    def seconds_for(self, work: float) -> float:
        """How long that much work should take, at the pace so far. Only for the time limit."""
        return work * (self.monitor.seconds - self._began + _START_UP) / (self.work + _START_UP)

    def has_time_for(self, work: float) -> bool:
        return self.monitor.remaining >= self.seconds_for(work)

    def offer_point(self, Z: Array) -> float:
        """Make Z feasible, keep it if it is the best, and return its objective."""
        return self._offer_primal(self.space.public(Z), Z) if np.isfinite(Z).all() else math.inf

    def _offer_primal(self, primal: Primal, Z: Array | None) -> float:
        value, point = best_upper_bound(self.problem, primal)
        if value < self.best.upper:
            if self._columns is not None:
                W = np.zeros((len(self._columns), point.W.shape[1]))
                W[self._columns] = point.W
                point = point._replace(W=W)
            self.best.keep_primal(value, point)
            self._untidy = Z
        return value

    def offer_multipliers(self, slack: Slack, y: Array, top: float | None = None) -> float:
        """Prove their bound by `Slack.bound`, keep it if it is the best, and return it."""
        value, y = slack.bound(y, top)
        return self.best.keep_dual(value, slack.dual(y))

    def offer_solution(self, earlier: TwoLayerSolution) -> None:
        """Take the bounds that a solution on the same points gives for this problem."""
        problem = self.problem
        if earlier.problem.n_classes != problem.n_classes:
            return
        self._offer_primal(earlier.primal, None)
        fitting = np.array_equal(earlier.problem.y, problem.y)
        if fitting and problem.t <= DENSE_ORDER and not (problem.relaxed and earlier.dual.P.sum()):
            self.offer_multipliers(Slack(problem, *earlier.dual[:3]), earlier.dual.y)

    def done(self, phase: str) -> str:
        """What to yield after an iteration. The last one tidies, so that its row is the result."""
        if self.best.bracket.gap <= self.best.tol:
            self.tidy()
        return phase

    def tidy(self) -> None:
        """Offer the best point without its idle columns, of which an interior point has many."""
        t, Z = self.problem.t, self._untidy
        if Z is not None and Z.shape[1] > t:
            Z = Z @ np.linalg.svd(Z[:t], full_matrices=False)[2].T
            self.offer_point(Z)
        if Z is not None and t <= DENSE_ORDER:
            thinner = (without_idle_columns(Z, t, cut) for cut in _IDLE_CUTS)
            for thin in {each.shape[1]: each for each in thinner if each.shape != Z.shape}.values():
                self.offer_point(thin)
        self._untidy = None
