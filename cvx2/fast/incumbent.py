"""The best proved bounds of a solve so far, with their witnesses."""

import math
from dataclasses import replace

import numpy as np

from cvx2 import certificate
from cvx2.arrays import Array
from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.objective import split
from cvx2.problem import Problem
from cvx2.slack import DENSE_ORDER
from cvx2.solution import Solution
from cvx2.status import Bracket, Monitor, Progress
from cvx2.witness import Dual, Primal


class Incumbent:
    """Each bound is stored together with its witness, in one assignment, so that Ctrl-C can
    never part them."""

    def __init__(self, problem: Problem, monitor: Monitor, *, relaxed: bool) -> None:
        self.problem, self.monitor, self.relaxed = problem, monitor, relaxed
        self.reserve = 0.0  # seconds to keep back for certifying the last iterate
        self.work = 0.0  # done so far, as `budget` counts it
        self._began = monitor.seconds
        self._dual = (0.0, certificate.zero_dual(problem))
        # N = k 11' with no weights costs gamma for each label.
        self._primal: tuple[float, Array | None] = (problem.gamma * len(problem.labelled), None)

    @property
    def lower(self) -> float:
        return self._dual[0]

    @property
    def upper(self) -> float:
        return self._primal[0]

    @property
    def bracket(self) -> Bracket:
        return Bracket(self.lower, self.upper)

    @property
    def point(self) -> Array | None:
        """The best [H; W; V], with W in R's basis. None until an iterate beats N = k 11'."""
        return self._primal[1]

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
        if not np.isfinite(Z).all():
            return math.inf
        H, W, V = certificate.feasible_point(split(self.problem, Z), relaxed=self.relaxed)
        value = certificate.objective(self.problem, H, self.problem._features.R @ W, W, V)
        if value < self.upper:
            self._primal = (value, np.vstack([H, W, V]))
        return value

    def offer_bound(self, value: float, dual: Dual) -> None:
        """Keep a proved lower bound if it is the best."""
        if value > self.lower:
            self._dual = (value, dual)

    def offer_solution(self, earlier: Solution) -> None:
        """Take the bounds that a solution on the same points gives for this problem."""
        problem, (H, W, V) = self.problem, earlier.primal
        if earlier.problem.n_classes != problem.n_classes:
            return
        self.offer_point(np.vstack([H, problem._features.to_private(W), V]))
        fitting = np.array_equal(earlier.problem.y, problem.y) and not (
            self.relaxed and earlier.dual.P.nnz
        )
        if fitting and problem.t <= DENSE_ORDER:
            self.offer_bound(*certificate.lower_bound(problem, earlier.dual))

    def witnesses(self) -> tuple[Bracket, Primal, Dual]:
        """The final bounds, recomputed by the certificate from what the caller will receive."""
        problem, Z = self.problem, self._primal[1]
        if Z is None:
            n = problem.t if problem.X is None else problem.X.shape[1]
            upper = self.upper
            primal = Primal(
                np.ones((problem.t, 1)), np.zeros((n, 1)), np.zeros((problem.n_classes, 1))
            )
        else:
            H, W, V = split(problem, self._thinnest(Z))
            public = Primal(H, problem._features.to_public(W), V)
            upper, primal = certificate.upper_bound(problem, public, relaxed=self.relaxed)
        lower, dual = self._dual
        if problem.t <= DENSE_ORDER:  # past that, `lower` is already the certificate's own value
            lower, dual = certificate.lower_bound(problem, dual)
        else:
            dual = certificate.feasible_multipliers(dual)
        # Rounding may have moved the last digits: no row of history claims more than the result.
        rows = self.monitor.history
        if not rows:
            rows.append(Progress(0, self.monitor.seconds, lower, upper, 1.0, "start"))
        for i, row in enumerate(rows):
            last = i == len(rows) - 1
            bracket = Bracket(
                lower if last else min(lower, row.lower_bound),
                upper if last else max(upper, row.objective),
            )
            rows[i] = replace(
                row, lower_bound=bracket.lower, objective=bracket.upper, gap=bracket.gap
            )
        return Bracket(lower, upper), primal, dual

    def _thinnest(self, Z: Array) -> Array:
        """Z less the columns that do nothing for its objective. An interior point has many."""
        t = self.problem.t
        if Z.shape[1] > t:
            Z = Z @ np.linalg.svd(Z[:t], full_matrices=False)[2].T
            self.offer_point(Z)
        if t <= DENSE_ORDER:
            for cut in (1e-12, 1e-9, 1e-6):
                self.offer_point(without_idle_columns(Z, t, cut))
        best = self._primal[1]
        assert best is not None
        return best
