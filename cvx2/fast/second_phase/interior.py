"""The second phase of `auto`: an interior-point method on a working set of constraints.

Left alone, the method heads for the centre of a large optimal face, which breaks thousands of
the omitted constraints. Three things prevent that. The cost gains w tr(G (I - QQ')), where Q
spans the best factor so far and w vanishes with the complementarity gap. Violated constraints are
added after every step. And mu is held up while the violations outweigh it.
"""

import numpy as np

from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.search import Search
from cvx2.fast.second_phase import newton, working_set
from cvx2.fast.second_phase.centring import cold_point, warm_point
from cvx2.fast.second_phase.lifted import Lifted
from cvx2.fast.start import Iterate
from cvx2.numerics.arrays import Array
from cvx2.numerics.rows import row_dots
from cvx2.two_layer.slack import Slack

_PULL = 5.0  # t w is at most this many complementarity gaps
_DISTORTION = 30.0  # nor is the pull on a weight more than this many times its own cost
_HOLD = 0.03  # a step aims no lower than this share of what the violations cost
_JAMMED, _RETRIES = 0.03, 3  # a first step this short is tried again, from further inside
_LEAST_WIDTH = 0.02  # of the objective: a softmax or a prior cuts short the steps from nearer
_NEAR = 30.0  # times tol: a step seldom gains more


class SecondPhase:
    """With no `start`, it takes every constraint and needs none of the three safeguards."""

    def __init__(self, search: Search, start: Iterate | None = None, width: float = 0.0) -> None:
        self.search, self.lifted = search, Lifted(search.space)
        self._start, self._width, self._proved = start, width, False
        self._weight = self._violations = 0.0
        self._retries = 0 if start is None else _RETRIES
        if start is None:
            self._rows = working_set.all_rows(self.lifted)
        else:
            self._rows = working_set.likely_rows(self.lifted, start)
        self._point: newton.Point | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The order of G and the number of constraints in the next step."""
        return len(self.lifted.scale), len(self._rows.c)

    @property
    def point(self) -> newton.Point:
        if self._point is None:
            self._point = self._first_point()
        return self._point

    @property
    def merit(self) -> float:
        """The gap as the method sees it."""
        return self.point.complementarity + max(self._violations, 0.0)

    def _first_point(self) -> newton.Point:
        lifted, start, t = self.lifted, self._start, self.lifted.t
        if start is None:
            return cold_point(lifted, self._rows)
        width, problem = self._width, lifted.problem
        if problem.second_loss.entropic or problem.prior is not None:
            width = max(width, _LEAST_WIDTH * self.search.best.upper)
        self._weight = width / t
        F = start.Z / lifted.scale[:, None]
        self._F = without_idle_columns(F, len(F), 1e-7)
        cost = self._cost(np.eye(len(F)))
        return warm_point(lifted, self._rows, start, width / sum(self.size), cost)

    def _cost(self, T: Array) -> Array:
        """T'CT, for the cost matrix C with the pull in it."""
        cost, t = self.lifted.cost, self.lifted.t
        pull = np.minimum(self._weight, _DISTORTION * cost)
        pull[:t] = self._weight
        root = T * np.sqrt(cost + pull)[:, None]
        square, prior = root.T @ root, self.lifted.problem.prior
        if prior is not None:
            centred = T[:t] - T[:t].mean(axis=0)
            square += centred.T @ prior.times(centred)
        if self._start is None:
            return square
        pull = np.sqrt(pull)[:, None]
        inside = (pull * np.linalg.qr(pull * self._F)[0]).T @ T
        return square - inside.T @ inside

    def step(self) -> bool:
        """Take one step and certify it. False if rounding has made that impossible."""
        lifted, search, t = self.lifted, self.search, self.lifted.t
        try:
            point = self.point
            self._weight = min(self._weight, _PULL * point.complementarity / t)
            hold = min(1.0, _HOLD * self._violations / point.complementarity)
            point = newton.step(lifted, point, self._cost(point.T), hold)
        except np.linalg.LinAlgError:
            return False

        if self._retries and point.taken < _JAMMED:
            self._retries, self._width, self._point = self._retries - 1, 30 * self._width, None
            return True
        self._retries = 0

        F, before = point.factor, search.best.upper
        upper = search.offer_point(F * lifted.scale[:, None])
        # Far from tol, the lower bound only fills the history, and every other step will do.
        self._proved = not self._proved or point.complementarity < _NEAR * search.best.tol * upper
        if self._proved:
            self._offer_multipliers(point)
        if self._start is not None:
            losses, prior = point.in_rows(lifted)[: lifted.groups], lifted.problem.prior
            believed = lifted.loss_cost @ losses + lifted.cost @ row_dots(F, F)
            believed += 0.0 if prior is None else prior.value(F[:t]).mid
            self._violations = upper - believed
            if upper < before:
                self._F = np.linalg.qr(F @ (F.T @ self._F))[0]
            point = working_set.with_violated(lifted, point)
        self._point, self._rows = point, point.rows
        return True

    def _offer_multipliers(self, point: newton.Point) -> None:
        lifted, t = self.lifted, self.lifted.t
        rows, z = point.rows.select(slice(t, None)), np.maximum(-point.y[t:], 0)
        z_loss = lifted.loss_cost - np.bincount(rows.group, z, lifted.groups + 1)[:-1]
        multipliers = lifted.multipliers(rows, z, np.maximum(z_loss, 0))
        y = lifted.problem.level.mid - point.y[:t]
        self.search.offer_multipliers(Slack(lifted.problem, *multipliers), y)
