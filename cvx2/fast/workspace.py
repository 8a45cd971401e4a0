"""What the methods of one solve share, and their way to the certificate.

A method never states a bound itself. It offers a point or multipliers here, the certificate in
`two_layer.bounds` and `two_layer.slack` evaluates them on the data as given, and the `Incumbent`
keeps the best of each kind.
"""

import math
from collections.abc import Generator
from typing import TypeAlias

import numpy as np

from cvx2.core.solving import Candidate, Incumbent
from cvx2.core.status import Ending
from cvx2.fast import budget, settings
from cvx2.fast.settings import Routes
from cvx2.numerics.arrays import Array, dense, squared_norms
from cvx2.numerics.ball import Bracket
from cvx2.numerics.spectral import truncate_rank
from cvx2.two_layer.bounds import best_upper_bound
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import TwoLayerSolution
from cvx2.two_layer.slack import DENSE_ORDER, Slack
from cvx2.two_layer.terms import Dual, Primal

# What `schedule` gives to `core.solving`: a generator that yields after each iteration, and returns
# why it gave up. It does not stop at tol. The caller does, by not asking for another iteration.
Steps: TypeAlias = Generator[Candidate, None, Ending]


def stalled(gaps: list[float], patience: int) -> bool:
    """Whether the last `patience` iterations took less than a tenth off the gap."""
    return len(gaps) > patience and gaps[-1] > settings.STALL * gaps[-1 - patience]


def with_room(dual: Dual, best: Incumbent[Primal, Dual]) -> Dual:
    """Raise y a little on many points, where a proof fails if the slack is only just PSD."""
    if len(dual.y) <= DENSE_ORDER:
        return dual
    return dual._replace(y=dual.y + settings.PROOF_ROOM * best.tol * best.upper / len(dual.y))


class Workspace:
    """A problem in the solver's coordinates, with the best bounds so far and the work done.

    If `coordinates` leaves out some columns of the user's X, `columns` is the mask of the others.
    """

    def __init__(
        self,
        coordinates: Coordinates,
        best: Incumbent[Primal, Dual],
        routes: Routes = settings.ROUTES,
        columns: Array | None = None,
    ) -> None:
        self.coordinates = coordinates
        self.problem = coordinates.problem
        self.best = best
        self.monitor = best.monitor
        self.routes = routes
        self.reserve = 0.0  # seconds to keep back for certifying the last iterate
        self.work = 0.0  # done so far, as `budget` counts it
        self._columns = columns
        self._began = self.monitor.seconds
        self._best_Z: Array | None = None  # the iterate behind the best point, until it is thinned

    def in_coordinates(self, coordinates: Coordinates) -> "Workspace":
        """A workspace for the same solve, in other coordinates."""
        return Workspace(coordinates, self.best, self.routes, self._columns)

    def out_of_time(self) -> bool:
        """Whether only the reserve is left of the time limit."""
        return self.monitor.remaining <= self.reserve

    def seconds_for(self, work: float) -> float:
        """How long that much work should take, at the pace so far. Only a time limit needs it."""
        seconds = self.monitor.seconds - self._began
        return work * (seconds + budget.START_UP) / (self.work + budget.START_UP)

    def has_time_for(self, work: float) -> bool:
        """Whether that much work is expected to end within the time limit."""
        return self.monitor.remaining >= self.seconds_for(work)

    def offer_point(self, Z: Array) -> float:
        """Make Z feasible, keep it if it is the best so far, and return its upper bound."""
        Z = Z.astype(float, copy=False)
        if not np.isfinite(Z).all():
            return math.inf
        return self._offer_primal(self.coordinates.public(Z), Z)

    def _upper_bound(self, primal: Primal) -> tuple[float, Primal]:
        value, point = best_upper_bound(self.problem, primal)
        if self._columns is not None:
            W = np.zeros((len(self._columns), point.W.shape[1]))
            W[self._columns] = point.W
            point = point._replace(W=W)
        return value, point

    def _offer_primal(self, primal: Primal, Z: Array | None) -> float:
        value, point = self._upper_bound(primal)
        if value < self.best.upper:
            self.best.keep_primal(value, point)
            self._best_Z = Z
        return value

    def offer_multipliers(self, slack: Slack, y: Array, top: float | None = None) -> float:
        """Prove their lower bound by `Slack.bound`, keep it if it is the best, and return it."""
        value, y = slack.bound(y, top)
        return self.best.keep_dual(value, slack.dual(y))

    def offer_feasible_dual(self, dual: Dual) -> None:
        """The same for multipliers whose slack should be PSD already, but only just."""
        if self.problem.t <= DENSE_ORDER:
            slack = Slack(self.problem, dense(dual.Omega), dual.Lambda, dense(dual.P))
            self.offer_multipliers(slack, dual.y, 0.0)
        else:
            self.best.offer(None, with_room(dual, self.best))

    def offer_solution(self, earlier: TwoLayerSolution) -> None:
        """Take the bounds that a solution on the same points gives for this problem."""
        problem = self.problem
        if earlier.problem.n_classes != problem.n_classes:
            return
        self._offer_primal(earlier.primal, None)
        Omega, Lambda, P, y = earlier.dual
        same_targets = np.array_equal(earlier.problem.y, problem.y, equal_nan=True)
        if same_targets and problem.t <= DENSE_ORDER and not (problem.relaxed and P.sum()):
            self.offer_multipliers(Slack(problem, Omega, Lambda, P), y)

    def end_iteration(self, phase: str) -> Candidate:
        """What a method yields. It names the phase and holds no witness, as those were offered.

        If this iteration has reached tol, its point is thinned first, so that the last row of the
        history is the result.
        """
        if self.best.bracket.gap <= self.best.tol:
            self.truncate_best()
        return Candidate(phase=phase)

    def truncate_best(self) -> None:
        """Lower the rank of the best point. One from the interior point has full rank.

        The thinnest truncation that is no worse, or is still within tol, takes its place.
        """
        t = self.problem.t
        best = self.best
        Z = self._best_Z
        self._best_Z = None
        if Z is None or t > settings.TRUNCATE_UP_TO:
            return
        history = self.monitor.history
        reported = history[-1].objective if history else math.inf  # which must never rise
        cuts = settings.FINAL_TRUNCATIONS
        Z = truncate_rank(Z, t, cuts[-1])
        squares = squared_norms(Z[:t], axis=0)
        for rank in sorted({min(t, (squares >= cut * squares[0]).sum()) for cut in cuts}):
            value, point = self._upper_bound(self.coordinates.public(Z[:, :rank]))
            is_within_tol = value <= reported and Bracket(best.lower, value).gap <= best.tol
            if is_within_tol or value <= best.upper:
                best.replace_primal(value, point)
                return
