"""ADMM on many points, of which a small share carries the lower bound.

The two bounds want different sigmas, so there are two runs of Algorithm 1. The run on all the
points has a large sigma, and serves only the upper bound. The lower bound comes from a run with a
small sigma, on the reduced problem of the points that have the most mass.
"""

import math

import numpy as np

from cvx2.fast import settings
from cvx2.fast.first_order.dual_bound import dual_bounder
from cvx2.fast.first_order.run import AdmmRun
from cvx2.fast.first_order.start import Iterate
from cvx2.fast.reduction.active_set import ReducedProblem, heaviest, masses
from cvx2.fast.workspace import Workspace
from cvx2.numerics.arrays import Array


class ManyPoints(AdmmRun):
    """The run on all the points, which starts the other one when it needs a lower bound.

    Certifying a point takes a pass over all pairs. So that is done only when the estimate of its
    objective, from the sparsity pattern, is good enough to matter.
    """

    silent_rounds = settings.SILENT_ROUNDS

    def __init__(self, workspace: Workspace, start: Iterate, rng: np.random.Generator) -> None:
        super().__init__(workspace, start, rng)
        size = max(1.0, self.G.t / settings.VERY_MANY)
        if size > settings.LONG_SEARCH_FROM:
            self._steps *= 2
        self._rng = rng
        self._small_sigma = min(1.0, start.sigma)
        self._large_sigma = settings.SHARPEST * size * self._small_sigma  # at a gap of 1
        self._reduced_gap = settings.REDUCED_GAP / min(2.0, size)
        self._mass = np.zeros(self.G.t)  # summed over the rounds
        self._left_out = settings.LEFT_OUT
        self._uncertified: Array | None = None  # the last point
        self._last_value = math.inf  # of the Lagrangian
        self._reduced: ReducedProblem | None = None
        self._reduced_value = math.inf  # of its Lagrangian, above which it can prove nothing
        self._waited = 0  # rounds since it was chosen

    def certify(self) -> None:
        best = self.workspace.best
        monitor = self.workspace.monitor
        goal_gap = max(best.tol, min(settings.WIDEST_STAGE, self.gap / settings.STAGE_FALL))
        self._uncertified, estimate = self.loss.rescale_weights(self.Z)
        value = self.loss.lagrangian_value(self.Z)
        self.loss.use_pool()  # in the first round, the pattern changed too fast for that
        is_formed = estimate < settings.FORMED * value
        if not is_formed:
            self._mass = self._mass * settings.EARLY_FADE
        self._mass = self._mass + masses(self.loss.problem, self.iterate)
        ceiling = value if self._reduced is None else self._reduced_value  # of the lower bound
        self._adapt_sigma(estimate, value, ceiling, goal_gap)

        # The upper bound that would reach the goal, with the lower bound that can be expected.
        expected = max(best.lower, (1 - self._reduced_gap * goal_gap) * ceiling)
        wanted = expected / (1 - goal_gap)
        if self._reduced is not None:
            self._waited += 1
        is_late = monitor.remaining < monitor.time_limit / settings.LATE
        is_overdue = is_late or self._waited > settings.REDUCED_PATIENCE
        if estimate < wanted or is_overdue:
            self.prove_pending()
        if best.bracket.gap > goal_gap and (best.upper < wanted or is_overdue):
            self._raise_lower_bound(goal_gap)

    def prove_pending(self) -> None:
        """Here it is the upper bound that is estimated, so certify the last point."""
        if self._uncertified is not None:
            self.workspace.offer_point(self._uncertified)
        self._uncertified = None

    def _adapt_sigma(self, estimate: float, value: float, ceiling: float, goal_gap: float) -> None:
        """Raise sigma towards its limit, and lower it if the run has frozen above the optimum."""
        # A run with a large sigma hardly moves, so on very many points it has to settle first.
        is_falling = value < (1 - settings.SETTLED_FALL * goal_gap) * self._last_value
        must_settle = is_falling and self.G.t > settings.VERY_MANY
        self._last_value = value
        may_rise = self.loss.sigma < self._large_sigma / goal_gap**0.5
        if estimate - value < settings.FROZEN * (value - ceiling):
            self.loss.scale_sigma(1 / settings.LARGE_CHANGE)
        elif estimate < settings.FORMED * value and may_rise and not must_settle:
            self.loss.scale_sigma(settings.LARGE_CHANGE)

    def _choose_reduced_problem(self, goal_gap: float) -> ReducedProblem:
        """Take the heaviest points, with those of the last choice, and start a run on them."""
        old = self._reduced
        members = heaviest(self.workspace.problem, self._mass, self._left_out * goal_gap**0.5)
        self._waited = 0
        self._left_out /= 2
        self._mass = self._mass / settings.USED_FADE
        if old is not None:
            members |= old.members
            if members.sum() < settings.WORTH_ENLARGING * old.members.sum():
                return old
        iterate = self.iterate._replace(sigma=self._small_sigma)
        reduced = ReducedProblem(self.workspace, iterate.Z, members)
        rng = self._rng
        steps = settings.REDUCED_ASCENT_STEPS
        bounder = dual_bounder(reduced.workspace, rng, self.workspace.best, steps)
        self._run = AdmmRun(reduced.workspace, reduced.restricted(iterate), rng, bounder=bounder)
        self._run.advance()  # the multipliers of the large sigma are too noisy to prove anything
        return reduced

    def _raise_lower_bound(self, goal_gap: float) -> None:
        """Go on with the reduced run until it proves enough, or is seen to be unable to."""
        goal = (1 - settings.GOAL * goal_gap) * self.workspace.best.upper
        if self._reduced is None or self._waited > settings.REDUCED_PATIENCE:
            self._reduced = self._choose_reduced_problem(goal_gap)
        run = self._run
        for _ in range(settings.REDUCED_ROUNDS):
            for _ in range(settings.REDUCED_ADVANCES):
                run.advance()
            self._reduced_value = run.loss.lagrangian_value(run.Z)
            run.bounder.dual_bound(run.Z[: run.G.t], run.G.multipliers, self._reduced_value)
            run.gap = max(goal_gap, 1 - run.bounder.lower / goal)
            enough = min(goal, (1 - self._reduced_gap * goal_gap) * self._reduced_value)
            if run.bounder.lower >= enough:
                run.prove_pending()
            if run.workspace.best.lower >= enough or self.workspace.out_of_time():
                break
        run.prove_pending()
        self._reduced.offer_bound()
