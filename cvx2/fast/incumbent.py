"""The best proved bounds of a solve so far, with their witnesses."""

import math

import numpy as np

from cvx2 import certificate
from cvx2.arrays import Array
from cvx2.fast.boosting import without_idle_columns
from cvx2.slack import DENSE_ORDER, Slack
from cvx2.solution import Solution
from cvx2.space import Space
from cvx2.status import Bracket, Monitor
from cvx2.witness import Dual, Primal


class Incumbent:
    """Every bound here is the certificate's. Each is stored together with its witness, in one
    assignment, so that Ctrl-C can never part them."""

    def __init__(self, space: Space, monitor: Monitor, *, relaxed: bool) -> None:
        self.space, self.problem = space, space.problem
        self.monitor, self.relaxed = monitor, relaxed
        self.reserve = 0.0  # seconds to keep back for certifying the last iterate
        self.work = 0.0  # done so far, as `budget` counts it
        self._began = monitor.seconds
        self._dual = (0.0, certificate.zero_dual(self.problem))
        start = certificate.zero_primal(self.problem)
        value = certificate.objective_above(self.problem, start)[0]
        self._primal: tuple[float, Primal, Array | None] = (value, start, None)

    @property
    def lower(self) -> float:
        return self._dual[0]

    @property
    def upper(self) -> float:
        return self._primal[0]

    @property
    def bracket(self) -> Bracket:
        return Bracket(self.lower, self.upper)

    def out_of_time(self) -> bool:
        return self.monitor.remaining <= self.reserve

    def seconds_for(self, work: float) -> float:
        """How long that much work should take, at the pace so far. Only for the time limit."""
        return work * (self.monitor.seconds - self._began + 0.05) / (self.work + 0.05)

    def record(self, phase: str) -> bool:
        """Log the bounds, and say whether to stop."""
        return self.monitor.record(self.bracket, phase)

    def offer_point(self, Z: Array) -> float:
        """Make Z feasible, keep it if it is the best, and return its objective."""
        return self._offer_primal(self.space.public(Z), Z) if np.isfinite(Z).all() else math.inf

    def _offer_primal(self, primal: Primal, Z: Array | None) -> float:
        value, point = certificate.best_upper_bound(self.problem, primal, relaxed=self.relaxed)
        if value < self.upper:
            self._primal = (value, point, Z)
        return value

    def offer_multipliers(self, slack: Slack, y: Array, top: float | None = None) -> float:
        """Prove their bound by `Slack.bound`, keep it if it is the best, and return it."""
        value, y = slack.bound(y, top)
        if value > self.lower:
            self._dual = (value, slack.dual(y))
        return value

    def confirm_multipliers(self, slack: Slack, y: Array) -> bool:
        """Likewise by `Slack.confirm`, and say whether that succeeded."""
        value = slack.confirm(y)
        if value is not None and value > self.lower:
            self._dual = (value, slack.dual(y))
        return value is not None

    def offer_solution(self, earlier: Solution) -> None:
        """Take the bounds that a solution on the same points gives for this problem."""
        problem = self.problem
        if earlier.problem.n_classes != problem.n_classes:
            return
        self._offer_primal(earlier.primal, None)
        fitting = np.array_equal(earlier.problem.y, problem.y) and not (
            self.relaxed and earlier.dual.P.nnz
        )
        if fitting and problem.t <= DENSE_ORDER:
            self.offer_multipliers(Slack(problem, *earlier.dual[:3]), earlier.dual.y)

    def witnesses(self) -> tuple[Primal, Dual]:
        """What the caller receives. Columns that do nothing for the objective, of which an
        interior point has many, are dropped first, and that can lower `upper`."""
        t, Z = self.problem.t, self._primal[2]
        if Z is not None and Z.shape[1] > t:
            Z = Z @ np.linalg.svd(Z[:t], full_matrices=False)[2].T
            self.offer_point(Z)
        if Z is not None and t <= DENSE_ORDER:
            widths = {Z.shape[1]}
            for cut in (1e-12, 1e-9, 1e-6):
                if (thin := without_idle_columns(Z, t, cut)).shape[1] not in widths:
                    widths.add(thin.shape[1])
                    self.offer_point(thin)
        H, W, V = self._primal[1]
        return Primal(H.copy(), W.copy(), V.copy()), certificate.sparse_dual(self._dual[1])
